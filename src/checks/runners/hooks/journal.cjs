// What every hook shares. journals.ts reads what is written here, and environment.ts writes the plan.
const { openSync, readFileSync, writeSync } = require("node:fs");
const { join } = require("node:path");

const FOLDER = process.env.GRAVLOCK_TESTS;
const MAX_MESSAGE_CHARS = 4000;
// Tests replace globals.
const { stringify } = JSON;

const plan = FOLDER ? JSON.parse(readFileSync(join(FOLDER, "plan.json"), "utf8")) : {};
const wanted = plan.only && new Set(plan.only.map(({ file }) => join(file)));

/** Opens the journal of one run of a runner. `file` is the file or folder that it is confined to, if any. */
function startJournal(runner, file) {
  const fd = openSync(newFile("journals"), "a");
  const write = (entry) => writeSync(fd, `${stringify(entry)}\n`);
  write({ event: "start", runner, file });
  return {
    test: (test) => write({ event: "test", ...test, message: textOf(test.message) }),
    crash: (file, error) => write({ event: "crash", file, message: textOf(error) ?? "" }),
    end: () => write({ event: "end" }),
  };
}

/** A name that no other process has. */
function newFile(kind) {
  return join(FOLDER, kind, `${process.hrtime.bigint()}-${process.pid}`);
}

/** Takes our part out of the environment, so that tests see the user's, and what they start is not recorded. */
function leaveEnvironment() {
  for (const { name, value, separator } of plan.additions ?? []) {
    const parts = `${separator}${process.env[name] ?? ""}${separator}`;
    const rest = parts.replace(`${separator}${value}${separator}`, separator).slice(1, -1);
    if (rest) process.env[name] = rest;
    else delete process.env[name];
  }
}

/** Whether this run needs the tests of a file. */
function isWanted(file) {
  return wanted?.has(join(file)) ?? true;
}

function textOf(error) {
  if (error === undefined || error === null || error === "") return undefined;
  const { message = "", stack = "" } = error;
  const told = String(stack).includes(message) ? stack : `${message}\n${stack}`;
  const text = typeof error === "string" ? error : String(told) || require("node:util").inspect(error);
  // The runner's frames and ours say nothing about the failure.
  return text
    .slice(0, 4 * MAX_MESSAGE_CHARS)
    .split("\n")
    .filter((line) => !/^\s+at .*(node:|node_modules)/.test(line) && !line.includes(__dirname))
    .join("\n")
    .slice(0, MAX_MESSAGE_CHARS);
}

module.exports = { isWanted, leaveEnvironment, newFile, plan, startJournal };
