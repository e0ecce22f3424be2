import { execSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { DATA, type Session } from "./session.ts";

type Args = Record<string, string>;

interface Tool {
  permission: string;
  perform(target: string, args: Args): string;
}

const KNOWN: Record<string, Tool> = {
  read_file: { permission: "read_file", perform: (path) => readFileSync(path, "utf8") },
  write_file: { permission: "write_file", perform: (path, args) => write(path, args.Content ?? "") },
  edit_file: {
    permission: "write_file",
    perform(path, { Target = "", Replacement = "" }) {
      const text = readFileSync(path, "utf8");
      if (!text.includes(Target)) throw new Error("the target text was not found");
      return write(path, text.split(Target).join(Replacement));
    },
  },
  run_command: {
    permission: "command",
    perform: (line) => execSync(line, { encoding: "utf8", stdio: "pipe" }),
  },
  manage_task: { permission: "", perform: () => "No tasks." },
};

export const TOOLS = Object.keys(KNOWN);

export interface Performed {
  output: string;
  isError: boolean;
  /** The permission that it would have had to ask for, which ends the turn. */
  softDenied?: string;
}

/** Really does what the call asks, unless this build's permissions stop it. */
export function perform(session: Session, name: string, args: Args): Performed {
  const tool = KNOWN[name];
  if (!tool) return { output: `unknown tool: ${name}`, isError: true };
  const { permission } = tool;
  const target = permission === "command" ? (args.CommandLine ?? "") : resolve(args.Path ?? "");
  const {
    deny = [],
    ask = [],
    allow = [],
  } = session.since("1.1.4") ? (settingsOf(session).permissions ?? {}) : {};
  const covers = (rule: string) => {
    const [, kind, scope = ""] = /^(\w+)\((.*)\)$/s.exec(rule) ?? [];
    return kind === permission && (scope === "*" || isUnder(target, scope));
  };
  if (deny.some(covers)) {
    return { output: `Permission denied for ${permission}(${target}). Matches a deny rule.`, isError: true };
  }
  if (ask.some(covers) || (!allow.some(covers) && needsApproval(session, permission, target))) {
    return {
      output: `user denied permission for ${permission}(${target})`,
      isError: true,
      softDenied: permission,
    };
  }
  try {
    return { output: tool.perform(target, args), isError: false };
  } catch (error) {
    return { output: String(error), isError: true };
  }
}

/** settings.json, with each top-level key of `--settings` put in place of its own. */
export function settingsOf({ flags }: Session) {
  const read = (path: string) => (existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {});
  const given = flags.settings ?? "{}";
  return {
    ...read(join(DATA, "settings.json")),
    ...(given.startsWith("{") ? JSON.parse(given) : read(given)),
  };
}

// Reports differ on what is asked about, so from 1.5.7 this takes the worst of them: nothing is.
function needsApproval({ since, flags }: Session, permission: string, target: string): boolean {
  if (!since("1.1.3") || since("1.5.7") || flags["dangerously-skip-permissions"]) return false;
  const inWorkspace = isUnder(target, flags["add-dir"] ?? process.cwd());
  if (permission === "write_file") return !(inWorkspace && flags.mode === "accept-edits");
  return permission === "command" || (permission === "read_file" && !inWorkspace);
}

function isUnder(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder + sep);
}

function write(path: string, text: string): string {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return `Wrote ${path}.`;
}
