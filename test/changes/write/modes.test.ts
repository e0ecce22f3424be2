import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { reverse, writeChange } from "../../../src/changes/write/index.ts";
import { testGate } from "../../support/gate.ts";
import { testHost } from "../../support/machine.ts";
import { file, plant, snapshot } from "./trees.ts";

const TREE = { "keys/deep/a": file("a"), keys: 0o700, own: file("o", 0o600), shared: file("s", 0o664) };

function setUmask(mask) {
  const usual = process.umask(mask);
  onTestFinished(() => void process.umask(usual));
}

function modesIn(folder) {
  return Object.fromEntries(Object.entries(snapshot(folder)).map(([path, held]) => [path, held.slice(0, 3)]));
}

describe.skipIf(process.platform === "win32")("modes", () => {
  test.each([
    [
      "new files and folders",
      "mkdir d; echo n >d/n; echo x >x; chmod +x x",
      0o077,
      { "d/": "700", "d/n": "600", x: "700" },
    ],
    ["the same, with no umask in the way", "mkdir d; echo n >d/n", 0o022, { "d/": "755", "d/n": "644" }],
    ["a renamed folder", "mv keys k", 0o022, { "k/": "700", "k/deep/": "755", "k/deep/a": "644" }],
    ["a renamed and edited folder", "mv keys k; echo b >k/deep/a", 0o022, { "k/": "700" }],
    ["copies", "cp -R keys k; cp own o", 0o022, { "k/": "700", o: "600" }],
    ["a new private folder", "mkdir -m 750 d; echo n >d/n", 0o022, { "d/": "750" }],
    ["renamed files", "mv own o; mv shared s", 0o077, { o: "600", s: "664" }],
    [
      "a move by writing anew",
      "mkdir -p k/deep; cat keys/deep/a >k/deep/a; cat own >o; rm -r keys own",
      0o022,
      { "k/": "700", o: "600" },
    ],
  ])("%s are applied as privately as they should be, and undone exactly", async (_, script, umask, modes) => {
    setUmask(0o022);
    const host = testHost();
    const old = snapshot(plant(host.cwd, TREE));
    const { run, gate, ledger, finish } = await testGate({ host, isShared: true });
    execFileSync("sh", ["-c", script], { cwd: gate.folder });
    await finish();
    const { files } = await ledger.changes.get(run.id);
    const place = { workspace: host.cwd, journals: join(host.home, "journals"), system: run.services.system };
    const write = (direction, files) =>
      writeChange({ ...place, files, note: { run: run.id, direction }, onWritten: async () => {} });
    process.umask(umask);
    await write("apply", files);
    expect(modesIn(host.cwd)).toMatchObject(modes);
    await write("undo", reverse(files));
    expect(snapshot(host.cwd)).toEqual(old);
  });

  test("a run that goes on from a change keeps its private folders", async () => {
    const after = { ...file("n"), privateFolders: { d: 0o700 } };
    const { run, ledger, finish } = await testGate({ startFrom: [{ path: "d/n", before: null, after }] });
    await finish();
    expect((await ledger.changes.get(run.id)).files).toMatchObject([
      { after: { privateFolders: { d: 0o700 } } },
    ]);
  });

  test("a live run honours the umask, and goes on from what it wrote", async () => {
    const { host, run, ledger, write, finish } = await testGate({ mode: "live" });
    setUmask(0o077);
    await write("d/n", "1");
    await write("d/n", "2");
    await finish();
    expect(modesIn(host.cwd)).toEqual({ "d/": "700", "d/n": "600" });
    expect((await ledger.changes.get(run.id)).files).toMatchObject([
      { before: null, after: { mode: 0o600 } },
    ]);
  });
});
