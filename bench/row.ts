/** One line of the table. */
export interface Finding {
  measure: string;
  ours: string;
  /** The peer's figure, or that of the smaller size. */
  theirs: string;
  ratio: string;
  target: string;
  /** Unset for a figure that is shown only to complete the picture. */
  holds?: boolean;
}

/** Measures, and throws if the work that it timed was not really done. */
export type Row = () => Promise<Finding[]>;

export function ms(value: number): string {
  return value < 1000 ? `${Math.round(value)} ms` : `${(value / 1000).toFixed(2)} s`;
}

export function mib(value: number): string {
  return `${value.toFixed(1)} MiB`;
}

export function thousands(value: number): string {
  return value.toLocaleString("en");
}

interface Comparison {
  measure: string;
  unit?: (value: number) => string;
  ours: number;
  /** What it is compared with, and that one's figure. */
  against: [name: string, value: number];
}

/** Our figure as a share of theirs, which may be `limit` at most. */
export function atMost(limit: number | undefined, comparison: Comparison): Finding {
  const ratio = comparison.ours / comparison.against[1];
  const judged =
    limit === undefined ? { target: "" } : { target: `at most ${limit}×`, holds: ratio <= limit };
  return { ...figuresOf(comparison), ratio: `${ratio.toFixed(2)}×`, ...judged };
}

export function timesFaster(least: number, comparison: Comparison): Finding {
  const ratio = comparison.against[1] / comparison.ours;
  const target = `${least}× faster`;
  return { ...figuresOf(comparison), ratio: `${ratio.toFixed(1)}× faster`, target, holds: ratio >= least };
}

function figuresOf({ measure, unit = ms, ours, against: [name, theirs] }: Comparison) {
  return { measure, ours: unit(ours), theirs: `${name}: ${unit(theirs)}` };
}
