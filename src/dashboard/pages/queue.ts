import { listQueue } from "../../admin/queue/index.ts";
import { oneLine } from "../../present/columns.ts";
import { html } from "../html.ts";
import { linkTo, type View, type Visit } from "../page.ts";
import { code, empty, heading, notice, table, time } from "../parts/basics.ts";

const MAX_CELL_CHARS = 200;

export async function queuePage({ ledger }: Visit): Promise<View> {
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
