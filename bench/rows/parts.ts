import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startGeminiApi } from "../../test/stand-ins/gemini-api/index.ts";
import type { Model } from "../../test/stand-ins/model.ts";
import { runNode } from "../command.ts";
import { GRAVLOCK } from "../contenders.ts";
import { growth } from "../growth.ts";
import { Machine } from "../machine.ts";
import { atMost, type Finding, mib, thousands } from "../row.ts";
import { writeSource } from "./pack.ts";

const BYTES = 30_000_000;
const LINES_PER_FACT = 200;
/** Once V8's heap has settled, twice the parts may take this many times the memory and still count as flat. */
const MAX_SETTLED_GROWTH = 1.25;
const FACT = /FACT-\d+;/g;

// On the default model, this much would pass the default limit on cost.
const MODEL = "gemini-3.5-flash-lite";

/** Whether every fact in a large tree reaches a model. The model only repeats them, so its skill plays no part. */
export async function parts(): Promise<Finding[]> {
  const large = await askAbout(BYTES);
  const small = await askAbout(BYTES / 10);
  const double = await askAbout(2 * BYTES);
  return [
    {
      measure: "Facts in 30 MB that reach the model once, and the answer",
      ours: `${thousands(large.delivered)}, in ${large.parts} parts`,
      theirs: `planted: ${thousands(large.planted)}`,
      ratio: "",
      target: "all",
      holds: [small, large, double].every(({ delivered, planted }) => delivered === planted),
    },
    ...growth("Its time", `3 MB in ${small.parts} parts`, [[large], [small]]),
    atMost(MAX_SETTLED_GROWTH, {
      measure: `Peak memory for 60 MB in ${double.parts} parts`,
      unit: mib,
      ours: double.mib,
      against: ["30 MB", large.mib],
    }),
  ];
}

async function askAbout(bytes: number) {
  using machine = new Machine();
  const facts = plant(machine, bytes);
  const seen = new Map<string, number>();
  const model: Model = ({ text }) => {
    const found = text.match(FACT) ?? [];
    // A message with files is a part. The others hold the model's own notes.
    if (/^<file-\w+ path=/m.test(text)) for (const fact of found) seen.set(fact, (seen.get(fact) ?? 0) + 1);
    return found.join(" ") || "None.";
  };
  const standIn = await startGeminiApi(model);
  Object.assign(machine.env, standIn.env);
  const asking = runNode(machine, GRAVLOCK, "ask", "@. list the facts", "--json", "--model", MODEL);
  const { stdout, ...cost } = await asking.finally(() => standIn.close());
  const { text, coverage } = JSON.parse(stdout);
  assert(coverage.complete && coverage.read === coverage.files, JSON.stringify(coverage));
  const answered = new Set(text.match(FACT));
  const delivered = facts.filter((fact) => seen.get(fact) === 1 && answered.has(fact)).length;
  return { ...cost, planted: facts.length, delivered, parts: Number(coverage.parts) };
}

/** Real source with a fact on each file's first line and at intervals. A tenth of it is one file, too large for a part. */
function plant(machine: Machine, bytes: number): string[] {
  const facts: string[] = [];
  const newFact = () => {
    facts.push(`FACT-${facts.length};`);
    return facts.at(-1);
  };
  const withFacts = (text: string) =>
    text
      .split("\n")
      .map((line, at) => (at % LINES_PER_FACT === 0 ? `${line} // ${newFact()}` : line))
      .join("\n");
  let joined = "";
  for (const path of writeSource(machine, 0.9 * bytes)) {
    const text = readFileSync(join(machine.cwd, path), "utf8");
    machine.write(path, withFacts(text));
    if (joined.length < 0.1 * bytes) joined += text;
  }
  machine.write("bundle.ts", withFacts(joined));
  return facts;
}
