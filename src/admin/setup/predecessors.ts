import { join } from "node:path";
import { toGravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import { isInside, realPathOf } from "../../workspace/confine.ts";
import type { Client } from "./clients.ts";
import { isGeminiMcpTool, isGravlock, type Server } from "./entry.ts";
import { readServers } from "./json-list.ts";

/** The gemini-mcp-tool entries that setup can replace from here, and a notice of each one that it cannot. */
export function predecessorsOf(
  client: Client,
  servers: readonly Server[],
  host: Host,
): { replaceable: Server[]; notices: string[] } {
  const found = servers.filter((server) => isGeminiMcpTool(server) && !isGravlock(server));
  const appliesHere = ({ project }: Server) =>
    !project || isInside(realPathOf(project), realPathOf(host.cwd));
  const elsewhere = found
    .filter((server) => !appliesHere(server))
    .map(
      ({ name, project }) => `"${name}" runs gemini-mcp-tool in ${project}. Run setup there to replace it.`,
    );
  return { replaceable: found.filter(appliesHere), notices: [...elsewhere, ...inProjectFile(client, host)] };
}

function inProjectFile({ projectFile, serversKey, configFile }: Client, host: Host): string[] {
  const file = projectFile && join(host.cwd, projectFile);
  if (!file || file === configFile(host)) return [];
  try {
    return readServers(file, serversKey)
      .filter(isGeminiMcpTool)
      .map(
        ({ name }) =>
          `"${name}" in ${file} runs gemini-mcp-tool. That file is the project's: remove it there.`,
      );
  } catch (error) {
    return [toGravlockError(error).reason];
  }
}
