/** Every wait, so that tests can scale them down. */
export interface Patience {
  /** For a connection to be made, through any proxy. */
  connectMs: number;
  /** The wait before the first retry, which doubles each time. */
  backoffMs: number;
  retries: number;
  /** The most that one request waits between its tries, in all. */
  maxWaitMs: number;
  /** How long a connection to a background run is trusted before it is made anew. */
  reconnectMs: number;
  pollMs: number;
  /** How many polls in a row may fail, as they do when Google says 404 for a run that it has just accepted. */
  failedPolls: number;
  /** For each request that must go through although the run was cancelled. */
  graceMs: number;
}

export const PATIENCE: Patience = {
  connectMs: 10_000,
  backoffMs: 1_000,
  retries: 3,
  maxWaitMs: 120_000,
  reconnectMs: 120_000,
  pollMs: 5_000,
  failedPolls: 12,
  graceMs: 5_000,
};
