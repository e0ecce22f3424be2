import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { reverse, writeChange } from "../../../src/changes/write/index.ts";
import { recoverWrites } from "../../../src/changes/write/settle.ts";
import { errorOf, folderWith, setUp, testHost, writeFiles } from "../../support/machine.ts";
import { changeBetween, NEW, OLD, plant, snapshot } from "./trees.ts";

const KILLS = Number(process.env.GRAVLOCK_TEST_KILLS ?? 16);
const FILES = changeBetween(OLD, NEW);

describe.skipIf(process.platform === "win32")("a write in another process", () => {
  let bundle;
  beforeAll(async () => {
    bundle = fs.mkdtempSync(join(tmpdir(), "gravlock-test-"));
    await build({
      ...{ entryPoints: [join(import.meta.dirname, "writer.ts")], outfile: join(bundle, "writer.mjs") },
      ...{ bundle: true, platform: "node", format: "esm" },
      banner: {
        js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);",
      },
    });
  });
  afterAll(() => fs.rmSync(bundle, { recursive: true }));

  function scene(overrides = {}) {
    const { system } = setUp(testHost(overrides));
    const state = folderWith({ ledger: "" });
    const [workspace, journals, ledger] = [
      plant(folderWith(), OLD),
      join(state, "journals"),
      join(state, "ledger"),
    ];
    const recorded = () => fs.readFileSync(ledger, "utf8");
    const child = (action, killAt, user) => {
      const order = JSON.stringify({ action, workspace, journals, ledger, killAt, user });
      return spawnSync(process.execPath, [join(bundle, "writer.mjs"), order], { encoding: "utf8" });
    };
    const write = (direction) => {
      const files = direction === "apply" ? FILES : reverse(FILES);
      const onWritten = async () => fs.writeFileSync(ledger, direction);
      return writeChange({ workspace, files, journals, note: { run: "r", direction }, system, onWritten });
    };
    const recover = (isRecorded = async ({ direction }) => recorded() === direction) =>
      recoverWrites({ journals, system, isRecorded });
    const journal = () => join(journals, fs.readdirSync(journals)[0]);
    return { state, workspace, journals, ledger, recorded, child, write, recover, journal };
  }

  test("killed at any point, and its recovery too, ends up as the ledger says", { timeout: 0 }, async () => {
    const [old, applied] = [OLD, NEW].map((tree) => snapshot(plant(folderWith(), tree)));
    const whole = scene();
    const writes = { apply: Number(whole.child("apply").stdout), undo: Number(whole.child("undo").stdout) };
    const points = fc.tuple(fc.constantFrom("apply", "undo"), fc.nat(9999), fc.integer({ min: 1, max: 50 }));
    const outcomes = new Set();
    for (const [action, point, again] of fc.sample(fc.noBias(points), { seed: 7, numRuns: KILLS })) {
      const { workspace, journals, recorded, child, write, recover } = scene();
      if (action === "undo") await write("apply");
      expect(child(action, 1 + (point % writes[action])).signal).toBe("SIGKILL");
      expect(child("recover", again).stderr).toBe("");
      for (const { untouched } of await recover()) expect(untouched).toEqual([]);
      outcomes.add(recorded() === action);
      expect(snapshot(workspace)).toEqual(recorded() === "apply" ? applied : old);
      if (recorded() === "apply") await write("undo");
      expect(snapshot(workspace)).toEqual(old);
      expect(
        fs.existsSync(journals) && Object.keys(snapshot(journals)).some((name) => name !== "folders/"),
      ).toBe(false);
    }
    expect(outcomes.size).toBe(2);
  });

  test("recovery leaves what the user has edited since, and saves the old content", async () => {
    const { workspace, ledger, child, recover } = scene();
    child("apply", ledger);
    writeFiles(workspace, { edit: "mine", "new/deep/c": "mine too" });
    const [recovery] = await recover();
    expect(recovery).toMatchObject({ workspace, outcome: "reverted", untouched: ["edit", "new/deep/c"] });
    expect(snapshot(workspace)).toMatchObject({
      ...{ edit: "644 mine", "new/deep/c": "644 mine too", "gone/deep/a": "600 a" },
      [recovery.saved[0]]: "644 old",
    });
    expect(await recover()).toEqual([]);
  });

  test("half a write goes back even if the ledger knows an earlier one", async () => {
    const { workspace, child, recover } = scene();
    const old = snapshot(workspace);
    child("apply", join(workspace, "to-folder"));
    expect(snapshot(workspace)["gone/deep/a"]).toBeUndefined();
    expect(await recover(async () => true)).toMatchObject([{ outcome: "reverted" }]);
    expect(snapshot(workspace)).toEqual(old);
  });

  test("an owner on another machine is given time, and a damaged journal is named", async () => {
    let later = 0;
    const { ledger, child, recover, journal } = scene({ now: () => new Date(Date.now() + later) });
    child("apply", ledger);
    const plan = JSON.parse(fs.readFileSync(journal(), "utf8"));
    fs.writeFileSync(journal(), "{");
    expect((await errorOf(recover())).reason).toContain(journal());
    fs.writeFileSync(journal(), JSON.stringify({ ...plan, owner: { ...plan.owner, machine: "far" } }));
    expect(await recover()).toEqual([]);
    later = 3_600_000;
    expect(await recover(async () => true)).toMatchObject([{ outcome: "kept" }]);
  });

  test("a read-only folder stops it with nothing changed", () => {
    const { state, workspace, child } = scene();
    // Root may write anywhere.
    const user = process.getuid() === 0 ? 65534 : undefined;
    if (user) spawnSync("chown", ["-hR", String(user), workspace, state]);
    fs.chmodSync(join(workspace, "to-file"), 0o555);
    const old = snapshot(workspace);
    expect(child("apply", undefined, user).stderr).toMatch(/EACCES.*to-file\/b[\s\S]*code: 'io_error'/);
    expect(snapshot(workspace)).toEqual(old);
  });
});
