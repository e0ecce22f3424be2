import {
  type CallToolResult,
  type InputRequiredResult,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { toGravlockError } from "../core/errors.ts";
import { VERSION } from "../core/version.ts";
import { excerpt, nearest } from "../core/wording.ts";
import { errorText, withNotices } from "../present/reply.ts";
import { clientNameOf, clientRootsOf, NeedsRoots } from "./client-roots.ts";
import type { Engine } from "./engine.ts";
import { startProgress } from "./progress.ts";
import { expandPrompt, promptOf } from "./prompts.ts";
import { inputSchemaOf, type Tool, type ToolReply } from "./tool.ts";
import { TOOLS } from "./tools/index.ts";

const INSTRUCTIONS =
  "gravlock hands work to Gemini and checks what comes back. Name files with @path and it attaches them, so do not paste their contents. A call that returns `job: <id>` is still running: wait for it with the job tool, and do not ask again.";

/** An error from outside a run has no pages, and may quote an argument of any length. */
const MAX_ERROR_CHARS = 3000;

/** The protocol's side of the server. It holds no state, since the SDK may make more than one. */
export function createServer(engine: () => Promise<Engine>): Server {
  const capabilities = { tools: {}, prompts: {} };
  const server = new Server(
    { name: "gravlock", version: VERSION },
    { capabilities, instructions: INSTRUCTIONS },
  );
  const prompted = TOOLS.filter((tool) => tool.hasPrompt);

  server.setRequestHandler("tools/list", () => ({
    tools: TOOLS.map((tool) => {
      const { name, description, annotations } = tool;
      return { name, description, inputSchema: inputSchemaOf(tool), annotations };
    }),
  }));
  server.setRequestHandler("prompts/list", () => ({ prompts: prompted.map(promptOf) }));
  server.setRequestHandler("prompts/get", ({ params }) =>
    expandPrompt(named(prompted, params.name, "prompt"), params.arguments),
  );
  server.setRequestHandler("tools/call", ({ params }, context) => {
    const tool = named(TOOLS, params.name, "tool");
    return callTool(tool, params.arguments, { server, context, engine });
  });
  return server;
}

async function callTool(
  tool: Tool,
  args: Record<string, unknown> | undefined,
  { server, context, engine }: { server: Server; context: ServerContext; engine: () => Promise<Engine> },
): Promise<CallToolResult | InputRequiredResult> {
  const notices = unknownArguments(tool, args);
  let stopProgress = () => {};
  const open = async () => {
    const [running, offered] = await Promise.all([engine(), clientRootsOf(server, context)]);
    const view = running.viewFor(clientNameOf(server, context), offered);
    await running.recover(context.mcpReq.signal);
    notices.push(...running.takeNotices());
    return {
      ...view,
      tool: tool.name,
      signal: context.mcpReq.signal,
      notices,
      reportProgress(describe: () => string) {
        if (running.services.settings.progress) stopProgress = startProgress(context, describe);
      },
    };
  };
  try {
    return resultOf(await tool.run(args, open), notices);
  } catch (error) {
    if (error instanceof NeedsRoots) return error.result;
    const text = excerpt(errorText(tool.name, toGravlockError(error)), MAX_ERROR_CHARS);
    return resultOf({ text, isError: true }, notices);
  } finally {
    stopProgress();
  }
}

// gemini-mcp-tool drops them, so refusing would break callers; but a misspelt `files` must not pass unseen.
function unknownArguments(tool: Tool, args: Record<string, unknown> = {}): string[] {
  const known = Object.keys(tool.arguments.shape);
  const unknown = Object.keys(args).filter((name) => !known.includes(name) && args[name] !== null);
  return unknown.slice(0, 10).map((name) => {
    const meant = nearest(name, known);
    return `${tool.name} has no argument "${excerpt(name, 80)}", so it was ignored.${meant ? ` Did you mean "${meant}"?` : ""}`;
  });
}

function named(tools: readonly Tool[], name: string, kind: string): Tool {
  const tool = tools.find((one) => one.name === name);
  if (tool) return tool;
  const known = tools.map((one) => one.name).join(", ");
  throw new ProtocolError(
    ProtocolErrorCode.InvalidParams,
    `Unknown ${kind}: ${excerpt(name, 80)}. There are: ${known}.`,
  );
}

/** A task takes the notices into its own reply, and leaves none for this. */
function resultOf({ text, isError = false }: ToolReply, notices: readonly string[]): CallToolResult {
  return { content: [{ type: "text", text: withNotices(text, notices, isError) }], isError };
}
