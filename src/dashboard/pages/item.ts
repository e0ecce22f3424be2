import { type ItemDetails, showItem } from "../../admin/queue/index.ts";
import { sha256 } from "../../core/digest.ts";
import { hiderOf } from "../hide.ts";
import { type Html, html, type Markup } from "../html.ts";
import { fieldsOf, idField, linkTo, pageField, type View, type Visit } from "../page.ts";
import { badge } from "../parts/badge.ts";
import { block, code, facts, heading, notice, reasonInput, section, time } from "../parts/basics.ts";
import { diffWarnings, fileList, pagedDiff } from "../parts/diff.ts";
import { runLink } from "../parts/run-facts.ts";

export async function itemPage(visit: Visit): Promise<View> {
  const query = fieldsOf(visit, { id: idField, page: pageField });
  const item = await showItem(visit.services, query.id);
  const { id, kind, change, decision } = item;
  const verify = (await visit.ledger.runs.get(item.run))?.verify;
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
export function warningsOn({ id, change }: ItemDetails): Markup {
  if (!change) return null;
  const { delivery, reason = "", redacted, diff } = change;
  return [
    !["needs_review", "verified"].includes(delivery) &&
      notice(`The verdict on this change is "${delivery}". ${reason}`),
    redacted &&
      notice(
        html`What looks secret is hidden in this diff, and would land too. To see all of it: ${code(`gravlock ledger bundle ${id} DIR`)}`,
      ),
    diffWarnings(diff),
  ];
}

/** Stands for the files as they were shown, so that an approval cannot land others. */
export function fingerprintOf({ change }: ItemDetails): string {
  return sha256(JSON.stringify(change?.files ?? null));
}

async function contentOf(
  { id, kind, change, payload, decision }: ItemDetails,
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

function choicesOn(item: ItemDetails): Html {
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
