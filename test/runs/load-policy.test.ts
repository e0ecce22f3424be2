import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSettings } from "../../src/core/settings.ts";
import { judge } from "../../src/policy/index.ts";
import { loadPolicy } from "../../src/runs/load-policy.ts";
import { errorOf, testHost } from "../support/machine.ts";

function load({ extra, ...machine } = {}) {
  const host = testHost(machine);
  return loadPolicy({ settings: loadSettings(host), host }, { workspace: host.cwd }, extra);
}
const ruleFor = (policy, path) => judge(policy, { kind: "edit", path }).rule;
const denying = (match) => ({ paths: [{ match, decision: "deny" }] });

test("the defaults need no file", () => {
  expect(["src/a.ts", ".git/config"].map((path) => ruleFor(load(), path))).toEqual([
    "default",
    "built-in: git",
  ]);
});

test("rules come from the user, the workspace and the caller", () => {
  const saved = Buffer.from(`\ufeff// ours\r\n${JSON.stringify({ policy: denying("b") })}\r\n`, "utf16le");
  const policy = load({
    config: { wait: 1, policy: denying("a") },
    files: { ".gravlock.json": saved },
    extra: denying("c"),
  });
  expect(["a", "b", "c"].map((path) => ruleFor(policy, path))).toEqual([
    "config.json: paths[0]",
    ".gravlock.json: paths[0]",
    "policy option: paths[0]",
  ]);
});

test.each([
  ['"commands": [{ "prefix": "curl", "decision": "allow" }]', "can only tighten"],
  ['"web": "allow"', "can only tighten"],
  ['"path": []', 'Unrecognized key: "path"'],
  ['"paths": [{ "match": "!a", "decision": "deny" }]', "cannot be negated"],
  ['"paths": [{ "match": "../a", "decision": "deny" }]', "relative to the workspace"],
  ['"generated": ["*a*a*a*a*b"]', "at most 3 stars"],
  ['"generated": ["{a/b,c}"]', "within one name"],
  ['"commands": [{ "prefix": "rm *", "decision": "deny" }]', "plain words"],
  ['"web" "deny"', "not valid JSON"],
])("a workspace's %s stops the run and names the line", async (entry, words) => {
  const error = await errorOf(() => load({ files: { ".gravlock.json": `{\n"policy": {\n${entry}\n}}` } }));
  expect(error.code).toBe("invalid_policy");
  expect(error.reason).toContain(".gravlock.json line 3");
  expect(error.reason).toContain(words);
});

test("a workspace cannot carry other settings", async () => {
  const error = await errorOf(() => load({ files: { ".gravlock.json": '{ "allowSecrets": ["**"] }' } }));
  expect(error.reason).toContain('line 1: this file holds one key, "policy"');
});

test("the user's policy and the caller's are checked too", async () => {
  expect((await errorOf(() => load({ config: { policy: { web: "no" } } }))).reason).toContain(
    "config.json line 1: policy.web",
  );
  expect((await errorOf(() => load({ extra: { limits: { files: { deny: -1 } } } }))).reason).toContain(
    "policy.limits.files.deny",
  );
});

test("gravlock's own folder is protected when it lies in the workspace", () => {
  const host = testHost();
  const settings = loadSettings({ ...host, env: { GRAVLOCK_HOME: join(host.cwd, "var", "Home") } });
  const policy = loadPolicy({ settings, host }, { workspace: host.cwd });
  const rules = ["var/Home/ledger.db", "var/Homely"].map(
    (path) => judge(policy, { kind: "read", path }).rule,
  );
  expect(rules).toEqual(["built-in: gravlock", "default"]);
});
