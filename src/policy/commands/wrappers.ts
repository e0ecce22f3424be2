import { isOption, programOf, UNKNOWN, type Word } from "./word.ts";

/** What a command runs in its turn: a program with its arguments, or words to be read as shell source. */
type Inner = { words: Word[] } | { source: Word[] };

interface Wrapper {
  /** The options that take the next word as their value. */
  valued?: RegExp;
  /** How many words stand between the options and the command. */
  operands?: number;
}

const WRAPPERS = new Map<string, Wrapper>(
  Object.entries({
    builtin: {},
    busybox: {},
    command: {},
    doas: { valued: /^-[uC]$/ },
    env: { valued: /^(-\w*[uCP]|--(unset|chdir))$/ },
    exec: { valued: /^-a$/ },
    flock: { valued: /^-[wE]$/, operands: 1 },
    ionice: { valued: /^-[cn]$/ },
    nice: { valued: /^(-n|--adjustment)$/ },
    nohup: {},
    setsid: {},
    stdbuf: { valued: /^-[ioe]$/ },
    sudo: { valued: /^(-\w*[ughpCDRTU]|--(user|group|chdir))$/ },
    time: { valued: /^(-[fo]|--(format|output))$/ },
    timeout: { valued: /^(-[sk]|--(signal|kill-after))$/, operands: 1 },
    xargs: { valued: /^(-\w*[adEILnPs]|--(max-args|max-procs|delimiter|arg-file))$/ },
  }),
);
const SHELLS = ["sh", "bash", "dash", "ash", "ksh", "zsh"];

export function innerCommandsOf([name, ...args]: Word[]): Inner[] {
  const program = programOf(name?.value);
  if (SHELLS.includes(program)) return shellSource(args);
  if (program === "eval") return [{ source: args }];
  if (program === "trap") return [{ source: afterOptions(args).slice(0, 1) }];
  if (program === "find") return findActions(args);
  const wrapper = WRAPPERS.get(program);
  // `command -v git` only looks the name up.
  if (!wrapper || (program === "command" && /^-[vV]$/.test(args[0]?.value ?? ""))) return [];
  if (program === "env" && args.some(({ value }) => /^(-[iv]*S|--split-string)/.test(value))) {
    return [{ words: [UNKNOWN] }];
  }
  const rest = afterOptions(args, wrapper.valued).slice(wrapper.operands);
  if (program === "flock" && /^(-c|--command)$/.test(rest[0]?.value ?? ""))
    return [{ source: rest.slice(1, 2) }];
  const start = rest.findIndex(({ value }) => !/^\w+=/.test(value));
  if (start < 0) return [];
  return [{ words: [...rest.slice(start), ...(program === "xargs" ? [UNKNOWN] : [])] }];
}

function shellSource(args: Word[]): Inner[] {
  const operands = afterOptions(args, /^([-+]\w*[oO]|--(rcfile|init-file))$/);
  const options = args.slice(0, args.length - operands.length).map(({ value }) => value);
  const has = (pattern: RegExp) => options.some((option) => pattern.test(option));
  if (has(/^-\w*c/)) return [{ source: operands.slice(0, 1) }];
  if (has(/^--(version|help)$/)) return [];
  // With no script named, a shell runs whatever arrives on its input.
  return operands[0]?.isKnown && !has(/^-\w*s/) ? [] : [{ words: [UNKNOWN] }];
}

function findActions(args: Word[]): Inner[] {
  const actions: Word[][] = [];
  let open: Word[] | undefined;
  for (const word of args) {
    if (word.value === ";" || word.value === "+") open = undefined;
    else if (open) open.push(word.value.includes("{}") ? { ...word, isKnown: false } : word);
    else if (/^-(exec|ok)(dir)?$/.test(word.value)) {
      open = [];
      actions.push(open);
    }
  }
  return actions.map((words) => ({ words }));
}

function afterOptions(args: Word[], valued?: RegExp): Word[] {
  let at = 0;
  for (let word = args[at]; word && (isOption(word) || word.value.startsWith("+")); word = args[at]) {
    at += valued?.test(word.value) ? 2 : 1;
    if (word.value === "--") break;
  }
  return args.slice(at);
}
