import { builtIn, type Decision, decide, withDefaults } from "../decision.ts";
import type { Policy, Rules } from "../policy.ts";
import { explainFiles, type Place } from "./files.ts";
import { type CommandLine, type Part, parseCommandLine } from "./parse.ts";
import { amountsTo, mightAmountTo, startsWith } from "./prefixes.ts";

export interface CommandSubject extends Place {
  kind: "command";
  command: string;
}

const MAX_SHOWN_CHARS = 120;

// Windows' shells do not quote or escape as the one that we parse does. These characters mean the same to all.
const UNLIKE_ON_WINDOWS = /[^\w ./:=,+"&|>\\-]|\\\W|&>/;

export function explainCommand(policy: Policy, subject: CommandSubject): Decision[] {
  const line = parseCommandLine(subject.command);
  if (line.fault) return [decide(builtIn("commands", line.fault.reason), "The command", line.fault.code)];
  const obstacle = subject.sandboxed ? undefined : obstacleWithoutSandbox(policy, line, subject.command);
  return [
    ...explainFiles(policy, line, subject),
    ...line.parts.flatMap((part) => explainPart(policy, part)),
    ...(obstacle
      ? [decide(builtIn("sandbox", `there is no sandbox, ${obstacle}`), "The command", "no_sandbox")]
      : []),
  ];
}

function explainPart({ written, defaults }: Policy, part: Part): Decision[] {
  const matching = ({ commands }: Rules) =>
    commands.filter(({ decision, prefix }) => (decision === "allow" ? startsWith : amountsTo)(part, prefix));
  const certain = withDefaults(matching(written), matching(defaults));
  // Someone who forbids a command must not be got round by `$X`. With no such rule, the sandbox is enough.
  const possible = written.commands.filter(
    (rule) => rule.decision !== "allow" && !certain.includes(rule) && mightAmountTo(part, rule.prefix),
  );
  const what = `Running \`${shown(part)}\``;
  return [
    ...certain.map((rule) => decide(rule, what)),
    ...possible.map((rule) =>
      decide(rule, `${what}, which could turn out to be \`${rule.prefix.join(" ")}\`,`),
    ),
  ];
}

function obstacleWithoutSandbox(policy: Policy, line: CommandLine, command: string): string | undefined {
  const allowed = policy.written.commands.filter(({ decision }) => decision === "allow");
  const howToAllow = (words: string) =>
    `To allow it, add ${JSON.stringify({ prefix: words, decision: "allow" })} to policy.commands in your config.json`;
  if (!line.isStatic || (policy.platform === "win32" && UNLIKE_ON_WINDOWS.test(command))) {
    return "and its text does not tell all that it would run. Write it in plain words, and allow those under policy.commands in your config.json";
  }
  const stranger = line.parts.find((part) => !allowed.some(({ prefix }) => startsWith(part, prefix)));
  if (!stranger) return undefined;
  const plainWords = stranger.words.slice(0, 2).filter(({ value }) => /^[\w./:@=-]+$/.test(value));
  const prefix = shown({ ...stranger, words: plainWords });
  return `and no rule of yours allows \`${shown(stranger)}\`${prefix && `. ${howToAllow(prefix)}`}`;
}

function shown({ assignments, words }: Part): string {
  const text = [...assignments, ...words.map(({ value }) => value)].join(" ");
  return text.length > MAX_SHOWN_CHARS ? `${text.slice(0, MAX_SHOWN_CHARS)}…` : text;
}
