import { some } from "../../core/wording.ts";
import { oneLine } from "../../present/columns.ts";
import type { Document } from "../../present/pages.ts";
import type { Requester } from "../../runs/person.ts";
import type { ChangeView } from "./index.ts";

const MAX_TASK_CHARS = 500;

/** A command's stdout is the diff alone, so there the facts go in the footer. */
export function presentView(view: ChangeView, by: Requester): Document {
  const { run, kind, status, task, delivery, reason, state, branches, diff, patch } = view;
  const facts = [
    `run: ${run} (${kind}, ${status})`,
    task && `task: ${oneLine(task, MAX_TASK_CHARS)}`,
    (delivery ?? reason) && `delivery: ${delivery ?? "none"}. ${oneLine(reason ?? "")}`,
    `state: ${state ?? "no change is stored. The job tool gives the run's reply."}`,
    branches.length > 0 && `committed to: ${some(branches)}`,
  ];
  const about = facts.filter(Boolean).join("\n");
  if (by === "caller") return { blocks: [about, diff.replace(/\n$/, "")] };
  return { blocks: [diff], isDiff: true, bytes: patch, footer: about };
}
