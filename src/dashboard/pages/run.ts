import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import { costCell, labelOf, lengthOf } from "../../admin/records/present.ts";
import { Diffs } from "../../changes/diffs.ts";
import { grouped, some } from "../../core/wording.ts";
import { originOf } from "../../present/report.ts";
import { secondReadingsOf } from "../../rollout/second-readings.ts";
import { type RunSummary, treeBelow } from "../../runs/stored.ts";
import { type Timeline, timelineOf } from "../../runs/timeline.ts";
import { tokensOf } from "../../tasks/ask/present.ts";
import type { SecretRules } from "../../workspace/secrets.ts";
import { type Hide, hiderOf } from "../hide.ts";
import { type Html, html, type Markup } from "../html.ts";
import { fieldsOf, idField, linkTo, type PageRequest, type PageView, pageField } from "../page.ts";
import {
  badge,
  block,
  childLink,
  code,
  facts,
  heading,
  notice,
  paged,
  runLink,
  section,
  table,
  time,
  verdictBadge,
} from "../parts/basics.ts";
import { callEntry, wentWrong } from "../parts/call.ts";
import { fileList, pagedDiff } from "../parts/diff.ts";

const CALLS_PER_PAGE = 50;
const CHILD_COLUMNS = ["Run", "What", "Runtime", "Verdict", "Error", "Took", "Tokens", "Cost"];

const WITHHELD = "# What this call holds is secret, and is not shown.";

const QUERY = { id: idField, calls: pageField, diff: pageField, only: z.literal("wrong").optional() };
type RunPageQuery = z.infer<z.ZodObject<typeof QUERY>>;

export async function runPage(request: PageRequest): Promise<PageView> {
  const query = fieldsOf(request, QUERY);
  const run = await timelineOf(request.ledger, query.id);
  const secrets = await request.services.secrets({ workspace: run.workspace ?? undefined });
  const hide = await hiderOf([run.prompt, run.checks, run.reply, run.partialText]);
  const { prompt, checks, history, reply, partialText, missing } = run;
  const review =
    run.change?.state === "held" &&
    html`<a class="button primary" href="${linkTo("item", { id: run.run })}">Review the change</a>`;
  const body = html`${heading(html`Run <span class="id">${run.run}</span> ${verdictBadge(run)}`, run.change?.recheck?.reason ?? run.reason, review)}
    <div class="card">${factsOf(run)}</div>
    ${missing.length > 0 && notice(`Pruned, or kept only on ${run.machine}: ${some(missing)}.`)}
    ${prompt && section("Prompt", block(hide(prompt)))}
    ${run.children.length > 0 && section("Children", table("Children", CHILD_COLUMNS, treeBelow(run).map(childRow)))}
    ${await callsOf(request, run, query, secrets)}
    ${
      checks.length > 0 &&
      section(
        "Checks",
        checks.map((check) => checkOf(check, hide)),
      )
    }
    ${await changeOf(request, run, query)}
    ${history.length > 0 && section("History", html`<ol class="card history">${history.map(stepOf)}</ol>`)}
    ${reply && section("Reply", block(hide(reply)))}
    ${partialText && section("Partial text", block(hide(partialText)))}
    <p class="quiet after">To save the evidence, with nothing cut short: ${code(`gravlock ledger bundle ${run.run} DIR`)}</p>`;
  return { title: `Run ${run.run}`, section: "Runs", body };
}

function factsOf(run: Timeline): Html {
  const { usage, runtime, cohort } = run;
  return facts({
    Task: run.kind,
    Parent: run.parent && html`${runLink(run.parent)} (${run.label})`,
    Continues: run.from && runLink(run.from),
    "Agent said": run.agentStatus,
    Runtime: runtime && `${runtime}${cohort ? ` (${cohort})` : ""}`,
    Dialect: run.dialect,
    Started: time(run.startedAt),
    Took: lengthOf(run),
    Tokens: usage && tokensOf(usage),
    Cost: costCell(run),
    Error: code(run.code),
    Workspace: code(run.workspace),
    Machine: run.machine,
    Session: code(run.session),
  });
}

function childRow(child: RunSummary & { depth: number }): Markup[] {
  return [
    childLink(child),
    labelOf(child),
    child.runtime ?? "-",
    verdictBadge(child),
    code(child.code) ?? "-",
    lengthOf(child) ?? "-",
    child.usage ? tokensOf(child.usage) : "-",
    costCell(child) ?? "-",
  ];
}

async function callsOf(
  { ledger }: PageRequest,
  { run, calls }: Timeline,
  query: RunPageQuery,
  secrets: SecretRules,
): Promise<Markup> {
  if (calls.length === 0)
    return section("Calls", html`<p class="quiet">This run has no tool calls on record.</p>`);
  const wrong = calls.filter(wentWrong);
  const link = (to: Partial<RunPageQuery>) => `${linkTo("run", { ...query, ...to })}#calls`;
  const { shown, pager } = paged(query.only ? wrong : calls, CALLS_PER_PAGE, "Calls", {
    page: query.calls,
    linkTo: (page) => link({ calls: page }),
  });
  const readings = new Map((await secondReadingsOf(ledger, run)).map((reading) => [reading.index, reading]));
  const entries = await Promise.all(
    shown.map(async (call) => {
      const reading = readings.get(call.index);
      const step = reading && (await ledger.events.content(reading.event, "action"));
      const second = reading && { reading, step };
      // Whatever such a file holds is secret, with or without a shape or a name.
      const isWithheld = call.path !== undefined && secrets.withholds(call.path);
      return callEntry(call, second, isWithheld ? () => WITHHELD : await hiderOf([call, step]));
    }),
  );
  const choice = (name: string, amount: number, only: RunPageQuery["only"]) =>
    html`<a href="${link({ only, calls: 1 })}" aria-current="${String(only === query.only)}">${name} (${grouped(amount)})</a>`;
  return html`<section id="calls">
    <div class="bar"><h2>Calls</h2>${
      wrong.length > 0 &&
      html`<nav class="choices" aria-label="Which calls">${choice("All", calls.length, undefined)}${choice("Went wrong", wrong.length, "wrong")}</nav>`
    }</div>
    ${pager}<ol class="card flush calls">${entries}</ol>${pager}
  </section>`;
}

function checkOf(
  { command, chosenBy, passed, exitCode, output }: Timeline["checks"][number],
  hide: Hide,
): Html {
  const end = exitCode === null ? "stopped" : `exit code ${exitCode}`;
  return html`<div class="card check">
    <p>${badge(passed ? "passed" : "failed")} ${code(hide(command))} <span class="quiet">${end}, ${originOf(chosenBy)}</span></p>
    ${output && block(hide(stripVTControlCharacters(output)))}
  </div>`;
}

async function changeOf(
  { ledger, services }: PageRequest,
  { run, change }: Timeline,
  query: RunPageQuery,
): Promise<Markup> {
  const stored = await ledger.changes.get(run);
  if (!change || !stored) return null;
  const diffs = new Diffs(await services.encodings(stored));
  const diff = await diffs.shown(stored.files, await services.secrets(stored));
  const paging = {
    page: query.diff,
    linkTo: (page: number) => `${linkTo("run", { ...query, diff: page })}#change`,
  };
  return html`<section id="change"><h2>Change ${badge(change.state)}</h2>${fileList(change.files)}${pagedDiff(diff, paging)}</section>`;
}

function stepOf({ at, what, by, why }: Timeline["history"][number]): Html {
  return html`<li>${time(at)} <span><strong>${what}</strong>${by && ` by ${by}`}${why && `: ${why}`}</span></li>`;
}
