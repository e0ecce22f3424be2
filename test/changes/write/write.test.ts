import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { reverse, writeChange } from "../../../src/changes/write/index.ts";
import { recoverWrites } from "../../../src/changes/write/settle.ts";
import { GravlockError } from "../../../src/core/errors.ts";
import { createStage } from "../../../src/workspace/stage/index.ts";
import { contentsOf, errorOf, folderWith, setUp, testHost, writeFiles } from "../../support/machine.ts";
import { beforeEachWrite, ignoreCase, systemError } from "./faults.ts";
import { changeBetween, file, link, NEW, OLD, plant, snapshot } from "./trees.ts";

const FILES = changeBetween(OLD, NEW);

function scene(tree = OLD, { workspace = folderWith(), ...overrides } = {}) {
  const { system, host } = setUp(testHost(overrides));
  const journals = join(host.home, "journals");
  const write = (direction, files, onWritten) =>
    writeChange({ workspace, files, journals, note: { run: "r", direction }, system, onWritten });
  return {
    ...{ system, journals, workspace, old: snapshot(plant(workspace, tree)) },
    apply: (files = FILES, onWritten = async () => {}) => write("apply", files, onWritten),
    undo: (files = FILES) => write("undo", reverse(files), async () => {}),
    recover: (isRecorded = false) => recoverWrites({ journals, system, isRecorded: async () => isRecorded }),
  };
}

async function withFaults(hook, work) {
  const stop = beforeEachWrite(hook);
  return work().finally(stop);
}

function mounted(options, skip) {
  const folder = folderWith();
  if (spawnSync("mount", ["-t", "tmpfs", "-o", options, "tmpfs", folder]).status !== 0) {
    skip(`cannot mount a tmpfs with ${options}`);
  }
  onTestFinished(() => void spawnSync("umount", [folder]));
  return folder;
}

describe.skipIf(process.platform === "win32")("writing a change", () => {
  test("writes every kind of change, and undo brings back every byte, mode and folder", async () => {
    const { workspace, old, apply, undo, recover } = scene();
    await apply(FILES, async () => expect(await recover()).toEqual([]));
    expect(snapshot(workspace)).toEqual(snapshot(plant(folderWith(), NEW)));
    await undo();
    expect(snapshot(workspace)).toEqual(old);
  });

  test("whatever is done in a stage is applied exactly, and undone exactly", async () => {
    const path = fc
      .array(fc.constantFrom("a", "b", "é c"), { minLength: 1, maxLength: 3 })
      .map((p) => p.join("/"));
    const entry = fc.oneof(
      fc
        .tuple(fc.uint8Array({ maxLength: 3 }), fc.constantFrom(0o644, 0o600, 0o755, 0o444))
        .map((a) => file(...a)),
      fc.constantFrom(link("a"), link("missing"), 0o755, 0o770),
    );
    const tree = fc
      .dictionary(path, entry, { maxKeys: 8 })
      .map((all) =>
        Object.entries(all).filter(
          ([p]) => !Object.keys(all).some((q) => all[q].kind && p.startsWith(`${q}/`)),
        ),
      )
      .map(Object.fromEntries);
    const filesOf = (root) => Object.entries(snapshot(root)).filter(([name]) => !name.endsWith("/"));
    const property = fc.asyncProperty(tree, tree, async (from, to) => {
      const { system, workspace, old, apply, undo } = scene(from);
      const stage = await createStage(system, workspace);
      for (const name of fs.readdirSync(stage.path)) fs.rmSync(join(stage.path, name), { recursive: true });
      plant(stage.path, to);
      const changes = await stage.changes();
      await apply(changes);
      expect(filesOf(workspace)).toEqual(filesOf(stage.path));
      await stage.restore(changes);
      expect(Object.keys(snapshot(stage.path))).toEqual(Object.keys(snapshot(workspace)));
      await undo(changes);
      expect(snapshot(workspace)).toEqual(old);
    });
    await fc.assert(property, { seed: 3, numRuns: 50 });
  });

  test("names every conflict and touches nothing", async () => {
    const { workspace, journals, apply } = scene();
    const outside = folderWith();
    writeFiles(workspace, { edit: "odd", "empty/e": "mine", "to-file/extra": "" });
    fs.rmSync(join(workspace, "pointer"));
    fs.chmodSync(join(workspace, "to-folder"), 0o600);
    fs.symlinkSync(outside, join(workspace, "new"));
    const before = snapshot(workspace);
    const error = await errorOf(apply());
    expect(error.code).toBe("conflict");
    expect(error.reason).toContain("at edit, empty/e, new/deep/c, pointer, to-file, to-folder.");
    expect([snapshot(workspace), snapshot(outside), fs.existsSync(journals)]).toEqual([before, {}, false]);
  });

  test("does not edit through a link, even to the expected content", async () => {
    const { apply } = scene({ "real/a": file("a"), alias: link("real") });
    expect((await errorOf(apply([{ path: "alias/a", before: file("a"), after: null }]))).code).toBe(
      "conflict",
    );
  });

  test.each([
    ...["../x", "/x", "a//b", "a/./b", ""].map((path) => [[path], "linux", "outside_workspace"]),
    ...["..\\x", "C:x", "a:stream", ".git./config"].map((path) => [[path], "win32", "outside_workspace"]),
    [["a", "a"], "linux", "invalid_input"],
    [["a", "a/b"], "linux", "invalid_input"],
  ])("refuses the paths %j on %s", async (paths, platform, code) => {
    const files = paths.map((path) => ({ path, before: null, after: file("") }));
    expect((await errorOf(scene({}, { platform }).apply(files))).code).toBe(code);
  });

  test("refuses content that does not match its digest", async () => {
    const after = { ...file("a"), bytes: Buffer.from("b") };
    expect((await errorOf(scene({}).apply([{ path: "a", before: null, after }]))).code).toBe("invalid_input");
  });

  test("keeps a mode that the user has set since", async () => {
    const { workspace, apply } = scene({ a: file("1", 0o660) });
    await apply([{ path: "a", before: file("1"), after: file("2") }]);
    expect(snapshot(workspace)).toEqual({ a: "660 2" });
  });

  test("undo leaves a new folder that the user has put something in", async () => {
    const { workspace, old, apply, undo } = scene();
    await apply();
    plant(workspace, { "new/mine": file("m") });
    await undo();
    expect(snapshot(workspace)).toEqual({ ...old, "new/": expect.any(String), "new/mine": "644 m" });
  });

  test("puts the very same files back when the ledger refuses", async () => {
    const { workspace, old, apply } = scene();
    const { ino, mtimeMs } = fs.statSync(join(workspace, "edit"));
    const refusal = new GravlockError("ledger_unavailable", "No.", "Retry.");
    expect(await errorOf(apply(FILES, () => Promise.reject(refusal)))).toBe(refusal);
    expect(snapshot(workspace)).toEqual(old);
    expect(fs.statSync(join(workspace, "edit"))).toMatchObject({ ino, mtimeMs });
  });

  test("a file that is saved in the middle of it is a conflict, and is not lost", async () => {
    const { workspace, old, apply } = scene();
    const save = (_, [from]) =>
      from === join(workspace, "gone/deep/a") && writeFiles(workspace, { edit: "mine" });
    expect((await errorOf(withFaults(save, apply))).code).toBe("conflict");
    expect(snapshot(workspace)).toEqual({ ...old, edit: "644 mine" });
  });

  test.each([1, Number.POSITIVE_INFINITY])(
    "ends wholly old or new when writes fail from any point on (at most %s)",
    async (span) => {
      const applied = snapshot(plant(folderWith(), NEW));
      for (let first = 1, writes = 1; writes >= first - 3; first += 3) {
        const { workspace, old, apply, recover } = scene();
        let isRecorded = false;
        writes = 0;
        const fail = (name, [, to]) => {
          const isHandover = name === "renameSync" && to.endsWith("abandoned");
          if (++writes >= first && writes < first + span && !isHandover) throw systemError("EIO");
        };
        const record = async () => {
          isRecorded = true;
        };
        const error = await withFaults(fail, () => apply(FILES, record)).catch((failure) => failure);
        expect(error?.code).toBe(isRecorded ? undefined : "io_error");
        if (isRecorded || span > 1) await recover(isRecorded);
        expect(snapshot(workspace)).toEqual(isRecorded ? applied : old);
      }
    },
  );

  test("renames by case alone where case is ignored, even if going back is cut short", async () => {
    const { workspace, old, apply, undo, recover } = scene();
    onTestFinished(ignoreCase(workspace));
    expect(fs.lstatSync(join(workspace, "dir/X")).isFile()).toBe(true);
    const cut = (name, [, to]) => {
      if (name === "renameSync" && to === join(workspace, "edit") && isRefused) throw systemError("EIO");
    };
    let isRefused = false;
    const refuse = async () => {
      isRefused = true;
      throw new Error("refused");
    };
    expect((await errorOf(withFaults(cut, () => apply(FILES, refuse)))).reason).toContain("failed too");
    expect(await recover()).toMatchObject([{ outcome: "reverted", untouched: [] }]);
    expect(snapshot(workspace)).toEqual(old);
    await apply();
    expect(snapshot(workspace)).toEqual(snapshot(plant(folderWith(), NEW)));
    await undo();
    expect(snapshot(workspace)).toEqual(old);
  });

  test("works, and goes back, where there are no hard links", async () => {
    const { workspace, old, apply } = scene();
    const refuse = (name) => {
      if (name === "linkSync") throw systemError("EPERM");
    };
    const error = await errorOf(
      withFaults(refuse, () => apply(FILES, () => Promise.reject(new Error("late")))),
    );
    expect([error.reason, snapshot(workspace)]).toEqual(["late.", old]);
  });

  test("on Windows, waits for a file that is busy", async () => {
    const { workspace, apply } = scene({}, { platform: "win32" });
    let refusals = 2;
    const busy = (name, [, to]) => {
      if (name === "renameSync" && to === join(workspace, "a") && refusals-- > 0) throw systemError("EPERM");
    };
    await withFaults(busy, () => apply([{ path: "a", before: null, after: file("a") }]));
    expect([contentsOf(workspace), refusals]).toEqual([{ a: "a" }, -1]);
  });

  test("a full disk leaves everything as it was", async ({ skip }) => {
    const { workspace, journals, old, apply } = scene(OLD, { workspace: mounted("size=256k", skip) });
    const error = await errorOf(
      apply([...FILES, { path: "z/big", before: null, after: file("x".repeat(1e6)) }]),
    );
    expect([error.code, error.reason]).toEqual(["io_error", expect.stringContaining("ENOSPC")]);
    expect([snapshot(workspace), fs.readdirSync(journals)]).toEqual([old, []]);
  });
});
