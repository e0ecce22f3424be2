import { count } from "../../core/wording.ts";
import { rollbackOf } from "../../rollout/controls.ts";
import { checkOf, type Rollout } from "../../rollout/switch.ts";
import { type Html, html } from "../html.ts";
import { badge } from "./badge.ts";
import { code, facts, time } from "./basics.ts";

export function rolloutCard(rollout: Rollout | undefined): Html {
  if (!rollout) {
    return html`<section class="card rollout" aria-label="Rollout"><p class="quiet">No rollout is set. To try a new runtime beside the one you have:
      ${code("gravlock rollout set --stable RUNTIME --candidate RUNTIME --phase shadow")}</p></section>`;
  }
  const { trial, lastRollback: last } = rollout;
  const check = checkOf(rollout);
  return html`<section class="card rollout" aria-label="Rollout">
    <div>
      <h2>${stateOf(rollout)}</h2>
      ${facts({
        Since: trial && time(trial.since),
        Check: trial && (check ? badge(check.passed ? "passed" : "failed") : "not run"),
        "Rolls itself back":
          trial?.phase === "canary" &&
          `above ${trial.maxFailurePercent}% failing, after ${count(trial.minRuns, "run")}`,
        "Last rollback": last && html`${last.runtime}, by ${last.by} at ${time(last.at)}: ${last.why}`,
      })}
    </div>
    ${rollbackOf(rollout) && html`<a class="button caution" href="rollback">Roll back…</a>`}
  </section>`;
}

function stateOf({ stable, trial }: Rollout): string {
  if (!trial) return `${stable} serves every run`;
  if (trial.phase === "shadow") return `Shadow: ${trial.candidate} reads each call, and ${stable} serves it`;
  return `Canary: ${trial.candidate} serves ${trial.percent}% of new runs`;
}
