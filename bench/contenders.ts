import { execFileSync } from "node:child_process";
import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { PROJECT } from "../scripts/bundle.ts";

const PEERS = ["gemini-mcp-tool@1.1.8", "repomix@1.19"];

export const GRAVLOCK = join(PROJECT, "dist/gravlock.js");
export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "gravlock-bench");

/** The script behind a peer's bin. The peers are installed on first use, in the user's cache folder. */
export function peer(bin: "gemini-mcp" | "repomix"): string {
  const folder = join(CACHE, PEERS.join("+"));
  const done = join(folder, "installed");
  if (!existsSync(done)) {
    const flags = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
    execFileSync("npm", ["install", ...flags, ...PEERS], { stdio: ["ignore", process.stderr, "inherit"] });
    writeFileSync(done, "");
  }
  return realpathSync(join(folder, "node_modules/.bin", bin));
}
