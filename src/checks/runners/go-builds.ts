import { posix } from "node:path";
import { MIB } from "../../core/limits.ts";
import { confine } from "../../workspace/confine.ts";
import { readStart } from "../../workspace/read-file.ts";
import type { TestResults } from "../check-run.ts";
import { filesUnder } from "./files.ts";

const MAX_LINE_CHARS = 4000;
const MAX_MESSAGE_CHARS = 4000;
const MAX_PACKAGES = 10_000;
// With -json, the same lines stand inside strings.
const UNBUILT = /(?:^|"Output":")FAIL(?:\t|\\t)(\S+) \[(?:build|setup) failed\]/;
const UNTESTED = /(?:^|"Output":")\? {3}(?:\t|\\t)\S+\t?\[no test files\]/;

/** hooks/go.cjs never hears of a package that has no test binary. Only what `go test` prints tells of those. */
export function watchGoBuilds(root: string) {
  const rest = { stdout: "", stderr: "" };
  const unbuilt = new Set<string>();
  let hasRun = false;
  let errors = "";
  const hearLine = (line: string) => {
    const name = UNBUILT.exec(line)?.[1];
    if (name && unbuilt.size < MAX_PACKAGES) unbuilt.add(name);
    hasRun ||= UNTESTED.test(line);
    if (errors.length < MAX_MESSAGE_CHARS && /^\S+\.go:\d+:\d+: /.test(line)) errors += `${line}\n`;
  };
  return {
    hear(chunk: Buffer, stream: "stdout" | "stderr"): void {
      const lines = (rest[stream] + chunk.toString()).split("\n");
      rest[stream] = lines.pop()?.slice(0, MAX_LINE_CHARS) ?? "";
      for (const line of lines) hearLine(line.slice(0, MAX_LINE_CHARS));
    },
    addTo(results: TestResults): TestResults {
      const modules = hasRun || unbuilt.size > 0 ? modulesIn(root) : [];
      if (modules.length === 0) return results;
      const tested = new Set(results.tests.map(({ file }) => file));
      const crashes = [...unbuilt].flatMap((name) => {
        const module = modules.find((each) => `${name}/`.startsWith(`${each.name}/`));
        // A pattern, such as ./..., that could not be resolved.
        if (!module) return tested.size === 0 ? [{ message: errors }] : [];
        return [{ file: posix.join(module.folder, name.slice(module.name.length + 1)), message: errors }];
      });
      return {
        ...results,
        runners: [...results.runners, "go test"],
        crashes: [...results.crashes, ...crashes],
      };
    },
  };
}

/** The longest name first, since one module may lie inside another. */
function modulesIn(root: string): { name: string; folder: string }[] {
  return filesUnder(root, (folder) => !/(^|\/)(vendor|testdata|[._][^/]*)$/.test(folder))
    .filter((file) => posix.basename(file) === "go.mod")
    .flatMap((file) => {
      const name = /^module\s+"?([^\s"]+)/m.exec(readStart(confine(root, file), MIB).toString())?.[1];
      return name ? [{ name, folder: posix.dirname(file) }] : [];
    })
    .sort((a, b) => b.name.length - a.name.length);
}
