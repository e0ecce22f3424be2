import { z } from "zod";
import {
  approveItem,
  type DecidedQueueItem,
  listQueue,
  type QueueItemDetails,
  rejectItem,
  requireUndecided,
  showItem,
} from "../../admin/queue/index.ts";
import { presentDecided } from "../../admin/queue/present.ts";
import { sha256 } from "../../core/digest.ts";
import { GravlockError } from "../../core/errors.ts";
import { count } from "../../core/wording.ts";
import { oneLine } from "../../present/columns.ts";
import { hiderOf } from "../hide.ts";
import { type Html, html, type Markup } from "../html.ts";
import {
  fieldsOf,
  idField,
  linkTo,
  type PageRequest,
  type PageView,
  pageField,
  reasonField,
} from "../page.ts";
import {
  badge,
  block,
  code,
  empty,
  facts,
  heading,
  notice,
  reasonInput,
  runLink,
  section,
  table,
  time,
} from "../parts/basics.ts";
import { diffWarnings, fileList, pagedDiff } from "../parts/diff.ts";

const MAX_CELL_CHARS = 200;

export async function queuePage({ ledger }: PageRequest): Promise<PageView> {
  const { items, more } = await listQueue(ledger);
  const rows = items.map(({ id, kind, reason, workspace, addedAt }) => [
    html`<a class="id" href="${linkTo("item", { id })}">${id}</a>`,
    kind === "change" ? "Held change" : "Unreadable call",
    oneLine(reason, MAX_CELL_CHARS),
    code(workspace) ?? "-",
    time(addedAt),
  ]);
  const body = html`${heading("Queue", "What waits for a person, oldest first.")}
    ${
      rows.length > 0
        ? table("Queue", ["Item", "Kind", "Why it waits", "Workspace", "Since"], rows)
        : empty(
            "Nothing is waiting",
            "A change comes here when a review rule holds it, and a call when its dialect cannot read it.",
          )
    }
    ${more && notice(`These are the oldest ${items.length}. More wait behind them.`)}`;
  return { title: "Queue", section: "Queue", body };
}

export async function itemPage(request: PageRequest): Promise<PageView> {
  const query = fieldsOf(request, { id: idField, page: pageField });
  const item = await showItem(request.services, query.id);
  const { id, kind, change, decision } = item;
  const verify = (await request.ledger.runs.get(item.run))?.verify;
  const name = kind === "change" ? "Change" : "Unreadable call";
  const state = decision && badge(decision.approved ? "approved" : "rejected");
  const body = html`${heading(html`${name} <span class="id">${id}</span> ${state}`, item.reason)}
    <div class="card">${facts({
      Run: runLink(item.run),
      Verdict: change && badge(change.delivery),
      Check:
        change &&
        (verify ? html`${badge(verify.passed ? "passed" : "failed")} ${code(verify.command)}` : "none ran"),
      Workspace: code(item.workspace),
      Queued: time(item.addedAt),
      Decided:
        decision && html`by ${decision.by} at ${time(decision.at)}${decision.why && `: ${decision.why}`}`,
    })}</div>
    ${warningsOn(item)}
    ${await contentOf(item, query.page)}
    ${!decision && section("Decide", choicesOn(item))}`;
  return { title: `${name} ${id}`, section: "Queue", body };
}

/** What to know before approving. */
function warningsOn({ id, change }: QueueItemDetails): Markup {
  if (!change) return null;
  const { delivery, reason = "", redacted, diff } = change;
  return [
    !["needs_review", "verified"].includes(delivery) &&
      notice(`The verdict on this change is "${delivery}". ${reason}`),
    redacted &&
      notice(
        html`What looks secret is hidden in this diff, and would be applied too. To see all of it: ${code(`gravlock diff ${id}`)}`,
      ),
    diffWarnings(diff),
  ];
}

/** Stands for the files as they were shown, so that an approval cannot apply others. */
function fingerprintOf({ change }: QueueItemDetails): string {
  return sha256(JSON.stringify(change?.files ?? null));
}

async function contentOf(
  { id, kind, change, payload, decision }: QueueItemDetails,
  page: number,
): Promise<Markup> {
  if (change) {
    const paging = { page, linkTo: (to: number) => `${linkTo("item", { id, page: to })}#diff` };
    return html`<section id="diff"><h2>${decision ? "The change" : "What would change"}</h2>${fileList(change.files)}${pagedDiff(change.diff, paging)}</section>`;
  }
  if (payload !== null) return section("The call as it arrived", block((await hiderOf(payload))(payload)));
  return notice(
    kind === "change" ? "The change was pruned." : "The call was pruned, or stayed on another machine.",
  );
}

function choicesOn(item: QueueItemDetails): Html {
  const { id, kind } = item;
  const [verb, effect] =
    kind === "change"
      ? ["Approve", "Approving writes these files into the workspace, all or nothing."]
      : ["Acknowledge", "Acknowledging takes the call off the queue. It is never run."];
  return html`<div class="decide">
    <div class="card"><p>${effect}</p><a class="button primary" href="${linkTo("approve", { id, seen: fingerprintOf(item) })}">${verb}…</a></div>
    <form class="card fields" method="post" action="reject">
      <input type="hidden" name="id" value="${id}">
      ${reasonInput("Reason for rejecting, which is final", { required: true })}
      <button class="caution">Reject</button>
    </form>
  </div>`;
}

export async function confirmApproval(request: PageRequest): Promise<PageView> {
  const item = await itemAsSeen(request);
  const { id, change, workspace } = item;
  const isChange = item.kind === "change";
  const title = isChange ? "Approve this change?" : "Acknowledge this call?";
  const effect = isChange
    ? html`This writes ${count(change?.files.length ?? 0, "file")} in ${code(workspace)}. If the workspace has changed since the run, they are merged and checked again first, which can take a while.`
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

export async function approve(request: PageRequest): Promise<PageView> {
  const { reason } = fieldsOf(request, { reason: reasonField.optional() });
  const { id } = await itemAsSeen(request);
  return outcomeOf(await approveItem(request.services, { id, why: reason, signal: request.signal }));
}

export async function reject(request: PageRequest): Promise<PageView> {
  const { id, reason } = fieldsOf(request, { id: idField, reason: reasonField });
  return outcomeOf(await rejectItem(request.services, { id, why: reason, signal: request.signal }));
}

async function itemAsSeen(request: PageRequest): Promise<QueueItemDetails> {
  const { id, seen } = fieldsOf(request, { id: idField, seen: z.string("must be given") });
  const item = requireUndecided(await showItem(request.services, id));
  if (seen === fingerprintOf(item)) return item;
  throw new GravlockError(
    "conflict",
    `Change ${item.id} is no longer what you were shown.`,
    "Review it again from the queue.",
  );
}

function outcomeOf(decided: DecidedQueueItem): PageView {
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
