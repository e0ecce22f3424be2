import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadSettings } from "../../src/core/settings.ts";
import { judge } from "../../src/policy/index.ts";
import { loadPolicy } from "../../src/runs/load-policy.ts";
import { inOrder } from "../stand-ins/model.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { errorOf, testHost, writeFiles } from "../support/machine.ts";
import { hostWith } from "../support/product.ts";

const GIT = { ".git/config": "url = https://me:hunter2@example.com/app" };
const rule = (match, decision, on = "write") => ({ policy: { paths: [{ match, decision, on }] } });
const own = (...parts) => JSON.stringify(rule(...parts));
const write = (TargetFile, CodeContent) => ({
  call: { name: "local_write_to_file", args: { TargetFile, CodeContent, Overwrite: true } },
});

function policyAt(folder, host) {
  return loadPolicy({ settings: loadSettings(host), host }, { workspace: join(host.cwd, folder) });
}
function decisionOn(folder, path, host) {
  const { verdict, rule } = judge(policyAt(folder, host), { kind: "edit", path });
  return `${verdict} by ${rule}`;
}

describe("a subfolder as the workspace loosens nothing", () => {
  test.each([
    [".git", "description", "deny by built-in: git"],
    [".claude", "settings.json", "deny by built-in: agents"],
    [".aws", "credentials", "deny by built-in: secrets"],
    [".github", "workflows/ci.yml", "review by default: paths[0]"],
    ["db", "migrations/1.sql", "review by config.json: paths[0]"],
    ["app", "db/migrations/1.sql", "review by config.json: paths[0]"],
    ["src", "cart.js", "deny by ../.gravlock.json: paths[0]"],
    ["src", "other.js", "allow by default"],
  ])("in %s, %s gets %s", (folder, path, expected) => {
    const files = { ...GIT, ".gravlock.json": own("src/cart.js", "deny") };
    const host = testHost({ files, config: rule("db/migrations", "review") });
    expect(decisionOn(folder, path, host)).toBe(expected);
  });

  test("an allow and allowSecrets start at the project", () => {
    const host = testHost({ files: GIT, config: { ...rule("/yarn.lock", "allow"), allowSecrets: [".env"] } });
    const decisions = (folder) => ["yarn.lock", ".env"].map((path) => decisionOn(folder, path, host));
    expect(decisions(".")).toEqual(["allow by config.json: paths[0]", "allow by default"]);
    expect(decisions("deploy")).toEqual(["review by default: generated", "deny by built-in: secrets"]);
  });

  test("a broken policy above it stops the run", async () => {
    const host = testHost({ files: { ".gravlock.json": "{" } });
    expect((await errorOf(() => policyAt("src", host))).code).toBe("invalid_policy");
  });

  test("gravlock's own folder stays protected", () => {
    const host = testHost();
    expect(decisionOn("../home/gravlock/journals", "a", host)).toBe("deny by built-in: gravlock");
  });

  test("what the project keeps from a model stays out of a prompt", async () => {
    const host = testHost({
      files: {
        ".gravlockignore": "src/hidden.txt",
        ".gravlock.json": own("src/denied.txt", "deny", "read"),
        "src/.docker/config.json": "SECRET",
        "src/hidden.txt": "SECRET",
        "src/denied.txt": "SECRET",
        "src/plain.txt": "PLAIN",
      },
    });
    const sent = async (folder) =>
      (await gravlock(host, ["ask", "--dry-run", "@."], { cwd: join(host.cwd, folder) })).stdout;
    expect((await sent("src")).match(/SECRET|PLAIN/g)).toEqual(["PLAIN"]);
    expect(await sent("src/.docker")).not.toContain("SECRET");
  });

  test("over MCP the root counts as a project, with or without git", async () => {
    const { host } = await hostWith("api", inOrder(write("settings.json", "{}"), "Done."), {
      files: { ".claude/settings.json": "" },
    });
    const reply = await (await connect(host)).call("delegate", { task: "Edit", workspace: ".claude" });
    expect(reply.text).toContain("delivery: refused");
  });

  test("over MCP a folder of secrets is no workspace", async () => {
    const { host, requests } = await hostWith("api", () => "Read.", { files: GIT });
    const reply = await (await connect(host)).call("ask-gemini", { prompt: "@config", workspace: ".git" });
    expect([reply.text, requests]).toEqual([expect.stringContaining("code: protected_path"), []]);
  });

  test("rewriting a test from inside its folder earns no more than unverified", async () => {
    const { host } = await hostWith("api", inOrder(write("cart.js", ""), "Done."), {
      files: { ...GIT, "test/cart.js": "process.exit(1);\n" },
    });
    const args = ["delegate", "Fix", "--verify", "node cart.js", "--json", "--workspace", "test"];
    expect((await gravlock(host, args)).json).toMatchObject({
      delivery: "unverified",
      reason: expect.stringContaining("only because the change edits cart.js"),
    });
  });

  test.each([GIT, { ".gravlock.json": "{}" }])(
    "nor does it when that folder is an MCP root, case %#",
    async (marker) => {
      const { host } = await hostWith("api", inOrder(write("cart.js", ""), "Done."), {
        files: { ...marker, "test/cart.js": "process.exit(1);\n" },
      });
      const server = await connect(host, { roots: [join(host.cwd, "test")] });
      const reply = await server.call("delegate", { task: "Fix", verify: "node cart.js" });
      expect(reply.text).toContain("only because the change edits cart.js");
    },
  );
});

describe("a folder above as the workspace loosens nothing", () => {
  test.each([
    ["app/src/cart.js", "deny by app/.gravlock.json: paths[0]"],
    ["clone/db/migrations/1.sql", "review by config.json: paths[0]"],
    ["clone/dist/a.js", "review by default: generated"],
    ["plain/db/migrations/1.sql", "allow by default"],
    ["plain/dist/a.js", "allow by default"],
    ["src/cart.js", "allow by default"],
    ["broken/a.js", "deny by broken/.gravlock.json: paths[0]"],
  ])("%s gets %s", (path, expected) => {
    const files = {
      "app/.gravlock.json": own("src/cart.js", "deny"),
      "broken/.gravlock.json": "{",
      "clone/.git/HEAD": "",
    };
    expect(decisionOn(".", path, testHost({ files, config: rule("db/migrations", "review") }))).toBe(
      expected,
    );
  });

  test("an MCP root inside it is a project", () => {
    const host = testHost({ config: rule("db/migrations", "deny") });
    const site = { workspace: host.cwd, roots: [host.cwd, join(host.cwd, "app")] };
    const policy = loadPolicy({ settings: loadSettings(host), host }, site);
    expect(judge(policy, { kind: "edit", path: "app/db/migrations/1.sql" }).verdict).toBe("deny");
  });

  test.each([
    ["cd app && node check.js", "unverified"],
    ["node ./app/check.js", "unverified"],
    ["node app/precheck.js", "verified"],
  ])("rewriting app/check.js under `%s` is %s", async (verify, delivery) => {
    const { host } = await hostWith("api", inOrder(write("app/check.js", ""), "Done."), {
      files: { "app/check.js": "process.exit(1);\n", "app/precheck.js": 'require("./check.js");\n' },
    });
    const { json } = await gravlock(host, ["delegate", "Fix", "--verify", verify, "--json"]);
    expect(json.delivery).toBe(delivery);
  });

  test("a rule on reading holds for attached files", async () => {
    const files = {
      "app/.gravlock.json": own("a.txt", "deny", "read"),
      "app/a.txt": "SECRET",
      "a.txt": "PLAIN",
    };
    const { stdout } = await gravlock(testHost({ files }), ["ask", "--dry-run", "@."]);
    expect(stdout.match(/SECRET|PLAIN/g)).toEqual(["PLAIN"]);
  });
});

test("a git worktree is a project of its own, wherever an assistant keeps it", () => {
  const link = { ".claude/worktrees/fix/.git": "gitdir: /app/.git/worktrees/fix\n" };
  expect(decisionOn(".claude/worktrees/fix", "a.js", testHost({ files: { ...GIT, ...link } }))).toBe(
    "allow by default",
  );
});

test("a repository of dotfiles does not make the home folder a project", () => {
  const host = testHost({ config: rule("scratch", "deny") });
  writeFiles(host.home, GIT);
  expect(decisionOn("../home/scratch/app", "a.js", host)).toBe("allow by default");
});
