import { count } from "../../core/wording.ts";
import { oneLine } from "../columns.ts";
import { type AnnotatedRun, type Annotation, locationOf } from "./annotations.ts";
import { defuse } from "./defuse.ts";

const LEVELS = { critical: "error", high: "error", medium: "warning", low: "notice" };
/** Of each level, in one step. GitHub drops the rest without a word. */
const MAX_SHOWN = 10;

/** Workflow commands, which GitHub Actions shows beside the code. The log shows no location, so each has a line too. */
export function toGithub({ task, headline, annotations }: AnnotatedRun): string {
  const commands = [...new Set(Object.values(LEVELS))].flatMap((level) => {
    const all = annotations.filter(({ severity }) => LEVELS[severity] === level);
    const shown = all.length > MAX_SHOWN ? all.slice(0, MAX_SHOWN - 1) : all;
    const lines = shown.map(({ path, lines, title, message, quote }) => {
      const properties = { file: path, line: lines?.start, endLine: lines?.end, title };
      return command(level, properties, [message, quote].filter(Boolean).join("\n\n"));
    });
    if (shown === all) return lines;
    const rest = `${count(all.length - shown.length, `more ${level}`)} are in the log and the job's summary.`;
    return [...lines, command(level, { title: `gravlock ${task}` }, rest)];
  });
  const log = [headline, ...annotations.map(logLine)].map((line) => defuse(oneLine(line)));
  return `${[...log, ...commands].join("\n")}\n`;
}

function logLine(annotation: Annotation): string {
  return [annotation.title, locationOf(annotation), annotation.message].filter(Boolean).join(": ");
}

function command(level: string, properties: Record<string, string | number | undefined>, text: string) {
  const pairs = Object.entries(properties).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${defuse(String(value).replace(/[%\r\n:,]/g, encodeURIComponent))}`,
  );
  return `::${level} ${pairs.join(",")}::${defuse(text).replace(/[%\r\n]/g, encodeURIComponent)}`;
}
