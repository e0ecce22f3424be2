/** What one test did in one run of the check. */
export interface TestResult {
  /** With the groups around it, as in `cart › takes the discount off`. It holds no line number or time. */
  name: string;
  /** From the workspace, with forward slashes: its file or, where the runner knows no more, its package's folder. */
  file?: string;
  status: "passed" | "failed" | "skipped";
  /** Why it failed, or was skipped. */
  message?: string;
  /** It is a whole program, of which only the exit status is known. */
  isOpaque?: boolean;
}

/** Tests that never gave a result: they did not load or compile, or their process ended under them. */
export interface Crash {
  /** As in `TestResult`, and a folder covers what lies directly in it. Without one, it may be any of the tests. */
  file?: string;
  message: string;
}

/** What the test runners in one run of the check reported. */
export interface TestResults {
  /** The runners that started, even if they found no test. With none, the check counts as one test. */
  runners: string[];
  /** In a stable order. Two may share a file and a name. */
  tests: TestResult[];
  crashes: Crash[];
}
