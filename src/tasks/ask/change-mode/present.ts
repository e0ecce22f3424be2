import { count, excerpt } from "../../../core/wording.ts";
import { fenced } from "../../../formats/edit-blocks/index.ts";
import type { Document } from "../../../present/pages.ts";
import { footerOf } from "../present.ts";
import type { Proposal } from "./index.ts";
import type { ProposedEdit } from "./validate.ts";

// The headings and labels are gemini-mcp-tool's, which prompts and scripts have come to rely on.

const MAX_EDITS_WITHOUT_SUMMARY = 5;
const MAX_QUOTED_BLOCK_CHARS = 600;

/** `howToApply` is the face's own way to apply the change. */
export function presentProposal(proposal: Proposal, howToApply: (proposal: Proposal) => string): Document {
  const { edits, refused, remarks, change, delivery, reason } = proposal;
  const footer = footerOf(proposal);
  const said = remarks && `Gemini's remarks:\n${remarks}`;
  if (edits.length === 0) {
    const isSilent = proposal.calls.length === 0;
    const blocks = isSilent
      ? ["No edits found in Gemini's response. Nothing was stored.", remarks]
      : [whyNoneIsOffered(proposal), ...refusalsOf(proposal), said];
    return { blocks, footer, failed: true };
  }
  const shown = edits.map(describeEdit);
  const head = [
    delivery === "partial" &&
      `This change is incomplete. ${refused.length > 0 ? `${count(refused.length, "edit")} failed validation; see below.` : reason}`,
    `${count(edits.length, "edit")} passed the checks against the files and the policy. No test was run, and no file has been changed.`,
    `change: ${change}`,
    howToApply(proposal),
  ];
  return {
    heading: (page, pages) =>
      `[CHANGEMODE OUTPUT - ${pages > 1 ? `Chunk ${page} of ${pages}` : "Gemini has analyzed the files and provided these edits"}]`,
    blocks: [
      head.filter(Boolean).join("\n"),
      edits.length > MAX_EDITS_WITHOUT_SUMMARY ? summaryOf(edits) : "",
      ...refusalsOf(proposal),
      said,
      ...shown,
      "---\nApply these edits in order, if you do not apply the stored change. Each text is exactly what lies between its fences, so an empty last line means that it ends with a line break.",
    ],
    keepWhole: Math.max(...shown.map((block) => block.length)),
    footer,
  };
}

function describeEdit(edit: ProposedEdit, index: number): string {
  const { path, lines, unique } = edit;
  const notes = [
    placeOf(lines),
    (edit.old + edit.new).includes("\r\n") && "The line breaks are CRLF.",
    !unique &&
      "The text occurs elsewhere too, and what is around it is secret: go by the line, or apply the stored change.",
  ];
  return [
    `### Edit ${index + 1}: ${path}\n${notes.filter(Boolean).join(" ")}`,
    `Replace this exact text:\n${fenced(edit.old)}`,
    `With this text:\n${fenced(edit.new)}`,
  ].join("\n\n");
}

function placeOf(lines: ProposedEdit["lines"]): string {
  if (!lines) return "A new file.";
  return lines.first === lines.last ? `Line ${lines.first}.` : `Lines ${lines.first}-${lines.last}.`;
}

function summaryOf(edits: readonly ProposedEdit[]): string {
  const byFile = new Map<string, number>();
  for (const { path } of edits) byFile.set(path, (byFile.get(path) ?? 0) + 1);
  return [
    "ChangeMode Summary:",
    `Total edits: ${edits.length}`,
    `Files affected: ${byFile.size}`,
    ...[...byFile].map(([path, amount]) => `- ${path}: ${count(amount, "edit")}`),
  ].join("\n");
}

function whyNoneIsOffered({ delivery, reason, change, files }: Proposal): string {
  if (delivery === "needs_review") {
    return [
      `Held for review, so do not make these edits yourself. ${reason}`,
      ...files.map(({ path, added, removed }) => `${path}  +${added} -${removed}`),
      `change: ${change}`,
      `A person can see it and decide with: gravlock queue show ${change}`,
    ].join("\n");
  }
  return delivery === "refused" && files.length === 0 ? "" : `Edit validation failed: ${reason}`;
}

function refusalsOf({ refused }: Proposal): string[] {
  return refused.map(({ path, line, code, reason, block }, index) => {
    const title = index === 0 ? "Edit validation failed:\n" : "";
    const place = [path || "(no file)", line].filter(Boolean).join(":");
    // Quoted, so that nothing in a refused block can pass for an edit to make.
    return `${title}- ${place} (${code}): ${reason}\n${excerpt(block, MAX_QUOTED_BLOCK_CHARS).replace(/^/gm, "  > ")}`;
  });
}
