import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import { count } from "../core/wording.ts";
import { parseJson } from "./json.ts";

/** Jupyter saves a text whole, or as a list of its lines. */
const multiline = z.union([z.string(), z.array(z.string()).transform((lines) => lines.join(""))]);

const outputSchema = z.object({
  text: multiline.optional(),
  traceback: z.array(z.string()).optional(),
  ename: z.string().optional(),
  evalue: z.string().optional(),
  /** One result in several forms, by MIME type. */
  data: z.record(z.string(), z.unknown()).default({}),
});

const cellSchema = z.object({
  cell_type: z.string(),
  source: multiline,
  execution_count: z.number().nullish(),
  outputs: z.array(outputSchema).default([]),
  attachments: z.record(z.string(), z.unknown()).nullish(),
});

const notebookSchema = z.object({
  cells: z.array(cellSchema),
  metadata: z
    .object({ language_info: z.object({ name: z.string() }) })
    .optional()
    .catch(undefined),
});

/** Of one cell's output: a training log matters at its start, and a traceback at its end. */
const MAX_OUTPUT_CHARS = 4000;
/** In order of preference. */
const TEXT_TYPES = ["text/markdown", "text/plain", "text/latex", "text/html"];
const BASE64 = /(?<=": ?"|;base64,)[A-Za-z0-9+/=\\]{400,}/g;

export function isNotebook(path: string): boolean {
  return /\.ipynb$/i.test(path);
}

/** A Jupyter notebook as its cells and their text outputs. `undefined` if the text is not one, as after a bad merge. */
export function cellsOf(json: string): string | undefined {
  const notebook = notebookSchema.safeParse(parseJson(json)).data;
  if (!notebook) return undefined;
  const language = notebook.metadata ? ` in ${notebook.metadata.language_info.name}` : "";
  const heading = `[The cells of a Jupyter notebook${language}. The file itself is JSON, with other lines: cite a cell by its number, and read the file before you edit it.]`;
  return `${[heading, ...notebook.cells.map(describeCell)].join("\n\n")}\n`;
}

/** A notebook's own lines, to be edited or searched, with `marker` in place of each embedded image or other file. */
export function withoutBase64(json: string, marker: string): string {
  return json.replace(BASE64, () => marker);
}

function describeCell(cell: z.infer<typeof cellSchema>, at: number): string {
  const { cell_type: type, source, execution_count: ranAs, outputs, attachments } = cell;
  const output = shortened(outputs.map(describeOutput).join("\n"));
  return [
    `[cell ${at + 1}: ${type}${ranAs ? `, run as In ${ranAs}` : ""}]`,
    source.replace(BASE64, "[left out]").trimEnd(),
    ...Object.keys(attachments ?? {}).map((name) => `[attachment ${name} left out]`),
    output && `[output]\n${output}`,
  ]
    .filter(Boolean)
    .join("\n");
}

function describeOutput({ text, traceback, ename, evalue, data }: z.infer<typeof outputSchema>): string {
  const shown = TEXT_TYPES.map((type) => multiline.safeParse(data[type]).data).find(Boolean);
  const error = traceback?.join("\n") || (ename && `${ename}: ${evalue}`);
  const leftOut = Object.keys(data).filter((type) => !TEXT_TYPES.includes(type));
  const words = stripVTControlCharacters(text ?? shown ?? error ?? "").replace(BASE64, "[left out]");
  return [words.trimEnd(), ...leftOut.map((type) => `[${type} left out]`)].filter(Boolean).join("\n");
}

/** Part of a secret could not be recognised, so the start is cut between words and the end between lines. */
function shortened(text: string): string {
  if (text.length <= MAX_OUTPUT_CHARS) return text;
  const half = MAX_OUTPUT_CHARS / 2;
  const start = text.slice(0, Math.max(text.lastIndexOf("\n", half), text.lastIndexOf(" ", half), 0));
  const lastLines = text.indexOf("\n", text.length - half);
  const end = lastLines === -1 ? "" : text.slice(lastLines);
  return `${start}\n[${count(text.length - start.length - end.length, "character")} left out]${end}`;
}
