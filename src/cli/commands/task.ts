import { type Command, Option } from "commander";
import { recoverIfNeeded } from "../../changes/recover.ts";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { DEFAULT_PAGE_BYTES, type Document } from "../../present/pages.ts";
import { PARTIAL_LABEL } from "../../present/reply.ts";
import {
  argumentsFor,
  type Face,
  type OfferedArgument,
  type RecordedWork,
  type Task,
} from "../../tasks/task.ts";
import { colourDiff } from "../colour-diff.ts";
import { backendOption, collect, jsonOption, kebab, parseOptions, rootOption } from "../options.ts";
import { printExactly, printFormatted } from "../print.ts";
import { EXIT, type Shell } from "../shell.ts";
import { readPrompt } from "../stdin.ts";
import { LiveView } from "../terminal.ts";

const SETTING_OPTIONS = { backend: backendOption, root: rootOption };

/** Makes a command of a task's definition. */
export function registerTask(program: Command, shell: Shell, task: Task): void {
  const { description, positional, piped, settings = [] } = task.command;
  const command = program.command(task.name).description(description);
  for (const offered of argumentsFor("command", task.arguments)) {
    if (offered.name === positional) command.argument(termFor(offered, piped), offered.json.description);
    else command.addOption(optionFor(offered));
  }
  for (const setting of settings) command.addOption(SETTING_OPTIONS[setting]());
  command.addOption(jsonOption()).action(() => runTask(shell, task, command));
}

function termFor({ name, placeholder = name, isRequired, json }: OfferedArgument, piped = false): string {
  const term = piped || json.type === "array" ? `${placeholder}...` : placeholder;
  return isRequired && !piped ? `<${term}>` : `[${term}]`;
}

function optionFor({ name, short, placeholder, json }: OfferedArgument): Option {
  const { type, description = "" } = json;
  if (json.default === true) return new Option(`--no-${kebab(name)}`, `Do not ${description.toLowerCase()}`);
  const flags = `${short ? `-${short}, ` : ""}--${kebab(name)}`;
  if (type === "boolean") return new Option(flags, description);
  const isNumber = type === "integer" || type === "number";
  const term = `${flags} <${placeholder ?? (isNumber ? "n" : "text")}>`;
  if (type === "array") return new Option(term, `${description}; can be repeated`).argParser(collect);
  const option = new Option(term, description).default(json.default);
  if (isNumber) return option.argParser(Number);
  return json.enum ? option.choices(json.enum) : option;
}

async function runTask(shell: Shell, task: Task, command: Command): Promise<void> {
  const { positional, piped, optionalWith = "", ifFailed } = task.command;
  const values = optionValues(task, command);
  const input = piped
    ? await readPrompt(shell, command.args, { isOptional: optionalWith in values })
    : undefined;
  if (positional) values[positional] = input?.prompt ?? command.processedArgs[0];
  const args = parseOptions(task.arguments, values);
  shell.runsInCi = task.command.runsInCi ?? false;
  const face: Face<void> = {
    by: "command line",
    services: shell.services,
    signal: shell.signal,
    pasted: input?.pasted,
    stdin: process.stdin,
    ...(!shell.json && { stdout: process.stdout.isTTY ? "terminal" : "pipe" }),
    workspace: (asked) => shell.workspace(asked),
    record: (work) => record(shell, task, work),
    async show(result, document) {
      shell.notify(result.notices);
      print(shell, result, document);
    },
  };
  try {
    await task.run(args, face);
  } catch (error) {
    shell.fail(error, await ifFailed?.(toGravlockError(error)));
  }
}

/** Commander makes `--no-verify` a value of `--verify`, and a task has an argument for each. */
function optionValues(task: Task, command: Command): Record<string, unknown> {
  const entries = Object.entries(command.opts()).map(([name, value]) => {
    const negated = `no${name.replace(/^./, (first) => first.toUpperCase())}`;
    return value === false && negated in task.arguments.shape ? [negated, true] : [name, value];
  });
  return Object.fromEntries(entries);
}

/** Runs in the foreground: the result goes to stdout, and all else to stderr. */
async function record<Result extends object>(
  shell: Shell,
  task: Task,
  work: RecordedWork<Result>,
): Promise<void> {
  if (work.format && shell.json)
    throw new GravlockError("invalid_usage", "--format and --json each choose the output.", "Give one.");
  const { performTask } = await import("../../tasks/perform.ts");
  const { kind = task.name, streams = false } = work;
  const view = new LiveView(streams && !shell.json && !shell.isLogged);
  const { ending } = await performTask(shell.services, work, {
    kind,
    title: kind,
    pageBytes: DEFAULT_PAGE_BYTES,
    signal: shell.signal,
    onEvent: (event) => view.show(event),
    prepare: async (run) => run.notify(...(await recoverIfNeeded(run.services, run.signal))),
  });
  const streamed = view.finish().trim();
  const { run, notices, session, cost } = ending;
  shell.notify(notices);
  if (work.format) printFormatted(shell, work.format(ending));
  if (!ending.error) {
    const document = work.present(ending.result);
    const rest = work.format ? { ...document, blocks: [] } : document;
    return print(shell, { run, ...ending.result, cost, notices }, rest, streamed);
  }

  const partial = ending.error.partialText?.trim();
  if (partial && !shell.json)
    shell.say(partial === streamed ? "The answer above is partial." : `${PARTIAL_LABEL}\n${partial}`);
  shell.fail(ending.error, { run, ...(await task.command.ifFailed?.(ending.error)), session, cost, notices });
  if (session) shell.say(`session: ${session}`);
}

function print(shell: Shell, result: object, document: Document, streamed = ""): void {
  const { heading, blocks, footer = "", verbatim, failed, exit = failed ? "failed" : "done" } = document;
  const text = [heading?.(1, 1), ...blocks].filter(Boolean).join("\n\n");
  if (document.bytes) printExactly(shell, document.bytes);
  else if (document.isDiff && !shell.json) printExactly(shell, colourDiff(text, shell.host.env));
  else if (verbatim && !shell.json && !process.stdout.isTTY) printExactly(shell, text);
  else if (document.afterStream?.streamed === streamed)
    shell.result(result, `\n${document.afterStream.text}`);
  else shell.result(result, text === streamed ? "" : text);
  if (!shell.json) shell.say(footer);
  shell.status = EXIT[exit];
}
