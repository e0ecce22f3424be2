import { type Command, Option } from "commander";
import { metricsSince } from "../../admin/metrics/index.ts";
import { presentMetrics } from "../../admin/metrics/present.ts";
import { presentPrometheus } from "../../admin/metrics/prometheus.ts";
import { jsonOption } from "../options.ts";
import { pastTime } from "../past-time.ts";
import type { Shell } from "../shell.ts";

const DEFAULT_SINCE = "7d";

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
}
