import { execFileSync } from "node:child_process";
import { gravlock } from "../../support/in-process.ts";
import { writeFiles } from "../../support/machine.ts";
import { hostWith } from "../../support/product.ts";

export const finding = (fields = {}) => ({
  severity: "high",
  file: "a.ts",
  startLine: 1,
  endLine: 1,
  quote: "const a = 2;",
  problem: "It is wrong.",
  suggestion: "Put it right.",
  ...fields,
});

export const reply = (...findings) => JSON.stringify({ findings });

/** A real repository with `committed` as its one commit and `changed` written over that, beside a scripted model. */
export async function repository({
  committed = {},
  changed = {},
  model = (_) => reply(),
  backend = "api",
  ...options
} = {}) {
  const { host, requests } = await hostWith(backend, model, { files: committed, ...options });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
      cwd: host.cwd,
      env: host.env,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  const write = (files) => writeFiles(host.cwd, files);
  const commit = () => {
    git("add", "-A");
    git("commit", "-m", "Work");
  };
  git("init", "-b", "main");
  if (Object.keys(committed).length > 0) commit();
  write(changed);
  const sent = () => requests.map(({ text }) => text).join("\n");
  return {
    host,
    requests,
    git,
    write,
    commit,
    sent,
    review: (...args) => gravlock(host, ["review", ...args]),
  };
}

export const ONE_EDIT = { committed: { "a.ts": "const a = 1;\n" }, changed: { "a.ts": "const a = 2;\n" } };
