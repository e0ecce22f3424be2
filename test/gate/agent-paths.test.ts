import { expect, test } from "vitest";
import { AgentPaths } from "../../src/gate/agent-paths.ts";

const paths = new AgentPaths(["/workspace", "C:\\Users\\me\\My App\\"]);

test.each([
  ["/workspace", "."],
  ["/workspace/src/a.ts", "./src/a.ts"],
  ["/workspace/../etc", "./../etc"],
  ["/workspace2/a.ts", "/workspace2/a.ts"],
  ["c:/users/me/my app/Src/a.ts", "./Src/a.ts"],
  ["C:\\Users\\me\\My App\\src\\a.ts", "./src/a.ts"],
  ["C:\\Users\\me\\a.ts", "C:\\Users\\me\\a.ts"],
  ["src\\a.ts", "src/a.ts"],
  ["workspace/a.ts", "workspace/a.ts"],
])("%s is %s", (path, relative) => {
  expect(paths.relative(path)).toBe(relative);
});

test("a folder with a space or a quote in its name stays one word of a command", () => {
  expect(paths.inCommand('ls /workspace/*.ts "/workspace/a b"', "/tmp/it's here")).toBe(
    `ls '/tmp/it'\\''s here'/*.ts '/tmp/it'\\''s here'"/a b"`,
  );
});
