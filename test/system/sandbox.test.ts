import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, readlinkSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { probeSandbox } from "../../src/system/sandbox.ts";
import { folderWith, setUp, testHost } from "../support/machine.ts";
import { sandbox } from "../support/sandbox.ts";

const NOTHING = { writable: [], readable: [], hidden: [], network: false };

async function confined(script, cwd, confinement) {
  const launch = { command: "/bin/sh", args: ["-c", script], cwd, env: { PATH: process.env.PATH } };
  const ran = await setUp().system.run(sandbox.wrap(launch, { ...NOTHING, ...confinement }));
  return { code: ran.code, out: ran.stdout.text };
}

async function listening(...address) {
  const server = createServer((socket) => socket.end("reached")).listen(...address);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return server.address();
}

const connect = (target) =>
  `node -e 'net.connect(${JSON.stringify(target)}).on("error", () => console.log("cut off")).pipe(process.stdout)'`;

function hostWith(platform, program, script) {
  const bin = folderWith({ [program]: `#!/bin/sh\n${script}\n` });
  chmodSync(join(bin, program), 0o755);
  return testHost({ platform, env: { PATH: bin } });
}

describe.skipIf(!sandbox)("the real sandbox", () => {
  it("lets the longest listed path decide", async () => {
    const base = folderWith({ key: "k", "work/.env": "e", "work/fixed/a": "a", "tool/b": "b" });
    const work = join(base, "work");
    const script = "echo new > made; echo x > fixed/a; echo x > ../tool/b; cat ../key .env fixed/a ../tool/b";
    const { out } = await confined(script, work, {
      writable: [work],
      readable: [join(work, "fixed"), join(base, "tool"), join(base, "absent")],
      hidden: [base, join(work, ".env")],
    });
    expect(out).toBe("ab");
    expect(readFileSync(join(work, "made"), "utf8")).toBe("new\n");
  });

  it("fails a write to a hidden folder or an unlisted one", async () => {
    const [hidden, unlisted] = [folderWith(), folderWith()];
    for (const folder of [hidden, unlisted]) {
      const { code } = await confined(`echo x > ${folder}/a`, "/", { hidden: [hidden], network: true });
      expect(code).not.toBe(0);
      expect(existsSync(join(folder, "a"))).toBe(false);
    }
  });

  it("shows a path that is listed through a link in a hidden folder", async () => {
    const base = folderWith({ "versions/1/bin/tool": "one" });
    symlinkSync(join(base, "versions/1"), join(base, "current"));
    const readable = [join(base, "current/bin"), join(base, "current")];
    expect((await confined(`cat ${base}/current/bin/tool`, "/", { hidden: [base], readable })).out).toBe(
      "one",
    );
  });

  it("reaches a port and a Unix socket only when given the network", async () => {
    const { port } = await listening(0, "127.0.0.1");
    const path = await listening(join(folderWith(), "s"));
    const script = `${connect({ port, host: "127.0.0.1" })}; ${connect({ path })}`;
    const readable = [join(process.execPath, "../..")];
    expect((await confined(script, "/", { readable })).out).toBe("cut off\ncut off\n");
    expect((await confined(script, "/", { network: true })).out).toBe("reachedreached");
  });

  it.skipIf(process.platform !== "linux")("has no capabilities and its own process ids", async () => {
    const { out } = await confined("grep CapEff /proc/self/status; readlink /proc/self/ns/pid", "/", {});
    expect(out).toMatch(/^CapEff:\s+0+\npid:/);
    expect(out).not.toContain(readlinkSync("/proc/self/ns/pid"));
  });
});

describe.skipIf(process.platform === "win32")("probing", () => {
  it("quotes a sandbox that is installed but cannot start, and says what it needs", async () => {
    const host = hostWith("linux", "bwrap", "echo 'bwrap: setting up uid map: denied' >&2; exit 1");
    expect((await probeSandbox(setUp(host).system)).unavailable).toMatch(/uid map: denied.*user namespaces/);
  });

  it("points Windows users to WSL", async () => {
    const { system } = setUp(testHost({ platform: "win32" }));
    expect((await probeSandbox(system)).unavailable).toContain("WSL");
  });

  it("gives Seatbelt its paths as parameters, outermost first", async () => {
    const seatbelt = await probeSandbox(setUp(hostWith("darwin", "sandbox-exec", "exit 0")).system);
    const base = folderWith({ 'a") (allow default/x': "" });
    const odd = join(base, 'a") (allow default');
    const launch = { command: "ls", args: ["-l"], cwd: odd, env: {} };
    const { args } = seatbelt.wrap(launch, { ...NOTHING, writable: [odd], hidden: [base], network: true });
    expect(args.slice(2)).toEqual(["-D", `P0=${base}`, "-D", `P1=${odd}`, "--", "ls", "-l"]);
    expect(args[1]).toMatch(/\(deny default\).*\(deny file-read-data .*"P0".*\(allow file-read-data .*"P1"/s);
    expect(args[1]).not.toContain("allow default");
    expect(seatbelt.wrap(launch, NOTHING).args[1]).not.toMatch(/allow network|SecurityServer/);
  });
});
