import { GravlockError, normalizeToolCall } from "gravlock";

const step = normalizeToolCall({
  name: "replace_file_content",
  args: { TargetFile: "a.ts", StartLine: 3, EndLine: 5, TargetContent: "old", ReplacementContent: "new" },
});
console.log(step.kind, step.action.kind, step.action.expected); // file replace old

try {
  normalizeToolCall({ name: "write_file", args: { path: "a.ts", content: "" } });
} catch (error) {
  if (!(error instanceof GravlockError)) throw error;
  console.log(error.code, error.raw.name); // unknown_tool write_file
}
