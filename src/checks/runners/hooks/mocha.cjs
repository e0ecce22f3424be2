const { resolve } = require("node:path");
const { isWanted, leaveEnvironment, plan, startJournal } = require("./journal.cjs");

let journal;

/** mocha's bin may only start a second process. The one that loads the user's `--require` runs the tests. */
function watchStart(helpers) {
  const { handleRequires } = helpers;
  helpers.handleRequires = (...args) => {
    start();
    return handleRequires(...args);
  };
}

function watchRuns({ prototype }) {
  const { run, loadFilesAsync } = prototype;
  let isRunning = false;
  if (loadFilesAsync) {
    prototype.loadFilesAsync = async function (...args) {
      if (!isRunning) start();
      try {
        return await loadFilesAsync.apply(this, args);
      } catch (error) {
        // One file that does not load stops them all.
        if (!isRunning) journal.crash(undefined, error);
        throw error;
      }
    };
  }
  prototype.run = function (...args) {
    // A test has made a mocha of its own.
    if (isRunning) return run.apply(this, args);
    isRunning = true;
    start();
    prepare(this);
    // Up to version 6, this is what loads the files. No test runs before the next tick.
    let runner;
    try {
      runner = run.apply(this, args);
    } catch (error) {
      journal.crash(undefined, error);
      throw error;
    }
    trim(this.suite);
    listen(runner, this.options.parallel);
    return runner.prependListener("end", () => {
      journal.end();
      journal = undefined;
      isRunning = false;
    });
  };
}

function start() {
  if (journal) return;
  journal = startJournal("mocha");
  leaveEnvironment();
}

function prepare(mocha) {
  const { options } = mocha;
  options.bail = false;
  if (plan.only) options.failZero = false;
  if (options.parallel) {
    // Only a worker knows which tests a hook kept from running.
    options.failHookAffectedTests = true;
    mocha.files = mocha.files.filter((file) => isWanted(resolve(file)));
  }
}

// All files are loaded even for a rerun: they share one process, and a test may lean on what another set up.
function trim(suite) {
  suite.bail(false);
  suite.tests = suite.tests.filter(({ file }) => !file || isWanted(file));
  suite.suites.forEach(trim);
}

function listen(runner, isParallel) {
  const keyOf = (test) => `${test.file} ${test.fullTitle()}`;
  const told = new Set();
  const tell = (test, status, message) => {
    told.add(keyOf(test));
    journal?.test({ file: test.file, names: test.titlePath(), status, message });
  };
  const isDue = (test) =>
    !told.has(keyOf(test)) && runner._grep.test(test.fullTitle()) !== Boolean(runner._invert);
  runner.on("pass", (test) => tell(test, "passed"));
  runner.on("pending", (test) => tell(test, "skipped"));
  runner.on("fail", (failed, error) => {
    if (failed.type === "test") return tell(failed, "failed", error);
    const before = told.size;
    if (failed.type === "hook" && !isParallel)
      failed.parent.eachTest(
        (test) => isDue(test) && tell(test, test.isPending() ? "skipped" : "failed", error),
      );
    if (told.size === before) journal?.crash(failed.file ?? error?.file, error);
    return undefined;
  });
}

module.exports = { watchRuns, watchStart };
