import { type Command, InvalidArgumentError, Option } from "commander";
import { onAbort } from "../../core/abort.ts";
import { presentMetrics } from "../../present/metrics.ts";
import { presentPrometheus } from "../../present/metrics-prometheus.ts";
import { metricsSince } from "../../tasks/metrics.ts";
import { recoverIfNeeded } from "../../tasks/recover.ts";
import { jsonOption } from "../options.ts";
import { pastTime } from "../past-time.ts";
import type { Shell } from "../shell.ts";

const DEFAULT_SINCE = "7d";
const MAX_PORT = 65_535;

export function register(program: Command, shell: Shell): void {
  const timeOf = (typed: string) => pastTime(typed, shell.host.now());
  program
    .command("metrics")
    .description("Show what each runtime claimed and what it delivered")
    .addOption(
      new Option("--since <when>", "An age or a date, such as 12h or 2026-09-01")
        .argParser(timeOf)
        .default(timeOf(DEFAULT_SINCE), DEFAULT_SINCE),
    )
    .addOption(jsonOption())
    .addOption(new Option("--prometheus", "Print Prometheus's text format").conflicts("json"))
    .action(async ({ since, prometheus }: { since: number; prometheus?: true }) => {
      const metrics = await metricsSince(await shell.services.ledger(), since);
      if (prometheus) shell.result(metrics, presentPrometheus(metrics));
      else if (shell.json || metrics.runtimes.length > 0) shell.result(metrics, presentMetrics(metrics));
      else shell.say("No run started in that time. To look further back: gravlock metrics --since 90d");
    });

  program
    .command("dashboard")
    .description("Serve the figures, the runs, the queue and rollback as a local page")
    .option("--port <n>", "The port on 127.0.0.1 (default: any free one)", portOf)
    .addOption(jsonOption())
    .action(({ port = 0 }: { port?: number }) => serve(shell, port));
}

async function serve(shell: Shell, port: number): Promise<void> {
  const { services, signal } = shell;
  const { startDashboard } = await import("../../dashboard/server.ts");
  shell.notify(await recoverIfNeeded(services, signal));
  const { url, close } = await startDashboard(services, port);
  shell.result({ url }, url);
  shell.say(
    "Open that address in a browser. Whoever has it can approve changes. Ctrl-C stops the dashboard.",
  );
  await new Promise<void>((stop) => onAbort(signal, stop));
  await close();
}

function portOf(typed: string): number {
  if (/^\d{1,5}$/.test(typed) && Number(typed) <= MAX_PORT) return Number(typed);
  throw new InvalidArgumentError(`Give a whole number from 0 to ${MAX_PORT}.`);
}
