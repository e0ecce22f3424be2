// Stands in for `cargo test`. Stable Rust reports tests only as text, so that is read, one binary at a time.
const { existsSync } = require("node:fs");
const { basename, dirname, join } = require("node:path");
const { stripVTControlCharacters } = require("node:util");
const { follow, pass } = require("./follow.cjs");
const { leaveEnvironment, startJournal } = require("./journal.cjs");

const CARGO = process.platform === "win32" ? "cargo.exe" : "cargo";
const HEADING = /^ {5}Running .*\((.+)\)$|^ {3}Doc-tests (\S+)$/;
const SUMMARY = /^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; /;
const STATUSES = { ok: "passed", FAILED: "failed", ignored: "skipped" };
// Those that hide the lines that we read, or let a test print among them.
const DROPPED = /^(-q|--quiet|-v+|--verbose|--no-fail-fast|--no-?capture)$/;

const args = process.argv.slice(2);
const at = args.findIndex((arg) => !/^[+-]/.test(arg));
const isOwnFormat = args.some((arg) => /^(--(no-run|list|help|message-format|format)(=|$)|-h$)/.test(arg));
if (["test", "t"].includes(args[at]) && !isOwnFormat) runTests();
else pass(CARGO, args);

async function runTests() {
  const journal = startJournal("cargo test");
  leaveEnvironment();
  delete process.env.RUST_TEST_NOCAPTURE;
  process.env.CARGO_TERM_QUIET = "false";
  const added = ["--no-fail-fast", "--message-format=json-render-diagnostics"];
  const words = args.flatMap((arg, index) =>
    DROPPED.test(arg) ? [] : [arg, ...(index === at ? added : [])],
  );
  const targets = new Map();
  let binary = { lines: [] };
  const status = await follow(CARGO, words, (raw) => {
    const line = stripVTControlCharacters(raw);
    if (!binary.target && line.startsWith('{"reason":')) return noteTarget(JSON.parse(line), targets);
    const [, program, crate] = HEADING.exec(line) ?? [];
    const key = program ? basename(program) : `doc ${crate}`;
    if (targets.has(key)) {
      if (binary.target) tellBinary(binary, journal);
      binary = { target: targets.get(key), lines: [] };
      targets.delete(key);
    } else binary.lines.push(line);
    return raw;
  });
  if (binary.target) tellBinary(binary, journal);
  else if (status !== 0) journal.crash(undefined, binary.lines.join("\n").replace(/^.*?^(?=error)/ms, ""));
  journal.end();
}

function noteTarget({ target, executable, profile, manifest_path: manifest }, targets) {
  if (executable && profile.test) targets.set(basename(executable), { source: target.src_path, ...target });
  if (target?.doctest) targets.set(`doc ${target.name.replaceAll("-", "_")}`, { crate: dirname(manifest) });
}

function tellBinary({ target, lines }, journal) {
  const runs = runsIn(lines);
  const file = target.kind?.includes("test") ? target.source : undefined;
  // A target with `harness = false` prints what it likes.
  if (runs.length === 0 && target.source) {
    const hasFailed = lines.some((line) => line.startsWith("error: test failed"));
    const result = hasFailed ? { status: "failed", message: lines.join("\n") } : { status: "passed" };
    journal.test({ file: target.source, ...result, isOpaque: true });
  }
  for (const { tests, messages, counts, total } of runs) {
    const found = Object.values(STATUSES).map((each) => tests.filter(({ status }) => status === each).length);
    // A test can write past the capture. If the lines do not add up, none of them is believed.
    const addsUp = counts ? String(found) === String(counts) : tests.length < total;
    // An item's doc tests share a name, so their lines must keep them in order.
    if (target.crate) tests.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    for (const { name, status, reason } of addsUp ? tests : [])
      journal.test({ ...placeOf(name, target), status, message: messages.get(name)?.join("\n") ?? reason });
    if (!counts || !addsUp) journal.crash(file, lines.slice(-30).join("\n"));
  }
}

/** Doc tests make several runs. What tests printed comes after a run's results, and may look like anything. */
function runsIn(lines) {
  const runs = [];
  let run;
  for (const line of lines) {
    const total = /^running (\d+) tests?$/.exec(line)?.[1];
    if (total && (!run || (run.counts && !run.message))) {
      run = { total: Number(total), tests: [], messages: new Map() };
      runs.push(run);
    } else if (run) hear(run, line);
  }
  return runs;
}

function hear(run, line) {
  const counts = SUMMARY.exec(line)?.slice(1);
  const owner = /^---- (.+) stdout ----$/.exec(line)?.[1];
  if (counts) run.counts = counts;
  if (/^(failures|successes):$/.test(line)) Object.assign(run, { isPast: true, message: undefined });
  else if (owner) {
    run.message = [];
    run.messages.set(owner, run.message);
  } else if (run.isPast) run.message?.push(line);
  else if (!run.counts) hearResult(run, line);
}

// On one thread, a test's name comes before it runs, and what its child processes print before its result.
function hearResult(run, line) {
  const [, name = run.open, rest = line] = /^test (.+?) \.\.\. (.*)$/.exec(line) ?? [];
  const [, word, reason] = /^(ok|FAILED|ignored)(?:, (.*))?$/.exec(rest) ?? [];
  run.open = word ? undefined : name;
  if (name && word)
    run.tests.push({ name: name.replace(/ - should panic$/, ""), status: STATUSES[word], reason });
}

function placeOf(name, { source, crate }) {
  if (source) return { file: moduleFile(source, name.split("::")), names: name.split("::") };
  const [, path = "", item] = /^(.+?) - (.*?) ?\(line \d+\)/.exec(name) ?? [];
  // The path is from the root of cargo's workspace, which is the crate's folder or one above it.
  let root = crate;
  while (!existsSync(join(root, path)) && root !== dirname(root)) root = dirname(root);
  return { file: join(root, path), names: ["doc test", ...(item ? [item] : [])] };
}

function moduleFile(source, names) {
  let [file, folder] = [source, dirname(source)];
  for (const name of names.slice(0, -1)) {
    folder = join(folder, name);
    file = [`${folder}.rs`, join(folder, "mod.rs")].find((each) => existsSync(each)) ?? file;
  }
  return file;
}
