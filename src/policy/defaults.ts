import { MIB } from "../core/limits.ts";
import type { PolicyData } from "./data.ts";

/** What holds when nobody has written a policy. The user's own rules can lift any of it. */
export const DEFAULTS: PolicyData = {
  paths: [
    {
      match: [
        "**/.github/{workflows,actions}",
        "{.gitlab-ci.yml,.circleci,.buildkite,.travis.yml,azure-pipelines.yml,Jenkinsfile,CODEOWNERS}",
        "{.husky,.githooks,.pre-commit-config.yaml,lefthook.yml,.gitmodules,.devcontainer}",
        "**/.vscode/{tasks,settings}.json",
      ],
      decision: "review",
      reason: "it steers CI, git or an editor, which run outside the sandbox",
    },
  ],
  generated: [
    "{node_modules,__generated__}",
    "/dist",
    "*.{min.js,min.css,pb.go,pb.cc,pb.h,g.dart,g.cs}",
    "{*_pb2.py,*.generated.*}",
    "{package-lock.json,npm-shrinkwrap.json,pnpm-lock.yaml,go.sum}",
    "{yarn,bun,Cargo,poetry,uv,Pipfile,Gemfile,composer}.lock",
  ],
  limits: {
    lines: { review: 10_000, deny: 100_000 },
    bytes: { review: MIB, deny: 10 * MIB },
    files: { review: 500, deny: 5_000 },
  },
  commands: [
    {
      prefix: ["sudo", "su", "doas", "pkexec"],
      decision: "deny",
      reason: "it asks for another user's rights",
    },
    {
      prefix: [
        "git push",
        "npm publish",
        "pnpm publish",
        "yarn publish",
        "cargo publish",
        "twine upload",
        "gem push",
        "docker push",
      ],
      decision: "review",
      reason: "it publishes work, which cannot be undone",
    },
  ],
};
