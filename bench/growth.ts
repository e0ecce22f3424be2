import type { Cost } from "./command.ts";
import { atMost, type Finding, mib } from "./row.ts";
import { medianOf } from "./sample.ts";

/** What "bounded" is taken to mean: ten times the work may take this many times the memory. */
const MAX_MEMORY_GROWTH = 4;

/** Compares the cost of ten times the work with that of the work. */
export function growth(measure: string, smaller: string, [large, small]: [Cost[], Cost[]]): Finding[] {
  return [
    atMost(10, { measure, ours: medianOf(large, "ms"), against: [smaller, medianOf(small, "ms")] }),
    atMost(MAX_MEMORY_GROWTH, {
      measure: "Its peak memory",
      unit: mib,
      ours: medianOf(large, "mib"),
      against: [smaller, medianOf(small, "mib")],
    }),
  ];
}
