import { z } from "zod";
import {
  approveItem,
  type Decided,
  type ItemDetails,
  rejectItem,
  requireUndecided,
  showItem,
} from "../../admin/queue/index.ts";
import { presentDecided } from "../../admin/queue/present.ts";
import { GravlockError } from "../../core/errors.ts";
import { count } from "../../core/wording.ts";
import { html } from "../html.ts";
import { fieldsOf, idField, linkTo, reasonField, type View, type Visit } from "../page.ts";
import { code, notice, reasonInput } from "../parts/basics.ts";
import { fileList } from "../parts/diff.ts";
import { fingerprintOf, warningsOn } from "./item.ts";

export async function confirmApproval(visit: Visit): Promise<View> {
  const item = await itemAsSeen(visit);
  const { id, change, workspace } = item;
  const isChange = item.kind === "change";
  const title = isChange ? "Approve this change?" : "Acknowledge this call?";
  const effect = isChange
    ? html`This writes ${count(change?.files.length ?? 0, "file")} in ${code(workspace)}. If any has changed since the run, nothing is written.`
    : "It leaves the queue, and is never run.";
  const body = html`<form class="card dialog" method="post" action="approve">
    <h1>${title}</h1><p>${effect}</p>
    ${change && fileList(change.files)}${warningsOn(item)}
    <input type="hidden" name="id" value="${id}"><input type="hidden" name="seen" value="${fingerprintOf(item)}">
    ${reasonInput("Reason, for the record (optional)", { required: false })}
    <div class="fields">
      <button class="primary">${isChange ? "Approve and write the files" : "Acknowledge"}</button>
      <a class="button" href="${linkTo("item", { id })}">Cancel</a>
    </div>
  </form>`;
  return { title, section: "Queue", body };
}

export async function approve(visit: Visit): Promise<View> {
  const { reason } = fieldsOf(visit, { reason: reasonField.optional() });
  const { id } = await itemAsSeen(visit);
  return outcomeOf(await approveItem(visit.services, { id, why: reason, signal: visit.signal }));
}

export async function reject(visit: Visit): Promise<View> {
  const { id, reason } = fieldsOf(visit, { id: idField, reason: reasonField });
  return outcomeOf(await rejectItem(visit.services, { id, why: reason, signal: visit.signal }));
}

async function itemAsSeen(visit: Visit): Promise<ItemDetails> {
  const { id, seen } = fieldsOf(visit, { id: idField, seen: z.string("must be given") });
  const item = requireUndecided(await showItem(visit.services, id));
  if (seen === fingerprintOf(item)) return item;
  throw new GravlockError(
    "conflict",
    `Change ${item.id} is no longer what you were shown.`,
    "Review it again from the queue.",
  );
}

function outcomeOf(decided: Decided): View {
  const { run, decision, landed, notices } = decided;
  const yes = landed ? "Approved" : "Acknowledged";
  const title = decision?.approved ? yes : "Rejected";
  const effect = landed
    ? html`<p>The change is now in ${code(landed.workspace)}.</p>${fileList(landed.files)}<p>To reverse it: ${code(`gravlock undo ${run}`)}</p>`
    : html`<p>${presentDecided(decided)}</p>`;
  const body = html`<div class="card dialog">
    <h1>${title}</h1>${effect}${notices.map(notice)}
    <div class="fields">
      <a class="button primary" href="queue">Back to the queue</a>
      <a class="button" href="${linkTo("run", { id: run })}">See the run</a>
    </div>
  </div>`;
  return { title, section: "Queue", body };
}
