const { isWanted, leaveEnvironment, plan, startJournal } = require("./journal.cjs");

const STATUSES = { passed: "passed", failed: "failed" };

let journal;
let filesFound;

/** jest loads this file as one more reporter. */
module.exports = class Reporter {
  /** `--reporters` would replace the project's own, so ours joins the settings once jest has read them. */
  static watchConfig(jestConfig) {
    const { readConfigs } = jestConfig;
    jestConfig.readConfigs = async (argv, ...rest) => {
      const read = await readConfigs({ ...argv, watch: false, watchAll: false }, ...rest);
      if (argv.listTests || argv.showConfig || argv.clearCache) return read;
      journal = startJournal("jest");
      leaveEnvironment();
      // With no file to run, jest exits and tells no reporter.
      process.on("exit", () => filesFound === 0 && journal.end());
      const globalConfig = {
        ...read.globalConfig,
        ...(plan.only && { passWithNoTests: true, collectCoverage: false }),
        bail: 0,
        reporters: [...(read.globalConfig.reporters ?? [["default", {}]]), [__filename, {}]],
      };
      return { ...read, globalConfig: Object.freeze(globalConfig) };
    };
  }

  static watchSearch({ SearchSource: { prototype } }) {
    const { getTestPaths } = prototype;
    prototype.getTestPaths = async function (...args) {
      const found = await getTestPaths.apply(this, args);
      const tests = found.tests.filter(({ path }) => isWanted(path));
      filesFound = (filesFound ?? 0) + tests.length;
      return { ...found, tests };
    };
  }

  onTestResult({ path: file }, { testResults, testExecError, failureMessage }) {
    for (const { ancestorTitles, title, status, failing, failureMessages } of testResults) {
      journal.test({
        file,
        names: [...ancestorTitles, title],
        status: (failing && status === "passed" ? undefined : STATUSES[status]) ?? "skipped",
        message: failureMessages.join("\n"),
      });
    }
    if (testExecError) journal.crash(file, failureMessage ?? testExecError);
  }

  onRunComplete(_contexts, { runExecError }) {
    if (runExecError) journal.crash(undefined, runExecError);
    journal.end();
  }
};
