import { z } from "zod";

/** What gravlock is called in a client's config. */
export const SERVER_NAME = "gravlock";

export type Variables = Record<string, string>;

/** How a client starts gravlock. */
export interface Entry {
  type: "stdio";
  command: string;
  args: string[];
  env: Variables;
}

// VS Code takes numbers, and null for a variable to unset.
const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const variables = z
  .record(z.string(), scalar.nullable())
  .transform((all) =>
    Object.entries(all).flatMap(([name, value]) => (value === null ? [] : [[name, value] as const])),
  )
  .transform((pairs): Variables => Object.fromEntries(pairs));

/** Any server in a client's config. A remote one has no command. */
export const serverSchema = z.object({
  command: z.string().default(""),
  args: z
    .array(scalar)
    .nullish()
    .transform((args) => args ?? []),
  env: variables.nullish().transform((env) => env ?? {}),
});

export interface Server extends z.infer<typeof serverSchema> {
  name: string;
  /** The one folder that it is set up for, where the client keeps such servers in the user's config. */
  project?: string;
}

/** One client's list of servers. */
export interface ServerList {
  servers: readonly Server[];
  /** Adds or updates gravlock's entry, and then removes `replaced`. Gives notices. */
  write(entry: Entry, replaced: readonly Server[]): Promise<string[]>;
}

/** People register it under any name, and start it through npx, `cmd /c`, a shell, its bin or its script. */
export function isGeminiMcpTool({ command, args }: Server): boolean {
  const runsPackage = /(^|[\s=])gemini-mcp-tool(@|\s|$)|[/\\]gemini-mcp-tool[/\\]dist[/\\]/;
  const runsBin = /(^|[/\\])gemini-mcp(\.cmd|\.exe)?$/i;
  // Through a package runner, a bare `gemini-mcp` is somebody else's package.
  const program = /(^|[/\\])cmd(\.exe)?$/i.test(command) ? args[1] : command;
  return runsBin.test(program ?? "") || [command, ...args].some((word) => runsPackage.test(word));
}

export function isGravlock({ name, project }: Server): boolean {
  return name === SERVER_NAME && project === undefined;
}
