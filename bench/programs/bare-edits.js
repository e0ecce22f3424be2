// The least that it takes to make a log's edits durably: no checks, and no record.
import { readFileSync, renameSync, writeFileSync } from "node:fs";

for (const line of readFileSync(process.argv[2], "utf8").split("\n")) {
  const { TargetFile: file, TargetContent, ReplacementContent } = JSON.parse(line).args;
  const edited = readFileSync(file, "utf8").replace(TargetContent, ReplacementContent);
  writeFileSync(`${file}.tmp`, Buffer.from(edited), { flush: true });
  renameSync(`${file}.tmp`, file);
}
