import type { Usage } from "../../core/runtime.ts";
import { count, dollars, grouped, printable } from "../../core/wording.ts";
import type { Document } from "../../present/pages.ts";
import { PARTIAL_LABEL } from "../../present/reply.ts";
import type { Requester } from "../../runs/person.ts";
import type { Report } from "../../runs/report.ts";
import { describeFalse } from "./citations/index.ts";
import type { Answer, Provenance } from "./index.ts";
import type { Opinions } from "./opinions.ts";
import { describeWeb } from "./web.ts";

export function presentAnswer(answer: Answer, prefix = ""): Document {
  const [text, web] = [answer.text.trim(), answer.web ? describeWeb(answer.web) : ""];
  // JSON stands alone, for a program to read.
  const isJson = answer.data !== undefined;
  return {
    blocks: isJson ? [text] : [prefix + text, web],
    footer: [isJson && web, footerOf(answer, describeCoverage(answer))].filter(Boolean).join("\n"),
    exit: answer.coverage.complete ? "done" : "failed",
    afterStream: answer.unmarked ? { streamed: answer.unmarked.trim(), text: listFalse(answer) } : undefined,
  };
}

export function presentOpinions({ answers, failures, comparison, usage, cost }: Opinions): Document {
  const heading = (words: string) => `## ${printable(words)}`;
  const isComplete = failures.length === 0 && answers.every(({ coverage }) => coverage.complete);
  return {
    blocks: [
      ...answers.flatMap((answer) => {
        const { blocks, footer = "" } = presentAnswer(answer);
        return [heading(answer.asked), ...blocks, footer];
      }),
      ...failures.flatMap(({ model, code, message, partialText }) => [
        heading(`${model} failed`),
        `${code}: ${message}`,
        partialText ? `${PARTIAL_LABEL}\n${partialText.trim()}` : "",
      ]),
      ...(comparison
        ? [
            heading(`Where they disagree, as ${comparison.model} sees it from the answers alone`),
            comparison.text.trim(),
          ]
        : []),
    ],
    footer: [
      `answers: ${answers.length} of ${answers.length + failures.length}`,
      ...spendingOf({ usage, cost }),
    ].join(" | "),
    exit: isComplete ? "done" : "failed",
  };
}

export function howToApplyEdits({ change, delivery }: Report, by: Requester): string {
  if (by !== "caller") return `To apply it: gravlock apply ${change}`;
  const consent = delivery === "partial" ? " and allowPartial=true" : "";
  return `To make them all at once, call the apply tool with id="${change}"${consent}.`;
}

/** The line that ends an answer: who gave it, what it cost, and how to follow it up. */
export function footerOf(
  { backend, model, usage, cost, manifest, session }: Provenance,
  more: readonly string[] = [],
): string {
  return [
    `backend: ${backend}`,
    `model: ${model ?? "its default"}`,
    ...spendingOf({ usage, cost }),
    `files: ${manifest.attached.length}`,
    ...more,
    `session: ${session ?? "none"}`,
  ].join(" | ");
}

function spendingOf({ usage, cost }: Pick<Provenance, "usage" | "cost">): string[] {
  return [
    `tokens: ${usage ? tokensOf(usage) : "not reported"}`,
    ...(cost === null ? [] : [`cost: ${dollars(cost)}`]),
  ];
}

function listFalse({ citations }: Answer): string {
  const wrong = citations.filter(({ status }) => status !== "found");
  return ["Citations that did not hold:", ...wrong.map((one) => `- ${printable(describeFalse(one))}`)].join(
    "\n",
  );
}

function describeCoverage({ coverage, failures, viewed }: Answer): string[] {
  const { files, read, parts, complete } = coverage;
  const opened = new Set(viewed.map(({ path }) => path)).size;
  const gap =
    failures.length > 0
      ? `${count(failures.length, "part")} failed, ${grouped(read)} of ${count(files, "file")} read`
      : "the answer stops early";
  return [
    parts > 1 && `parts: ${parts}`,
    opened > 0 && `read by the model itself: ${opened}`,
    !complete && `incomplete: ${gap}`,
  ].filter((field) => field !== false);
}

export function tokensOf({ input, output }: Usage): string {
  return `${grouped(input)} in, ${grouped(output)} out`;
}
