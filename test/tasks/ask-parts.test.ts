import { describe, expect, test } from "vitest";
import { overLimit } from "../stand-ins/gemini-api/refusals.ts";
import { inOrder } from "../stand-ins/model.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { testHost, writeFiles } from "../support/machine.ts";
import { hostWith } from "../support/product.ts";

const factsIn = (text) => text.match(/FACT-\w+/g) ?? [];
const isPart = ({ text }) => text.includes("you have one of them");
const sentFacts = (requests) =>
  requests
    .filter(isPart)
    .flatMap(({ text }) => factsIn(text))
    .sort();
/** Passes on every fact that it is shown, so the answer has those that came all the way. */
const relay = ({ text }) => factsIn(text).join(" ") || "nothing";

/** `kb` of text, with a fact in every 50. */
function prose(name, kb) {
  const line = `${"words ".repeat(166)}end\n`;
  return Array.from({ length: kb / 50 }, (_, at) => `FACT-${name}${at}\n${line.repeat(50)}`).join("");
}

// Each folder fits in a part on `api`, and no two do.
const TREE = Object.fromEntries(
  [..."abcdefgh"].flatMap((folder) =>
    ["x", "y"].map((file) => [`${folder}/${file}.txt`, prose(folder + file, 200)]),
  ),
);
const FACTS = factsIn(Object.values(TREE).join("")).sort();
const ask = (host, ...args) => gravlock(host, ["ask", ...args]);

describe("what does not fit in one message", () => {
  test("is read in parts along folders and lines, each fact once, and gets one answer", async () => {
    const files = { ...TREE, "big.log": prose("big", 1500) };
    const { host, requests } = await hostWith("api", relay, { files });
    const dry = (await ask(host, "@. what?", "--dry-run", "--json")).json;
    const { status, json } = await ask(host, "@. what?", "--json");
    const all = [...FACTS, ...factsIn(files["big.log"])].sort();
    expect([status, sentFacts(requests), factsIn(json.text).sort()]).toEqual([0, all, all]);
    expect(json.coverage).toEqual({ files: 17, read: 17, parts: 11, complete: true });
    expect(json.manifest.attached[4]).toMatchObject({ path: "big.log", lines: [{ start: 1, end: 1530 }] });
    expect([dry.parts, dry.manifest, dry.folders[0].folder]).toEqual([11, json.manifest, "./"]);
    for (const { text, tools } of requests.filter(isPart)) {
      expect(text).toMatch(/name="map">\na\/x\.txt .*h\/y\.txt.*@\. what\?$/s);
      expect([dry.text.includes(text), tools]).toEqual([true, []]);
      expect(text.includes('path="c/x.txt"')).toBe(text.includes('path="c/y.txt"'));
    }
    expect(requests.find(({ text }) => text.includes("FACT-big29\n")).text).toContain("\n1480| FACT-big29\n");
    expect((await gravlock(host, ["runs", "--json"])).json.runs[0].children).toHaveLength(11);
  });

  test("names a part that failed or was cut short, and pays only for those when asked again", async () => {
    let isBroken = true;
    const model = (request) => {
      if (!isBroken || !isPart(request)) return relay(request);
      return request.text.includes("FACT-cx0") ? { say: "So", fail: "broken-stream" } : relay(request);
    };
    const { host, requests } = await hostWith("api", model, { files: TREE });
    const first = await ask(host, "@. what?");
    expect(first.status).toBe(1);
    expect(first.stderr).toMatch(/in part \d: c\/x\.txt, c\/y\.txt.*Kept: 7 finished parts/s);
    expect(first.stderr).toMatch(
      /parts: 8 \| incomplete: 1 part failed, 14 of 16 files read \| session: \w+\n$/,
    );
    expect(requests.at(-1).text).toContain("do not cover all of 2 files (c/x.txt, c/y.txt)");

    isBroken = false;
    writeFiles(host.cwd, { "h/x.txt": `${TREE["h/x.txt"]}edited\n` });
    requests.length = 0;
    const second = await ask(host, "@. what?", "--json");
    expect(sentFacts(requests)).toEqual(FACTS.filter((fact) => /-[ch]/.test(fact)));
    expect(factsIn(second.json.text).sort()).toEqual(FACTS);
    expect(second).toMatchObject({ status: 0, json: { coverage: { read: 16, complete: true } } });
    expect(second.json.notices).toEqual([expect.stringContaining("6 parts, read by api:gemini-4-hydrogen")]);

    requests.length = 0;
    await ask(host, "@. what?");
    expect(sentFacts(requests)).toEqual(FACTS);
  });

  test("pays again neither for another model's parts nor for a recording that is the same", async () => {
    let isBroken = true;
    const model = (request) =>
      isBroken && request.model.includes("pro") && request.text.includes("| FACT-cx0")
        ? { say: "So", fail: "broken-stream" }
        : relay(request);
    const { host, requests } = await hostWith("api", model, { files: { ...TREE, "z.mp4": "\0one" } });
    const partsSent = async () => {
      requests.length = 0;
      const { json } = await ask(host, "@. @z.mp4 what?", "--models", "pro,flash", "--json");
      return [requests.filter(isPart).length, json.notices.join("\n")];
    };
    expect(await partsSent()).toEqual([16, expect.stringMatching(/^pro: Not read to the end.*c\/x\.txt/m)]);
    expect(await partsSent()).toEqual([1, expect.stringMatching(/^flash: Reused .* 8 parts/m)]);
    isBroken = false;
    writeFiles(host.cwd, { "z.mp4": "\0two" });
    expect(await partsSent()).toEqual([3, expect.not.stringContaining("Kept")]);
  });

  test("is incomplete when its parts are cut short, and keeps none of them", async () => {
    const { host } = await hostWith("api", relay, { files: TREE, faults: { finalStatus: "incomplete" } });
    const { status, json } = await ask(host, "@. what?", "--json");
    expect([status, json.coverage]).toEqual([1, { files: 16, read: 0, parts: 8, complete: false }]);
    expect(json.failures[0]).toMatchObject({ files: ["a/x.txt", "a/y.txt"], code: "bad_reply" });
    expect(json.notices.join()).not.toContain("Kept");
  });

  test("stops at the day's quota, shows its notes, and recalls none that were pruned", async () => {
    let left = 3;
    const model = (request) => (left-- > 0 ? relay(request) : { fail: "quota" });
    const { host, requests } = await hostWith("api", model, { files: TREE, config: { concurrency: 1 } });
    const { json } = await ask(host, "@. what?", "--json");
    expect(json.error).toMatchObject({
      code: "quota_exhausted",
      partialText: expect.stringContaining("FACT-cy3"),
    });
    expect(requests.filter(isPart)).toHaveLength(4);

    expect((await gravlock(host, ["ledger", "prune", "--before", "0s"])).status).toBe(0);
    [left, requests.length] = [9, 0];
    await ask(host, "@. what?");
    expect(sentFacts(requests)).toEqual(FACTS);
  });

  test("goes a part at a time where the key takes no more, even if one message could hold it", async () => {
    let open = 0;
    const intercept = ({ body }, response) => {
      if (open === 0 && JSON.stringify(body).length < 800_000) {
        open++;
        response.on("close", () => open--);
        return false;
      }
      // A wait this long is not sat out.
      overLimit("250000 input tokens per minute on free tier", "in 10m").send(response, true);
      return true;
    };
    const { host, requests } = await hostWith("api", relay, { files: TREE, faults: { intercept } });
    const { json } = await ask(host, "@a @b @c @d what?", "--json");
    expect(json.coverage).toEqual({ files: 8, read: 8, parts: 4, complete: true });
    expect(sentFacts(requests)).toEqual(FACTS.filter((fact) => /-[a-d]/.test(fact)));
  });

  test("is cut again for a smaller backend that steps in, which a retry also recalls", async () => {
    let isBroken = true;
    const model = (request) =>
      isBroken && request.text.includes("| FACT-by3") ? { say: "So", fail: "broken-stream" } : relay(request);
    const api = await hostWith("api", () => ({ fail: "bad-key" }));
    const env = { ...api.standIn.env, GRAVLOCK_BACKEND: "api,agy" };
    const { host, requests } = await hostWith("agy", model, { files: TREE, env });
    const first = await ask(host, "@a @b what?", "--json");
    expect(first.json).toMatchObject({ backend: "agy", coverage: { files: 4, read: 3, complete: false } });
    expect(sentFacts(requests)).toEqual(FACTS.filter((fact) => /-[ab]/.test(fact)));
    expect(Math.max(...requests.map(({ text }) => Buffer.byteLength(text)))).toBeLessThan(190_000);

    [isBroken, requests.length] = [false, 0];
    const second = await ask(host, "@a @b what?", "--json");
    expect([requests.filter(isPart).length, factsIn(second.json.text).length]).toEqual([1, 16]);
  });

  test("has its notes merged in rounds if they do not fit either, and is refused if they do not shrink", async () => {
    const long = (request) => `${relay(request)}\n${"and so on\n".repeat(15_000)}`;
    const { host, requests } = await hostWith("api", (one) => (isPart(one) ? long(one) : relay(one)), {
      files: TREE,
    });
    expect(factsIn((await ask(host, "@. what?")).stdout).sort()).toEqual(FACTS);
    expect(requests.filter(({ text }) => text.includes("Merge them"))).toHaveLength(2);

    const echo = await hostWith("api", (one) => (isPart(one) ? long(one) : one.text), { files: TREE });
    expect((await ask(echo.host, "@. what?")).stderr).toContain("did not shorten them");
  });

  test("is refused as a whole if its estimate passes --max-cost, which binaries do not add to", async () => {
    const fonts = Array.from({ length: 20 }, (_, at) => [`fonts/${at}.woff`, Buffer.alloc(200_000)]);
    const { host, requests } = await hostWith("api", relay, {
      files: { ...TREE, ...Object.fromEntries(fonts) },
    });
    const { json } = await ask(host, "@. what?", "--max-cost", "1", "--json");
    expect([json.error.message, requests]).toEqual([expect.stringContaining("about $1.5"), []]);
    const { stderr } = await ask(host, "@. what?", "--max-cost", "1", "--dry-run");
    expect(stderr).toMatch(
      /would be refused.*\na\/ +2 files +10\d,\d+ tokens +\$0\.15\n.*8 parts on api.*\$1\.2\d\n$/s,
    );
  });

  test("tells every part which fields a schema will ask for", async () => {
    const model = (request) => (isPart(request) ? relay(request) : '{"owner": "me"}');
    const files = { ...TREE, "s.json": '{"required": ["owner"]}' };
    const { host, requests } = await hostWith("api", model, { files });
    expect((await ask(host, "@*/* who?", "--schema", "s.json", "--json")).json.data).toEqual({ owner: "me" });
    expect(requests.map(({ text }) => text.endsWith('{"required":["owner"]}'))).toEqual(Array(9).fill(true));
  });

  test("is refused for a wrong range before any part is sent", async () => {
    const { host, requests } = await hostWith("api", relay, { files: { ...TREE, z: "one line" } });
    const { status, stderr } = await ask(host, "@*/* @z:9 what?");
    expect([status, stderr, requests]).toEqual([2, expect.stringContaining("z has 1 line"), []]);
  });

  test("gives short piped input to every part, and splits long input like a file", async () => {
    const { host, requests } = await hostWith("api", relay, { files: TREE });
    await gravlock(host, ["ask", "@. why?"], { input: "the stack trace" });
    expect(requests.map(({ text }) => text.includes("the stack trace"))).toEqual(Array(9).fill(true));

    requests.length = 0;
    const { json } = await gravlock(host, ["brainstorm", "why?", "--json"], {
      input: Object.values(TREE).join(""),
    });
    expect([sentFacts(requests), json.coverage]).toEqual([
      FACTS,
      { files: 0, read: 0, parts: 5, complete: true },
    ]);
  });

  test("joins a session as its notes, over MCP too", async () => {
    const { host, requests } = await hostWith("api", relay, { files: TREE });
    const { session } = (await ask(host, "hello", "--json")).json;
    const { call } = await connect(host);
    const { text } = await call("ask-gemini", { prompt: "@. what?", exclude: ["h"], session });
    expect(text).toMatch(
      new RegExp(`Skipped \\(excluded\\): h/x.txt.*files: 14 \\| parts: 7 \\| session: ${session}$`, "s"),
    );
    expect(requests.map(({ history }) => history.length)).toEqual([...Array(8).fill(0), 1]);
    await call("ask-gemini", { prompt: "@a/x.txt and this?", session });
    expect(requests.at(-1).text).toContain('path="a/x.txt"');
  });

  test.each([
    [["ask", "--change-mode", "@. fix"], "need their files in one message"],
    [["delegate", "@. fix", "--no-verify"], "need their files in one message"],
    [["ask", `@. ${"why ".repeat(100_000)}`], "attach the long text as a file"],
  ])("is refused where parts make no sense: %#", async (args, words) => {
    const { host, requests } = await hostWith("api", relay, { files: TREE });
    const { status, stdout, stderr } = await gravlock(host, args);
    expect([status, stdout + stderr, requests]).toEqual([1, expect.stringContaining(words), []]);
  });
});

describe("choosing what goes", () => {
  const files = Object.fromEntries(
    ["src/a.ts", "src/a.test.ts", "src/docs/b.md", "docs/c.md", "yarn.lock", "src/x.min.js"].map((name) => [
      name,
      "x\n",
    ]),
  );

  test.each([
    ["@.", [], "docs/c.md src/a.test.ts src/a.ts src/docs/b.md"],
    ["@src @yarn.lock @src/*.js", ["*.ts", "docs/"], "src/x.min.js yarn.lock"],
    ["@.", ["/docs", "*.{TEST,spec}.ts"], "src/a.ts src/docs/b.md"],
    ["@. @src/a.ts", [".\\src\\"], "docs/c.md src/a.ts"],
    ["@**/*.md", ["src/**"], "docs/c.md"],
  ])("%s less %j", async (prompt, globs, attached) => {
    const flags = globs.flatMap((glob) => ["--exclude", glob]);
    const { json } = await ask(testHost({ files }), prompt, ...flags, "--dry-run", "--json");
    expect(json.manifest.attached.map(({ path }) => path).join(" ")).toBe(attached);
  });

  test("says what stayed out, and which glob did nothing", async () => {
    const { json } = await ask(testHost({ files }), "@.", "--exclude", "dosc", "--dry-run", "--json");
    expect(json.notices).toEqual([
      expect.stringMatching(/^Nothing was excluded by: dosc\./),
      "Skipped (lock or generated file): src/x.min.js, yarn.lock. To send one, give its own path.",
    ]);
  });

  test("a follow-up sends only what the session lacks, in the form that it needs", async () => {
    const { host, requests } = await hostWith("api", () => "ok", { files: { a: "1\n2\n", b: "1\n2\n" } });
    const sent = async (...args) => {
      const { json } = await ask(host, ...args, "--json", ...(requests.length > 0 ? ["-c"] : []));
      return [
        requests
          .at(-1)
          .text.match(/(?<=path=")\w/g)
          ?.join("") ?? "",
        json.coverage?.read,
      ];
    };
    expect(await sent("@a @b:1")).toEqual(["ab", 2]);
    expect(requests[0].text).toMatch(/>\n1\| 1\n2\| 2\n<.*path:line.*\n@a @b:1$/s);
    expect(await sent("@a:2 @b:1")).toEqual(["", 2]);
    expect(await sent("@a @b")).toEqual(["b", 2]);
    expect((await ask(host, "@a @b", "-c", "--dry-run")).stdout).not.toContain("path=");
    for (const text of ["new\n", "1\n2\n"]) {
      writeFiles(host.cwd, { a: text });
      expect(await sent("@a @b")).toEqual(["a", 2]);
    }
    const { manifest } = (await ask(host, "and?", "-c", "--json")).json;
    expect(manifest.held.map(({ path }) => path)).toEqual(["a", "b"]);
    expect(await sent("@a", "--change-mode")).toEqual(["a", undefined]);
    expect(requests.at(-1).text).toContain(">\n1\n2\n<");
  });

  test("a follow-up sends again what the provider may have summarized", async () => {
    const { host, requests } = await hostWith("agent", () => "ok", { files: { ...TREE, z: "small" } });
    await ask(host, "@z @a/x.txt");
    for (const prompt of ["@z @a/y.txt", "@z"]) await ask(host, prompt, "-c");
    expect(requests.map(({ text }) => text.includes('path="z"'))).toEqual([true, false, true]);
  });

  test("the last line counts the files that the model read by itself", async () => {
    const view = (AbsolutePath) => ({ call: { name: "local_view_file", args: { AbsolutePath } } });
    const { host } = await hostWith("api", inOrder(view("src/a.ts"), view("src/a.ts"), view("nope"), "ok"), {
      files,
    });
    expect((await ask(host, "look")).stderr).toContain("files: 0 | read by the model itself: 1 | session");
  });
});
