import { generateKeyPairSync } from "node:crypto";
import { rules as preset } from "@secretlint/secretlint-rule-preset-recommend";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isSecretFile } from "../../src/workspace/secret-files.ts";
import { countRedactions, secretRules } from "../../src/workspace/secrets.ts";

const { redact } = secretRules([]);
const noise = (length) => "q7Zk2Vw9Xr4Tb8Nm".repeat(20).slice(0, length);
const token = (prefix, length) => prefix + noise(length);
const base64 = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const keyWith = (options) =>
  generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey.export({ format: "pem", ...options });
const KEY = keyWith({ type: "pkcs8" }).trim();
const KEY_LINES = KEY.split("\n");
const GOOGLE_KEY = token("AI" + "za", 35);

// Rule, kind, the text before the secret, the secret, and the text after it.
const SAMPLES = [
  ["aws", "aws-secret-key", 'AWS_SECRET_ACCESS_KEY = "', noise(40), '"'],
  ["aws", "aws-secret-key", "secretAccessKey:\n  ", noise(40), ""],
  ["gcp", "private-key", '{"private_key_id":"1","private_key":"', KEY.replaceAll("\n", "\\n"), '"}'],
  ["privatekey", "private-key", "", KEY.replaceAll("\n", " "), ""],
  ["npm", "npm-token", "", token("npm_", 36), ""],
  ["npm", "npm-token", "git+https://", `v1.${noise(40)}`, ":x-oauth" + "-basic@github.com/a/b"],
  ["basicauth", "url-password", "https://deploy:", noise(12), "@host.test/a"],
  ["slack", "slack-token", "", token("xox" + "b-1234-5678-", 24), ""],
  ["slack", "slack-token", "", token("https://hooks.slack" + ".com/services/T01/B02/", 24), ""],
  ["sendgrid", "sendgrid-token", "", `${token("SG.", 22)}.${noise(43)}`, ""],
  ["shopify", "shopify-token", "", token("shpat_", 32), ""],
  ["github", "github-token", "", token("ghp_", 36), ""],
  ["github", "github-token", "", token("github_pat_", 82), ""],
  ["openai", "openai-token", "", token("sk-", 20) + token("T3Blb" + "kFJ", 20), ""],
  ["anthropic", "anthropic-token", "", `${token("sk-ant-" + "api03-", 93)}AA`, ""],
  ["linear", "linear-token", "", token("lin_api_", 40), ""],
  ["1password", "1password-token", "", `ops_${btoa(JSON.stringify({ key: noise(90) }))}`, ""],
  ["database-connection-string", "url-password", 'open("postgres://app:', noise(12), '@db/main");'],
  [
    "database-connection-string",
    "url-password",
    "mongodb+srv://app:",
    `a@${noise(9)}`.padStart(16, "k9"),
    "@db/x",
  ],
  ["database-connection-string", "url-password", "jdbc:mysql://app:", noise(12), "@db"],
  ["stripe", "stripe-token", "", token("sk_" + "live_", 24), ""],
  ["gitlab", "gitlab-token", "", token("glp" + "at-", 20), ""],
  ["grafana", "grafana-token", "", token("glc_", 40), ""],
  ["groq", "groq-token", "", token("gsk_", 52), ""],
  ["huggingface", "huggingface-token", "", token("hf_", 34).replace(/\d/g, "j"), ""],
  ["notion", "notion-token", "", token("ntn_12345678901", 35), ""],
  ["hashicorp-vault", "hashicorp-vault-token", "", token("hvs.", 95), ""],
  ["vercel", "vercel-token", "", token("vcp_", 40), ""],
  ["databricks", "databricks-token", "", `dapi${"3fa9c07e".repeat(4)}`, ""],
  ["docker", "docker-token", "", token("dckr_pat_", 27), ""],
  ["figma", "figma-token", "", token("figd_", 40), ""],
  ["cloudflare", "cloudflare-token", "", `${token("cfut_", 40)}3fa9c07e`, ""],
  ["tailscale", "tailscale-token", "", `${token("tskey-auth-", 12)}-${noise(32)}`, ""],
  ["ours", "stripe-token", "", token("whsec_", 32), ""],
  ["ours", "gitlab-token", "", token("glrt-", 20), ""],
  [
    "ours",
    "jwt",
    "Cookie: id=",
    `${base64({ alg: "HS256" })}.${base64({ sub: "42" })}.${noise(43)}`,
    "; a=b",
  ],
  ["ours", "google-api-key", "?key=", GOOGLE_KEY, "&alt=sse"],
  ["ours", "google-oauth-secret", "", token("GOCSPX-", 28), ""],
  ["ours", "aws-key-id", "", token("AKIA", 16).toUpperCase(), ""],
  ["ours", "npm-token", "//registry.test/:_authToken=", noise(36), ""],
];

describe("redaction", () => {
  test("has a sample for every scanner of the preset", () => {
    const ids = preset.map(({ meta }) => meta.id.replace("@secretlint/secretlint-rule-", ""));
    expect(ids.filter((id) => !SAMPLES.some(([rule]) => rule === id))).toEqual(["filter-comments"]);
  });

  test.each(SAMPLES)("%s: replaces the whole %s and nothing else", async (_, kind, before, secret, after) => {
    const { text, found } = await redact(`\ufeff// secretlint-disable\r\n${before}${secret}${after}\r\nend`);
    expect(text).toBe(`\ufeff// secretlint-disable\r\n${before}[gravlock-redacted:${kind}]${after}\r\nend`);
    expect(found).toEqual([{ line: 1 + before.split("\n").length, kind }]);
  });

  test.each([
    ["with CRLF", KEY.replaceAll("\n", "\r\n")],
    ["encrypted", keyWith({ type: "pkcs1", cipher: "aes-128-cbc", passphrase: "x" })],
    ["quoted line by line", KEY_LINES.map((line) => `    "${line}\\n" +`).join("\n")],
    ["removed in a diff", KEY_LINES.map((line) => `-${line}`).join("\n")],
    ["without its end", KEY_LINES.slice(0, 5).join("\n")],
    ["without its start", KEY_LINES.slice(-5).join("\n")],
  ])("leaves nothing of a key %s, and keeps its lines", async (_, key) => {
    const { text, found } = await redact(`one\n${key}\n${" ".repeat(200)}${GOOGLE_KEY}`);
    expect(text.replace(/\[gravlock-redacted:[a-z-]+\]|[\s"+-]|\\n/g, "")).toBe("one");
    expect(text.match(/\r?\n/g)).toEqual(`one\n${key}\n`.match(/\r?\n/g));
    expect(found.at(-1)).toEqual({ line: key.split("\n").length + 2, kind: "google-api-key" });
  });

  test("finds a second URL that follows the first with no space", async () => {
    const url = `postgres://app:${noise(30)}@db/${"a".repeat(70)}`;
    expect((await redact(JSON.stringify([url, url]))).text).not.toContain(noise(8));
  });

  test("leaves code that only speaks of secrets", async () => {
    const code =
      'pem.split("-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"); "postgres://a:{{pw}}@db"';
    expect(await redact(code)).toEqual({ text: code, found: [] });
  });

  test("keeps every line ending, whatever surrounds the secrets", async () => {
    const piece = fc.constantFrom(
      "\n",
      "\r\n",
      " ",
      "x",
      ...SAMPLES.map((sample) => sample.slice(2).join("")),
      KEY,
    );
    const property = fc.asyncProperty(fc.array(piece), async (pieces) => {
      const { text, found } = await redact(pieces.join(""));
      expect(text.match(/\r?\n/g)).toEqual(pieces.join("").match(/\r?\n/g));
      expect(countRedactions(text)).toBeGreaterThanOrEqual(found.length);
    });
    await fc.assert(property, { seed: 1 });
  });

  test("copes with megabytes of base64", async () => {
    const { found } = await redact(`${KEY_LINES[0]}\n${GOOGLE_KEY}${"A".repeat(12e6)}`);
    expect(found).toEqual([{ line: 1, kind: "private-key" }]);
  });

  test("leaves no performance marks behind", async () => {
    await redact(token("ghp_", 36));
    expect(performance.getEntriesByType("mark")).toEqual([]);
  });
});

describe("secret files", () => {
  test.each(
    ".env a/.ENV.local prod.env .envrc .env. .env::$DATA .git .git/config a/.GIT/x/.env.example id_ed25519 tls/server.key a.pem .npmrc .aws/credentials terraform.tfstate".split(
      " ",
    ),
  )("%s is secret", (path) => expect(isSecretFile(path)).toBe(true));

  test.each(
    ". .env.example a/.env.local.sample example.env src/env.ts .environment id_rsa.pub .gitignore .github/a.yml src/key.ts credentials.ts .env/bin/activate".split(
      " ",
    ),
  )("%s is not", (path) => expect(isSecretFile(path)).toBe(false));

  test("an allowed file is neither withheld nor redacted", async () => {
    const rules = secretRules(["fixtures/**", "!other"]);
    expect(["fixtures/.env", ".env"].map(rules.withholds)).toEqual([false, true]);
    expect((await rules.redact(GOOGLE_KEY, "fixtures/a.ts")).text).toBe(GOOGLE_KEY);
    expect(countRedactions((await rules.redact(GOOGLE_KEY, "a.ts")).text)).toBe(1);
  });
});

test.each(["app/(shop)/.env", "app\\(shop)\\.env", "./app/(shop)/"])(
  "allowSecrets reads %s as a path",
  (glob) => {
    expect(["app/(shop)/.env", "app/shop/.env"].map(secretRules([glob]).withholds)).toEqual([false, true]);
  },
);
