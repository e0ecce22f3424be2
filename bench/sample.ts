type Trial<Sample> = (round: number) => Promise<Sample>;

/** Runs two trials by turns, each going first in every other round, so that a change in load falls on both. */
export async function interleave<Sample>(
  rounds: number,
  first: Trial<Sample>,
  second: Trial<Sample>,
): Promise<[Sample[], Sample[]]> {
  const [firsts, seconds]: [Sample[], Sample[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    if (round % 2 === 0) firsts.push(await first(round));
    seconds.push(await second(round));
    if (round % 2 === 1) firsts.push(await first(round));
  }
  return [firsts, seconds];
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function medianOf<Key extends string>(samples: readonly Record<Key, number>[], key: Key): number {
  return median(samples.map((sample) => sample[key]));
}

/** In milliseconds. */
export async function timeOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
