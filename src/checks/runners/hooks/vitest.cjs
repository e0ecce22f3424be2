const { realpathSync } = require("node:fs");
const { createRequire } = require("node:module");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");
const { isWanted, leaveEnvironment, plan, startJournal } = require("./journal.cjs");

const RUNS_NO_TESTS = /^(list|bench|init|complete|-v|--version|-h|--help|--clearCache|--list-?[tT]ags)$/;
const FOR_TERMINALS = ["default", "basic", "verbose", "dot", "tree", "agent", "minimal"];

let journal;
let namesReporter;

function watchCommand() {
  const { argv } = process;
  const end = argv.includes("--") ? argv.indexOf("--") : argv.length;
  const own = argv.slice(2, end);
  if (RUNS_NO_TESTS.test(own[0] ?? "")) return;
  journal = startJournal("vitest");
  leaveEnvironment();
  namesReporter = own.some((word) => /^--reporter(=|$)/.test(word));
  const added = [
    ...(own.includes("--run") ? [] : ["--run"]),
    ...(namesReporter ? [] : ["--reporter=default"]),
    `--reporter=${join(__dirname, "vitest-reporter.mjs")}`,
  ];
  argv.splice(end, 0, ...added);
}

class Reporter {
  /** A failed hook marks its tests as skipped too, so those that ask for it are noted beforehand. */
  skipped = new Set();

  async onInit(vitest) {
    this.vitest = vitest;
    for (const { config } of [vitest, ...vitest.projects]) config.bail = 0;
    if (plan.only) narrow(vitest);
    if (!namesReporter) await restoreReporters(vitest);
    // Before version 3, no reporter hears that there was no file to run.
    process.on("exit", () => this.filesFound === 0 && journal.end());
    const finder = vitest.specifications ?? vitest;
    const { filterTestsBySource } = finder;
    finder.filterTestsBySource = async (...args) => {
      const found = await filterTestsBySource.apply(finder, args);
      const wanted = found.filter((each) => isWanted(each.moduleId ?? each[1]));
      this.filesFound = wanted.length;
      return wanted;
    };
  }

  onCollected(tasks = []) {
    for (const task of tasks) {
      if (task.mode === "skip" || task.mode === "todo") this.skipped.add(task.id);
      this.onCollected(task.tasks);
    }
  }

  onFinished(_files, errors = []) {
    if (this.hasEnded) return;
    this.hasEnded = true;
    for (const file of this.vitest.state.getFiles()) this.tellSuite(file, file.filepath, []);
    for (const error of errors) journal.crash(error?.VITEST_TEST_PATH, error);
    journal.end();
  }

  // The names that version 3 brought, and version 4 has alone.
  onTestModuleCollected({ task }) {
    this.onCollected([task]);
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules, errors);
  }

  /** Gives the number of tests that an error outside them kept from running. */
  tellSuite(suite, file, groups, outerError) {
    const ownError = suite.result?.errors?.[0];
    let kept = 0;
    for (const task of suite.tasks) {
      const names = [...groups, task.name];
      const error = ownError ?? outerError;
      const { state, errors, note } = task.result ?? {};
      const tell = (status, message) => journal.test({ file, names, status, message });
      if (task.tasks) kept += this.tellSuite(task, file, names, error);
      else if (state === "fail") tell("failed", errors?.[0]);
      else if (state === "pass") tell(task.fails ? "skipped" : "passed");
      else if (error && !this.skipped.has(task.id)) {
        kept++;
        tell("failed", error);
      } else if (state === "skip" || task.mode !== "run") tell("skipped", note);
    }
    if (ownError && kept === 0) journal.crash(file, ownError);
    return kept;
  }
}

/** A few files cannot reach the project's thresholds for coverage, and one package may have none of them. */
function narrow(vitest) {
  vitest.config.passWithNoTests = true;
  for (const { config } of [vitest, ...vitest.projects]) config.coverage.enabled = false;
  Object.defineProperty(vitest, "coverageProvider", { value: null, writable: true });
}

/** `--reporter` has displaced those in the project's config, whose files a later step may read. */
async function restoreReporters(vitest) {
  const configured = [(vitest.vite ?? vitest.server).config.test?.reporters ?? []].flat();
  for (const entry of configured) {
    const [name, options = {}] = [entry].flat();
    if (FOR_TERMINALS.includes(name)) continue;
    const reporter = typeof name === "string" ? new (await reporterNamed(name, vitest))(options) : name;
    vitest.reporters.push(reporter);
    await reporter.onInit?.(vitest);
  }
}

async function reporterNamed(name, vitest) {
  const own = createRequire(realpathSync(process.argv[1]));
  const { ReportersMap } = await import(pathToFileURL(own.resolve("vitest/reporters")));
  if (ReportersMap[name]) return ReportersMap[name];
  const id = name === "html" ? "@vitest/ui/reporter" : name;
  return (await (vitest.import?.(id) ?? vitest.runner.executeId(id))).default;
}

module.exports = { Reporter, watchCommand };
