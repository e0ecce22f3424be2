import { spawnSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { replace, runCalls } from "../support/changes.ts";
import { contentsOf, testHost } from "../support/machine.ts";
import { connect, gravlock, hostWith, idIn } from "../support/product.ts";
import { block } from "../tasks/change-mode/blocks.ts";

test("eight servers that start on one new ledger each store and apply a change", async () => {
  const names = Array.from({ length: 8 }, (_, at) => `file${at}.txt`);
  const holding = (text) => Object.fromEntries(names.map((name) => [name, text]));
  const model = ({ text }) => block(`${/file\d\.txt/.exec(text)[0]}:1`, "old", "new");
  const { host } = await hostWith("api", model, { files: holding("old\n") });
  const work = async (name) => {
    const server = await connect(host, { env: { GRAVLOCK_WAIT: "0" } });
    const { text } = await server.call("ask-gemini", { prompt: `Change ${name}`, changeMode: true });
    return (await server.call("apply", { id: idIn(text, "change") })).text;
  };
  for (const text of await Promise.all(names.map(work))) expect(text).toMatch(/^Applied change/);
  expect(contentsOf(host.cwd)).toEqual(holding("new\n"));
  const { runs } = (await gravlock(host, ["runs", "--json"])).json;
  expect(runs).toMatchObject(names.map(() => ({ status: "done", change: { state: "applied" } })));
  expect((await gravlock(host, ["ledger", "verify"])).status).toBe(0);
});

test("a monorepo's check sees the change through a linked package, and passes in the workspace once applied", async () => {
  const files = {
    ".gitignore": "node_modules\n",
    "packages/lib/package.json": '{"name":"@own/lib"}',
    "packages/lib/index.js": "module.exports = 1;\n",
    "packages/app/main.js": 'process.exit(require("@own/lib") + require("far") === 12 ? 0 : 1);\n',
    "node_modules/far/index.js": "module.exports = 10;\n",
  };
  const host = testHost({ files });
  mkdirSync(join(host.cwd, "node_modules/@own"));
  symlinkSync("../../packages/lib", join(host.cwd, "node_modules/@own/lib"));
  const before = contentsOf(host.cwd);
  const verify = `"${process.execPath}" packages/app/main.js`;
  const edit = (to) => runCalls(host, [replace("packages/lib/index.js", "1", to)], { verify });

  expect((await edit("3")).delivery).toBe("failed");
  const { run, delivery } = await edit("2");
  expect([delivery, contentsOf(host.cwd)]).toEqual(["verified", before]);
  const { json } = await gravlock(host, ["apply", run, "--json"]);
  expect(json.files).toMatchObject([{ path: "packages/lib/index.js" }]);
  expect(spawnSync(process.execPath, ["packages/app/main.js"], { cwd: host.cwd }).status).toBe(0);
  await gravlock(host, ["undo", run]);
  expect(contentsOf(host.cwd)).toEqual(before);
});
