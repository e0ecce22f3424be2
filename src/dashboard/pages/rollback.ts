import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import { rollBack, rollbackOf } from "../../rollout/controls.ts";
import { readRollout } from "../../rollout/switch.ts";
import { personAt } from "../../runs/person.ts";
import { html } from "../html.ts";
import { fieldsOf, type PageRequest, type PageView, reasonField } from "../page.ts";
import { code, reasonInput } from "../parts/basics.ts";

export async function confirmRollback({ ledger }: PageRequest): Promise<PageView> {
  const move = rollbackOf(await readRollout(ledger));
  if (!move)
    throw new GravlockError(
      "not_applicable",
      "There is nothing to roll back.",
      "The overview shows the rollout as it stands.",
    );
  const body = html`<form class="card dialog" method="post" action="rollback">
    <h1>Roll back ${move.from}?</h1>
    <p>The rollout then sends new runs to ${code(move.to)}, on every machine that shares this ledger. No file is changed.</p>
    <input type="hidden" name="runtime" value="${move.from}">
    ${reasonInput("Reason, for the record (optional)", { required: false })}
    <div class="fields"><button class="danger">Roll back</button><a class="button" href="./">Cancel</a></div>
  </form>`;
  return { title: "Roll back?", section: "Overview", body };
}

export async function rollback(request: PageRequest): Promise<PageView> {
  const { ledger, services } = request;
  const { runtime, reason } = fieldsOf(request, {
    runtime: z.string("must be given"),
    reason: reasonField.optional(),
  });
  const actor = { by: personAt(services), now: services.host.now().getTime(), why: reason };
  const stable = await rollBack(ledger, actor, runtime);
  const body = html`<div class="card dialog">
    <h1>Rolled back</h1><p>The rollout now sends new runs to ${code(stable)}, and none to ${code(runtime)}.</p>
    <div class="fields"><a class="button primary" href="./">Back to the overview</a></div>
  </div>`;
  return { title: "Rolled back", section: "Overview", body };
}
