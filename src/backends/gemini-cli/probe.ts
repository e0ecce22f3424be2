import { type Cli, launchOf } from "./launch.ts";

/** What the CLI prints for arguments that call no model, or `undefined` if it fails. */
export async function probe(
  cli: Cli,
  args: readonly string[],
  signal?: AbortSignal,
): Promise<string | undefined> {
  const scratch = cli.system.scratch("gemini");
  try {
    const launch = launchOf(cli, args, scratch.path);
    const { code, stdout } = await cli.system.run(launch, { signal, timeoutMs: cli.limits.startMs });
    return code === 0 ? stdout.text : undefined;
  } finally {
    await scratch.remove();
  }
}
