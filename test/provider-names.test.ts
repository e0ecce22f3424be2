import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BACKEND_NAMES } from "../src/core/runtime.ts";

const SOURCE = join(import.meta.dirname, "../src");
const MAY_NAME_BACKENDS = ["backends", "dialects", "formats", "core"];
// It knows no backend, and "agent" is its word for whose command it runs.
const BELOW_BACKENDS = "executor";
const NEUTRAL_FOLDERS = readdirSync(SOURCE).filter(
  (name) => !name.includes(".") && name !== BELOW_BACKENDS && !MAY_NAME_BACKENDS.includes(name),
);

const NAMED = new RegExp(`["'](${BACKEND_NAMES.join("|")})["':]`);

test.each(NEUTRAL_FOLDERS)("%s/ goes by a backend's traits and capabilities, never by its name", (folder) => {
  const files = readdirSync(join(SOURCE, folder), { recursive: true, encoding: "utf8" }).filter((file) =>
    file.endsWith(".ts"),
  );
  const named = files.flatMap((file) =>
    readFileSync(join(SOURCE, folder, file), "utf8")
      .split("\n")
      .flatMap((line, at) => (NAMED.test(line) ? `${file}:${at + 1}: ${line.trim()}` : [])),
  );
  expect(files).not.toEqual([]);
  expect(named).toEqual([]);
});
