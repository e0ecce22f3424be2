import { syncBuiltinESMExports } from "node:module";
import os from "node:os";
import { pathToFileURL } from "node:url";
import { expect, test, vi } from "vitest";
import { runCalls, write } from "../support/changes.ts";
import { contentsOf, folderWith, testHost, writeFiles } from "../support/machine.ts";
import { hasPostgres, postgresUrl } from "../support/postgres.ts";
import { connect, gravlock } from "../support/product.ts";
import { sandbox } from "../support/sandbox.ts";

const RENAME = `
  import { syncBuiltinESMExports } from "node:module";
  import os from "node:os";
  os.hostname = () => "elsewhere";
  syncBuiltinESMExports();
`;

test.skipIf(!hasPostgres || !sandbox)(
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
    const renamed = vi.spyOn(os, "hostname").mockReturnValue("elsewhere");
    syncBuiltinESMExports();
    const here = { ...host, env: { ...env, NODE_OPTIONS: "" } };
    const { run } = await runCalls(here, [write("a.txt", "new\n")], { verify: "test -f a.txt" }).finally(
      () => {
        renamed.mockRestore();
        syncBuiltinESMExports();
      },
    );

    expect((await gravlock(host, ["runs", run])).stdout).toContain("kept only on elsewhere");
    expect((await gravlock(host, ["apply", run])).stderr).toMatch(/on the machine elsewhere.*--workspace/);
    expect((await (await connect(host)).call("apply", { id: run })).text).toContain("not_found");
    expect(contentsOf(host.cwd)).toEqual({});
    writeFiles(host.cwd, { mine: "" });
    await gravlock(host, ["apply", run, "--workspace", "."]);
    const [recheck] = (await gravlock(host, ["runs", "--json"])).json.runs;
    const { checks } = (await gravlock(host, ["runs", recheck.run, "--json"])).json;
    expect(checks).toMatchObject([{ command: "test -f a.txt", chosenBy: "caller", passed: true }]);
    expect((await gravlock(other, ["undo", run])).stderr).toContain("name the folder with --workspace");
    expect(contentsOf(host.cwd)).toEqual({ "a.txt": "new\n", mine: "" });
    await gravlock(host, ["undo", run]);
    expect(contentsOf(host.cwd)).toEqual({ mine: "" });
  },
);
