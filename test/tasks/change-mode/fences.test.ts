import { expect, test } from "vitest";
import { gravlock } from "../../support/in-process.ts";
import { contentsOf } from "../../support/machine.ts";
import { hostWith } from "../../support/product.ts";
import { block, replacedByHand } from "./blocks.ts";

const F = "```";
const FILES = { "a.md": "# T\n", "b.ts": "one\ntwo\n", "c.md": `Use:\n${F}\nold\n${F}\nEnd\n` };
const good = block("b.ts:1", "one", "1");

/** The model keeps to fences of three, and says the same when it is asked again, unless there is a `second`. */
async function propose(first, second = first) {
  const model = ({ text }) => (text.includes("were refused") ? second : first);
  const { host } = await hostWith("api", model, { files: FILES });
  const { json } = await gravlock(host, ["ask", "--change-mode", "--json", "Change it"]);
  return { ...json, after: replacedByHand(contentsOf(host.cwd), json.edits) };
}

test.each([
  ["a tagged block", `# T\n${F}js\nx()\n${F}\nafter`],
  ["a bare block", `# T\n${F}\nnpm test\n${F}\nafter`],
  ["a bare block between blank lines", `# T\n\n${F}\nnpm test\n${F}\n\nafter`],
  ["a bare block at its end", `# U\n${F}\nx\n${F}`],
  ["several blocks", `Run:\n${F}\nx\n${F}\nand\n${F}sh\ny\n${F}\nor\n${F}\nz\n${F}\nafter`],
])("a NEW with %s is whole, and so are its neighbours", async (_, text) => {
  const reply = [good, block("a.md:1", "# T", text), block("b.ts:2", "two", "2"), `Run:\n${F}sh\nmake\n${F}`];
  const { delivery, after } = await propose(reply.join("\n\n"));
  expect([delivery, after]).toEqual(["unverified", { ...FILES, "a.md": `${text}\n`, "b.ts": "1\n2\n" }]);
});

test.each([
  ["fences in OLD alone", block("c.md:2", `${F}\nold\n${F}`, "x"), { "c.md": "Use:\nx\nEnd\n" }],
  [
    "fences in both",
    block("c.md:2", `${F}\nold\n${F}`, `${F}\nnew\n${F}`),
    { "c.md": `Use:\n${F}\nnew\n${F}\nEnd\n` },
  ],
  ["a lone deletion", block("b.ts:1", "one", ""), { "b.ts": "two\n" }],
  [
    "a deletion with a blank line, and then an edit",
    `**FILE: a.md:1**\n${F}\nOLD:\n# T\nNEW:\n\n${F}\n\n${good}`,
    { "a.md": "", "b.ts": "1\ntwo\n" },
  ],
  ["a tag and a range", block("b.ts:1-2", "one\ntwo", "x", F, "typescript"), { "b.ts": "x\n" }],
])("%s comes out right", async (_, reply, changed) => {
  const { delivery, after } = await propose(reply);
  expect([delivery, after]).toEqual(["unverified", { ...FILES, ...changed }]);
});

const example = block("x.ts:1", "p", "q");
test.each([
  ["an example", `Like so:\n${F}\n${example}\n${F}\nafter`],
  ["two examples", `Like so:\n${F}\n${example}\n\n${example}\n${F}`],
  ["an example that makes a file", `Like so:\n${F}\n${block("x.ts", "", "q")}\n${F}`],
])("a NEW with a bare fence and %s is never cut, and comes whole in a longer fence", async (_, text) => {
  const unclear = block("a.md:1", "# T", text);
  const twice = await propose(`${good}\n\n${unclear}`);
  expect(twice.after).toEqual({ ...FILES, "b.ts": "1\ntwo\n" });
  expect(twice.refused).toMatchObject([{ code: "bad_reply", block: unclear }]);
  const mended = await propose(unclear, block("a.md:1", "# T", text, "````"));
  expect([mended.delivery, mended.after]).toEqual(["unverified", { ...FILES, "a.md": `${text}\n` }]);
});

test("another edit of the same file does not make up for a refused one", async () => {
  const { delivery, refused } = await propose(block("b.ts:2", "too", "2"), good);
  expect([delivery, refused]).toMatchObject(["partial", [{ code: "stale_edit" }]]);
});
