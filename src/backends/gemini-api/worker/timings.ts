/** Every wait of a worker, so that tests can scale them down. */
export interface Timings {
  /** Between heartbeats on the socket, and between renewals over HTTP. */
  heartbeatMs: number;
  /** How long a lease lasts with no sign of life. */
  leaseMs: number;
  /** Before the first reconnect. It doubles each time. */
  backoffMs: number;
  reconnects: number;
  /** Between requests for work, unless the server names a wait. */
  pollMs: number;
  maxPollMs: number;
  /** How long an interaction that yielded may stay away before its change is judged. */
  quietMs: number;
  /** How long the call or the check in hand may go on once the worker is told to stop. */
  graceMs: number;
}

export const TIMINGS: Timings = {
  heartbeatMs: 5_000,
  leaseMs: 15_000,
  backoffMs: 200,
  reconnects: 3,
  pollMs: 2_000,
  maxPollMs: 300_000,
  quietMs: 60_000,
  graceMs: 20_000,
};
