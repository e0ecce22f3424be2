import { chmodSync, cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Metafile } from "esbuild";
import { withLazyNames, withoutAjv, withoutZodLocales } from "./bundle-trims.ts";

export const PROJECT = fileURLToPath(new URL("..", import.meta.url));
export const TSC = join(PROJECT, "node_modules/typescript/bin/tsc");

// The CommonJS packages in the bundle load Node's own modules with `require`, which ESM lacks.
const REQUIRE =
  'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);';

// @exodus/bytes reads these 150 kB only for a Chinese, Japanese or Korean encoding. Bundled, every command would.
const TABLES = "multi-byte.encodings.json";

/** Bundles the bin and the library into dist/, split so that each path loads only the code that it runs. */
export async function bundle(): Promise<Metafile> {
  rmSync(`${PROJECT}dist`, { recursive: true, force: true });
  const { metafile } = await build({
    absWorkingDir: PROJECT,
    entryPoints: { gravlock: "src/cli/main.ts", index: "src/index.ts" },
    outdir: "dist",
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    // jsonc-parser's CommonJS build hides its own imports from a bundler.
    alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
    // The packages hold native programs.
    external: ["@vscode/ripgrep", "libsql", "pg-native", `*/${TABLES}`],
    plugins: [withLazyNames, withoutAjv, withoutZodLocales],
    banner: { js: REQUIRE },
    legalComments: "none",
    metafile: true,
  });
  // They run inside the user's test runners, so they go as they are.
  cpSync(`${PROJECT}src/checks/runners/hooks`, `${PROJECT}dist/chunks/hooks`, { recursive: true });
  cpSync(`${PROJECT}node_modules/@exodus/bytes/fallback/${TABLES}`, `${PROJECT}dist/chunks/${TABLES}`);
  chmodSync(`${PROJECT}dist/gravlock.js`, 0o755);
  return metafile;
}
