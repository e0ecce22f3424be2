// `go test -exec` has this run each package's test binary, in the package's folder. So does `go run`.
const { readFileSync } = require("node:fs");
const { dirname, join } = require("node:path");
const { follow, pass } = require("./follow.cjs");
const { leaveEnvironment, plan, startJournal } = require("./journal.cjs");

// With this flag, which came with Go 1.20, the testing package puts a mark before each line of its own.
const FRAMED = "-test.v=test2json";
const MARK = "\x16";
const STATUSES = { PASS: "passed", FAIL: "failed", SKIP: "skipped" };
const MAX_KEPT_CHARS = 4000;

const [binary, ...args] = process.argv.slice(2);
const isTest = process.env.GRAVLOCK_TESTS && /\.test(\.exe)?$/.test(binary);
const isListing = args.some((arg) => arg.startsWith("-test.list"));
if (isTest && !isListing && readFileSync(binary).includes("test2json")) runPackage(process.cwd());
else pass(binary, args);

async function runPackage(folder) {
  const wanted = plan.only?.filter(({ file }) => [join(file), dirname(file)].includes(folder));
  const journal = startJournal("go test", folder);
  leaveEnvironment();
  if (wanted?.length === 0) return journal.end();
  const own = args.filter((arg) => !/^-test\.(v|failfast)(=|$)/.test(arg));
  const run = { current: "", printed: new Map(), hasFailed: false, hasEnded: false, panic: undefined };
  const status = await follow(binary, [FRAMED, ...filterFor(wanted), ...own], (line) => {
    const [text, frame] = line.split(MARK);
    if (text || frame === undefined) keep(run, text);
    if (frame !== undefined) hear(run, frame, (test) => journal.test({ file: folder, ...test }));
    return shown(line, text, frame);
  });
  if (!run.hasEnded || (status !== 0 && !run.hasFailed))
    journal.crash(folder, run.panic ?? run.printed.get(""));
  return journal.end();
}

// It goes first, so that a -run of the user's own overrides it.
function filterFor(wanted) {
  if (!wanted?.every(({ name }) => name)) return [];
  return [`-test.run=^(${[...new Set(wanted.map(({ name }) => name.split(" › ")[0]))].join("|")})$`];
}

function keep(run, line) {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: newer versions mark errors with these
  const text = `${line.replace(/[\x0e\x0f]/g, "")}\n`;
  const printed = run.printed.get(run.current) ?? "";
  run.printed.set(run.current, (printed + text).slice(-MAX_KEPT_CHARS));
  if (/^(panic|fatal error): /.test(text)) run.panic ??= "";
  if (run.panic?.length < MAX_KEPT_CHARS) run.panic += text;
}

function hear(run, frame, tell) {
  const [, turn] = /^=== (?:RUN|CONT|NAME) *(\S*)/.exec(frame) ?? [];
  const [, word, name] = /^ *--- (PASS|FAIL|SKIP): (\S+) \(/.exec(frame) ?? [];
  run.current = turn ?? (name ? "" : run.current);
  run.hasEnded ||= frame === "PASS" || frame === "FAIL";
  if (!name) return;
  run.hasFailed ||= word === "FAIL";
  const message = word === "PASS" ? undefined : run.printed.get(name);
  run.printed.delete(name);
  tell({ names: name.split("/"), status: STATUSES[word], message });
}

/** As near as can be to what the user's own flags would have printed. */
function shown(line, text, frame) {
  if (frame === undefined || args.includes(FRAMED)) return line;
  const hidden = args.includes("-test.v=true") ? /^=== NAME/ : /^(=== | *--- (PASS|SKIP))/;
  return hidden.test(frame) ? text || undefined : text + frame;
}
