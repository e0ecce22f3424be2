import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/machine.ts";
import { connect, hostWith } from "../support/product.ts";

const echo = ({ text }) => text;
const read = (server, more = {}) => server.call("ask-gemini", { prompt: "read", files: ["a.txt"], ...more });

test.each([false, true])(
  "the client's roots come before the launch folder (2026-07-28: %s)",
  async (modern) => {
    const { host } = await hostWith("api", echo, { files: { "a.txt": "launch folder" } });
    const server = await connect(host, { modern, roots: [folderWith({ "a.txt": "open folder" })] });
    expect((await read(server)).text).toContain("open folder");
    expect((await read(server, { workspace: host.cwd })).text).toContain("code: outside_workspace");
  },
);

test("--root names the project for a server started elsewhere, and the client cannot widen it", async () => {
  const { host } = await hostWith("api", echo, { files: { "a.txt": "project", "sub/a.txt": "part" } });
  const other = folderWith({ "a.txt": "other" });
  symlinkSync(other, join(host.cwd, "out"));
  const server = await connect(host, { cwd: "/", args: ["--root", host.cwd], roots: [other] });
  expect((await server.call("ask-gemini", { prompt: `read @${join(host.cwd, "a.txt")}` })).text).toContain(
    "\n1| project\n",
  );
  expect((await read(server, { workspace: "sub" })).text).toContain("\n1| part\n");
  for (const workspace of [other, "out", "..", "~"]) {
    expect((await read(server, { workspace })).text).toContain("code: outside_workspace");
  }
});

test("under a wide root in the config, the launch folder is still the workspace", async () => {
  const { host } = await hostWith("api", echo, {
    files: { "a.txt": "project" },
    config: { roots: ["~/.."] },
  });
  expect((await read(await connect(host))).text).toContain("\n1| project\n");
});

test.each(["/", "home"])(
  "started in %s it has no root, and questions without files still work",
  async (where) => {
    const { host } = await hostWith("api", echo);
    const server = await connect(host, { cwd: host[where] ?? where });
    expect(await server.call("ask-gemini", { prompt: "hello" })).toMatchObject({ isError: false });
    expect((await read(server)).text).toContain("code: no_workspace");
  },
);
