// npm and npx pass a Ctrl-C on, so one press can arrive twice.
const ECHO_MS = 250;

/** Calls `react` on a signal to stop. A second Ctrl-C finds no listener, and so ends even a busy process. */
export function onSignal(react: () => void): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, react);
  process.once("SIGINT", () => setTimeout(() => process.off("SIGINT", react), ECHO_MS));
}

/** Call this on the first signal, to have the second call `react` and only the third end the process. */
export function onSecondSignal(react: () => void): void {
  process.once("SIGTERM", react);
  setTimeout(() => onSignal(react), ECHO_MS);
}
