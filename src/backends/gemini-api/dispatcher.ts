type Dispatcher = RequestInit["dispatcher"];

// Where undici, which is Node's fetch, keeps its connection pool: newest version first.
const POOLS = ["undici.globalDispatcher.2", "undici.globalDispatcher.1"];

/**
 * fetch's own pool without its limits. It gives up after 300 s of silence, and a model can think for longer.
 * The run's deadline is the only limit that should apply.
 */
export function untimedDispatcher(): Dispatcher {
  // Node makes the pool when it first loads undici.
  void new Headers();
  const pool: Dispatcher = POOLS.map((name) => Reflect.get(globalThis, Symbol.for(name))).find(Boolean);
  return pool?.compose?.(
    (dispatch) => (options, handler) => dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
  );
}
