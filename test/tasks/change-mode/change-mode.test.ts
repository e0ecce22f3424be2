import { createHash } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { inOrder } from "../../stand-ins/model.ts";
import { connect, gravlock } from "../../support/in-process.ts";
import { contentsOf } from "../../support/machine.ts";
import { allPages, hostWith, idIn } from "../../support/product.ts";
import { block, editsIn, replacedByHand } from "./blocks.ts";

const F = "```";
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
/** Gives `first`, and `second` when edits are sent back. */
const replies =
  (first, second = "I cannot correct them.") =>
  ({ text }) =>
    text.includes("were refused") ? second : [first].flat().join("\n\n");

async function overMcp(files, model, { backend = "api", prompt = "Change it", ...options } = {}) {
  const made = await hostWith(backend, model, { files, ...options });
  const server = await connect(made.host);
  return { ...made, server, ...(await server.call("ask-gemini", { prompt, changeMode: true })) };
}

async function inShell(files, model, options = {}) {
  const made = await hostWith("api", model, { files, ...options });
  const { status, json } = await gravlock(made.host, ["ask", "--change-mode", "--json", "Change it"]);
  return { ...made, status, json };
}

/** Each file before, the model's blocks, and the file after. */
const CASES = {
  "simple.ts": ["a\nb\n", [[":2", "b", "$& c"]], "a\n$& c\n"],
  "new dir/new.ts": [undefined, [["", "", "x\nNEW:\ny"]], "x\nNEW:\ny\n"],
  "empty.ts": ["", [[":1", "", "x"]], "x\n"],
  "deleted.ts": ["a\nb\nc\n", [[":2", "b", ""]], "a\nc\n"],
  "last-line.ts": ["a\nb", [[":2", "b", ""]], "a"],
  "part-of-line.ts": ["a b\n", [[":1", " b", ""]], "a\n"],
  "far-off.ts": ["a\nb\n", [[":90", "a", "c"]], "c\nb\n"],
  "near.ts": [`x\n${"-\n".repeat(9)}x\n`, [[":9", "x", "y"]], `x\n${"-\n".repeat(9)}y\n`],
  "shifted.ts": [
    "top\nx\nx\nx\n",
    [
      [":1", "top", "1\n2\n3"],
      [":3", "x", "y"],
      [":4", "x", "z"],
    ],
    "1\n2\n3\nx\ny\nz\n",
  ],
  "echo.ts": [
    "a\nb\n",
    [
      [":1", "a", "b"],
      [":2", "b", "c"],
    ],
    "b\nc\n",
  ],
  "chained.ts": [
    "a\n",
    [
      [":1", "a", "b"],
      [":1", "b", "c"],
    ],
    "c\n",
  ],
  "crlf.ts": [
    "a\r\nb\r\na\r\nb\r\nc\r\n",
    [
      [":3-4", "a\nb", "d\ne\nf"],
      [":5", "c", ""],
    ],
    "a\r\nb\r\nd\r\ne\r\nf\r\n",
  ],
  "label.txt": ["a\nNEW:\nb\n", [[":1", "a\nNEW:\nb", "c"]], "c\n"],
  "fence.md": ["# T\n", [[":1", "# T", `# T\n${F}js\nx\n${F}\nend`]], `# T\n${F}js\nx\n${F}\nend\n`],
  "in-fence.md": [`${F}\na\n${F}\n`, [[":1", `${F}\na\n${F}`, `${F}\nb\n${F}`]], `${F}\nb\n${F}\n`],
};
const column = (at) =>
  Object.fromEntries(
    Object.entries(CASES).flatMap(([path, row]) => (row[at] === undefined ? [] : [[path, row[at]]])),
  );
const [BEFORE, AFTER] = [column(0), column(2)];
const ALL_BLOCKS = Object.entries(CASES).flatMap(([path, [, edits]]) =>
  edits.map(([line, old, replacement]) => block(path + line, old, replacement)),
);

describe("what is shown is what is stored", () => {
  test("a caller that replaces unique text gets the right files", async () => {
    const { text, isError, host, requests } = await overMcp(
      BEFORE,
      replies(["Mind the cache.", ...ALL_BLOCKS, "Then rebuild."]),
    );
    expect(replacedByHand(BEFORE, editsIn(text))).toEqual(AFTER);
    expect(text).toMatch(/^\[CHANGEMODE OUTPUT - Gemini has analyzed the files and provided these edits\]\n/);
    expect(text).toContain("ChangeMode Summary:\nTotal edits: 20\nFiles affected: 15");
    expect(text).toContain("Mind the cache.\n\nThen rebuild.");
    expect(text).toContain("### Edit 1: simple.ts\nLine 2.");
    expect(text).toContain(`call the apply tool with id="${idIn(text, "change")}".`);
    expect(text).toMatch(/\nbackend: api \| .+ session: \w{16}$/);
    expect([isError, requests.length, contentsOf(host.cwd)]).toEqual([false, 1, BEFORE]);
  });

  test("the stored change has the same bytes", async () => {
    const { status, json } = await inShell(BEFORE, replies(ALL_BLOCKS));
    expect([status, json.delivery, json.change, json.refused]).toEqual([0, "unverified", json.run, []]);
    for (const [path, text] of Object.entries(AFTER))
      expect(json.files).toContainEqual(expect.objectContaining({ path, after: sha256(text) }));
  });

  test("so it is for random edits of repetitive files with mixed line endings", async () => {
    const line = fc.tuple(fc.constantFrom("a", "a", "aa", "b", ""), fc.constantFrom("\n", "\n", "\r\n"));
    const edit = fc.tuple(fc.nat(7), fc.nat(1), fc.constantFrom("", "a", "c", "a\nb"));
    const file = fc.tuple(fc.array(line, { minLength: 8, maxLength: 8 }), fc.array(edit, { maxLength: 5 }));
    const samples = fc.sample(file, { seed: 5, numRuns: 40 });
    const files = Object.fromEntries(samples.map(([lines], at) => [`f${at}`, lines.flat().join("")]));
    const blocks = samples.flatMap(([lines, edits], at) =>
      edits.map(([first, more, next]) => {
        const old = lines.slice(first, first + more + 1).map(([text]) => text);
        return block(`f${at}:${first + 1}`, old.join("\n"), next);
      }),
    );
    const { json } = await inShell(files, replies(blocks));
    expect(json.edits.length).toBeGreaterThan(40);
    const byHand = replacedByHand(files, json.edits);
    for (const { path, after } of json.files) expect(sha256(byHand[path]), path).toBe(after);
  });

  test("applying it gives those files, and undoing it gives back the first", async () => {
    const { text, server, host } = await overMcp(BEFORE, replies(ALL_BLOCKS));
    const id = idIn(text, "change");
    expect((await server.call("apply", { id })).isError).toBe(false);
    expect(contentsOf(host.cwd)).toEqual(AFTER);
    expect((await gravlock(host, ["undo", id])).status).toBe(0);
    expect(contentsOf(host.cwd)).toEqual(BEFORE);
  });

  test("context is never widened into a secret", async () => {
    const key = ["AIza", "Sy", "A1b2C3d4E5".repeat(3), "xyz"].join("");
    const files = { "a.ts": `k = "${key}"\nx\nk = "${key}"\nx\nend\n`, "b.ts": `x\nk = "${key}"\nx\n` };
    const { text } = await overMcp(files, replies([block("a.ts:4", "x", "y"), block("b.ts:1", "x", "y")]));
    expect(text).not.toContain(key);
    expect(editsIn(text).map(({ old }) => old)).toEqual(["x\nend", "x"]);
    expect(text).toContain("b.ts\nLine 1. The text occurs elsewhere too");
  });
});

describe("bad edits", () => {
  const files = { "a.ts": "one\ntwo\n", "twice.ts": "x\ny\nx\n", ".env": "A=1\n" };
  const good = block("a.ts:1", "one", "1");
  const stale = block("a.ts:2", "too", "2");

  test("go back once, are listed with their reasons, and leave the run partial", async () => {
    const bad = [
      [stale, "stale_edit"],
      [block("missing.ts:1", "a", "b"), "not_found"],
      [block("../outside.ts:1", "", "b"), "outside_workspace"],
      [block(".env:1", "A=2", "A=3"), "protected_path"],
      [block("twice.ts", "x", "z"), "ambiguous_edit"],
      [block("twice.ts:1", "", "z"), "already_exists"],
      [block("a.ts:1", "one", "uno"), "conflict"],
      [block("twice.ts:2", "y", "z\nOLD:\nx\nNEW:\nw"), "bad_reply"],
      [`${block("twice.ts:2", "y", "z")}\nor\n${F}\nw\n${F}`, "bad_reply"],
      [stale.slice(0, -4), "bad_reply"],
    ];
    const { status, json, requests } = await inShell(
      files,
      replies([good, good, ...bad.map(([text]) => text)]),
    );
    expect(json.refused.map(({ block, code }) => [block, code])).toEqual(bad);
    expect(json.calls.map(({ code }) => code)).toEqual([undefined, ...bad.map(([, code]) => code)]);
    expect([status, json.delivery, json.edits.length, requests.length]).toEqual([1, "partial", 1, 2]);
    expect(requests[1].text).toContain("holds the OLD text 2 times (lines 1, 3)");
    expect(json.notices).toEqual(["An edit of a.ts repeated an earlier one, and was dropped."]);
  });

  test("once repaired, even under another path, leave nothing partial", async () => {
    const second = [good, block("a.ts:2", "two", "2"), block("twice.ts:2", "y", "z")].join("\n");
    const { status, json } = await inShell(
      files,
      replies([good, stale, block("src/twice.ts:2", "y", "z")], second),
    );
    expect([status, json.delivery, json.refused, json.edits.length]).toEqual([0, "unverified", [], 3]);
  });

  test("leave a change that can be applied in the way that the reply says", async () => {
    const { host } = await hostWith("api", replies([good, stale]), { files });
    const { stdout } = await gravlock(host, ["ask", "--change-mode", "Change it"]);
    const applied = await gravlock(host, /gravlock (apply .+)/.exec(stdout)[1].split(" "));
    expect([applied.status, contentsOf(host.cwd)["a.ts"]]).toEqual([0, "1\ntwo\n"]);
  });

  test.each(["", "**FILE: a.ts:2**\n"])(
    "include the older /old/ form, which is no remark (%j)",
    async (header) => {
      const legacy = `${header}/old/ * a.ts 2\ntwo\n\\new\\ * a.ts 2\n2`;
      const first = ["/old/ is a folder that I left alone.", good, legacy];
      expect((await inShell(files, replies(first))).json).toMatchObject({
        delivery: "partial",
        refused: [{ code: "bad_reply", reason: expect.stringContaining("form is not read"), block: legacy }],
      });
      const { json } = await inShell(files, replies(first, block("a.ts:2", "two", "2")));
      expect([json.delivery, json.edits.length]).toEqual(["unverified", 2]);
    },
  );

  test("are not made good by repeating a good one", async () => {
    const { json } = await inShell(files, replies([stale, good], good));
    expect([json.delivery, json.refused.length]).toEqual(["partial", 1]);
  });

  test("go back with the whole story to a model that keeps no conversation", async () => {
    const model = replies([good, stale], block("a.ts:2", "two", "2"));
    const options = { prompt: "Use digits in @a.ts", config: { store: false } };
    const { text, requests } = await overMcp(files, model, options);
    for (const part of ["Use digits in @a.ts", "one\ntwo\n", good, "stale_edit"])
      expect(requests[1].text).toContain(part);
    expect([requests[1].history, editsIn(text).length]).toEqual([[], 2]);
  });

  test("do not cost the good ones when the second turn fails", async () => {
    const { text, isError } = await overMcp(files, replies([good, stale], { fail: "bad-key" }));
    expect(text).toMatch(/^⚠️ The refused edits got no second try/);
    expect(text).toContain("]\n\nThis change is incomplete. 1 edit failed validation");
    expect(text).toContain("Edit validation failed:\n- a.ts:2 (stale_edit)");
    expect([isError, editsIn(text)]).toEqual([false, [{ path: "a.ts", old: "one", new: "1" }]]);
  });

  test.each([
    [stale, /^Edit validation failed:\n- a\.ts:2 \(stale_edit\)/],
    ["It is fine as it is.", /^No edits found in Gemini's response\..*\n\nIt is fine as it is\./],
  ])("with nothing good, the reply is an error", async (answer, expected) => {
    const { text, isError } = await overMcp(files, replies(answer));
    expect(text).toMatch(expected);
    expect([isError, idIn(text, "change")]).toEqual([true, undefined]);
  });

  test("a change that is held for review is not offered", async () => {
    const config = { policy: { paths: [{ match: "a.ts", on: "write", decision: "review" }] } };
    const { host } = await hostWith("api", replies(good), { files, config });
    const { status, stdout } = await gravlock(host, ["ask", "--change-mode", "Change it"]);
    expect(stdout).toMatch(/^Held for review[\s\S]+gravlock queue show \w{16}/);
    expect([status, editsIn(stdout)]).toEqual([3, []]);
  });
});

test("the user's words go as typed, file: attaches, and a dry run prints just that", async () => {
  const prompt = "Use profile:prod, Dockerfile:12 and file:///tmp/x in file:a.ts $&";
  const { host, requests } = await overMcp({ "a.ts": "kestrel\n" }, () => "No.", { prompt });
  expect(requests[0].text.split("\n").at(-1)).toBe(prompt);
  expect(requests[0].text).toContain("kestrel");
  expect((await gravlock(host, ["ask", "--change-mode", "--dry-run", prompt])).stdout).toBe(requests[0].text);
});

test("the model may read the workspace first", async () => {
  const view = { call: { name: "local_view_file", args: { AbsolutePath: "a.ts" } } };
  const edit = ({ results }) => block("a.ts:1", /kestrel\d/.exec(results[0].output)[0], "heron");
  const { status, json } = await inShell({ "a.ts": "kestrel7\n" }, inOrder(view, edit));
  expect([status, json.edits[0].old]).toEqual([0, "kestrel7"]);
});

test("many edits come in chunks, none split, under a key that no other project shares", async () => {
  const names = Array.from({ length: 30 }, (_, at) => `f${at}.ts`);
  const files = Object.fromEntries(names.map((name) => [name, "old\n"]));
  const text = (name) => `${name.repeat(20)}\n`.repeat(name === "f7.ts" ? 150 : 10).trim();
  const model = replies(names.map((name) => block(`${name}:1`, "old", text(name))));
  const [mine, theirs] = await Promise.all([overMcp(files, model), overMcp(files, model)]);
  const pages = await allPages(mine.server, mine.text);
  for (const [at, page] of pages.entries())
    expect(page).toContain(`[CHANGEMODE OUTPUT - Chunk ${at + 1} of ${pages.length}]`);
  expect(pages.flatMap(editsIn)).toEqual(names.map((path) => ({ path, old: "old", new: text(path) })));

  const cacheKey = /cacheKey="(\w+)"/.exec(mine.text)[1];
  const again = { prompt: "x", changeMode: true, chunkCacheKey: cacheKey, chunkIndex: "2" };
  expect((await mine.server.call("ask-gemini", again)).text).toBe(pages[1]);
  expect(theirs.text).not.toContain(cacheKey);
  expect((await mine.server.call("fetch-chunk", { cacheKey, chunkIndex: 99 })).isError).toBe(true);
  expect(mine.requests).toHaveLength(1);
});

test.each(["agy", "gemini"])("an edit is repaired on %s", async (backend) => {
  const model = replies(block("a.ts:1", "won", "1"), block("a.ts:1", "one", "1"));
  const { text, isError } = await overMcp({ "a.ts": "one\n" }, model, { backend, prompt: "Change @a.ts" });
  expect([isError, editsIn(text)]).toEqual([false, [{ path: "a.ts", old: "one", new: "1" }]]);
  expect(text).not.toContain("incomplete");
});
