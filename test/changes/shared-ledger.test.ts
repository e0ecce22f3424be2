import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { runCalls, write } from "../support/changes.ts";
import { contentsOf, folderWith, testHost } from "../support/machine.ts";
import { hasPostgres, postgresUrl } from "../support/postgres.ts";
import { connect, gravlock } from "../support/product.ts";

const RENAME = `
  import { syncBuiltinESMExports } from "node:module";
  import os from "node:os";
  os.hostname = () => "elsewhere";
  syncBuiltinESMExports();
`;

test.skipIf(!hasPostgres)(
  "another machine's change is not for this one's folder of that name, unless told",
  async () => {
    const host = testHost({ env: { GRAVLOCK_LEDGER_URL: await postgresUrl() } });
    const folder = folderWith({ "rename.mjs": RENAME });
    const env = {
      ...host.env,
      GRAVLOCK_HOME: folder,
      NODE_OPTIONS: `--import=${pathToFileURL(folder)}/rename.mjs`,
    };
    const other = { ...host, env };
    const { run } = await runCalls(other, [write("a.txt", "new\n")]);

    expect((await gravlock(host, ["runs", run])).stdout).toContain("kept only on elsewhere");
    expect((await gravlock(host, ["apply", run])).stderr).toMatch(/on the machine elsewhere.*--workspace/);
    expect((await (await connect(host)).call("apply", { id: run })).text).toContain("not_found");
    expect(contentsOf(host.cwd)).toEqual({});
    await gravlock(host, ["apply", run, "--workspace", "."]);
    expect((await gravlock(other, ["undo", run])).stderr).toContain("name the folder with --workspace");
    expect(contentsOf(host.cwd)).toEqual({ "a.txt": "new\n" });
    await gravlock(host, ["undo", run]);
    expect(contentsOf(host.cwd)).toEqual({});
  },
);
