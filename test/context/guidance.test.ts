import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readGuidance } from "../../src/context/guidance.ts";
import { visibilityOf } from "../../src/runs/visibility.ts";
import { servicesOf } from "../support/gate.ts";
import { testHost, writeFiles } from "../support/machine.ts";

/** The guidance for the folder `app` of a project, below a folder that has guidance of its own. */
async function guidanceOf(files, { links = {}, room = 1e6, isRoot = false } = {}) {
  const host = testHost({ files: { ".gravlock.json": "{}", "app/a.js": "", ...files } });
  writeFiles(join(host.cwd, ".."), { "AGENTS.md": "Not this project's." });
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(host.cwd, name));
  const [services, workspace] = [servicesOf(host), join(host.cwd, "app")];
  const viewer = { services, workspace, signal: new AbortController().signal };
  const { files: sent, notices } = await readGuidance({
    ...{ workspace, host, room, roots: isRoot ? [workspace] : undefined },
    secrets: await services.secrets(viewer),
    visibilityAt: (folder) => visibilityOf(viewer, folder),
  });
  return { sent: sent.map(({ path, text }) => `${path}: ${text}`), notices: notices.join("\n") };
}

test("it comes from the workspace and the project above it, in any case and encoding, the nearest last", async () => {
  const files = {
    "agents.MD": Buffer.from("\ufeffÜber\r\nall\r\n", "utf16le"),
    "app/Gemini.md": "\ufeffHere",
  };
  expect(await guidanceOf(files)).toEqual({
    sent: ["../agents.MD: Über\nall", "Gemini.md: Here"],
    notices: "",
  });
  expect((await guidanceOf(files, { isRoot: true })).sent).toEqual(["Gemini.md: Here"]);
});

test("a link or a copy is sent once", async () => {
  const links = { "app/AGENTS.md": "../AGENTS.md" };
  const { sent } = await guidanceOf({ "AGENTS.md": "Tabs.\n", "GEMINI.md": "Tabs.\r\n" }, { links });
  expect(sent).toEqual(["AGENTS.md: Tabs."]);
});

test.each([
  ["outside the workspace", {}, { "AGENTS.md": "../AGENTS.md" }],
  ["a secret file", { ".env": "A=1" }, { "AGENTS.md": ".env" }],
  ["hides it", { ".gravlockignore": "AGENTS.md", "AGENTS.md": "Private." }, {}],
  ["git ignores it", { ".gitignore": "notes", notes: "Private." }, { "AGENTS.md": "notes" }],
  ["binary", { "AGENTS.md": "\0\0" }, {}],
  ["does not exist", {}, { "AGENTS.md": "gone.md" }],
  ["over the limit", { "AGENTS.md": "a\n".repeat(600_000) }, {}],
])("it is left out, with the reason: %s", async (reason, files, links) => {
  expect(await guidanceOf(files, { links })).toEqual({ sent: [], notices: expect.stringContaining(reason) });
});

test("secrets are redacted", async () => {
  const { sent, notices } = await guidanceOf({ "app/AGENTS.md": `Use ghp_${"a1B2c3".repeat(6)}` });
  expect(sent).toEqual([expect.stringMatching(/^AGENTS.md: Use \[gravlock-redacted:[\w-]+\]$/)]);
  expect(notices).toContain("redacted");
});

test("it takes only the room that there is, in whole lines, and the nearest comes first", async () => {
  const files = { "AGENTS.md": "é rule\n".repeat(9000), "app/AGENTS.md": "Near." };
  const usual = await guidanceOf(files);
  expect(usual.sent).toEqual([expect.stringMatching(/é rule$/), "AGENTS.md: Near."]);
  expect(Buffer.byteLength(usual.sent.join(""))).toBeLessThan(32 * 1024);
  expect(usual.notices).toBe("The guidance in ../AGENTS.md was cut, since there is room for 32 KiB.");
  expect((await guidanceOf(files, { room: 300 })).sent).toEqual(["AGENTS.md: Near."]);
  expect((await guidanceOf(files, { room: -5 })).sent).toEqual([]);
});
