export type Waits = typeof WAITS;

/** How long gravlock waits on agy for anything but the answer. */
export const WAITS = {
  /** For `--help`, `--version` and `models`. A start has been seen to take 28 s. */
  probeMs: 30_000,
  /** For a sign that agy took up the first part of a prompt. Then it gets the rest, in case it reads to the end first. */
  silenceMs: 5000,
  /** For agy to save its conversation and exit after its result. A background task can hold it for ever. */
  exitMs: 5000,
  /** For a spare process to be used. */
  idleMs: 300_000,
};
