import { GRAVLOCK, peer } from "../contenders.ts";
import { Machine } from "../machine.ts";
import { type Finding, thousands } from "../row.ts";
import { startServer } from "../server.ts";

const MAX_BYTES = 8000;
const TOOLS = 12;

export async function toolList(): Promise<Finding[]> {
  const [ours, theirs] = [await listOf(GRAVLOCK), await listOf(peer("gemini-mcp"))];
  return [
    {
      measure: "Size of `tools/list`",
      ours: `${thousands(ours.bytes)} bytes, ${ours.tools} tools`,
      theirs: `gemini-mcp-tool: ${thousands(theirs.bytes)} bytes, ${theirs.tools} tools`,
      ratio: `${(ours.bytes / theirs.bytes).toFixed(2)}×`,
      target: `at most ${thousands(MAX_BYTES)} bytes`,
      holds: ours.bytes <= MAX_BYTES && ours.tools === TOOLS,
    },
  ];
}

async function listOf(script: string) {
  using machine = new Machine();
  await using server = await startServer(machine, script);
  const list = await server.client.listTools();
  return { tools: list.tools.length, bytes: Buffer.byteLength(JSON.stringify(list)) };
}
