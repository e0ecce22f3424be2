import picomatch from "picomatch";
import { GravlockError } from "../core/errors.ts";
import { excerpt } from "../core/wording.ts";

const MAX_GLOB_CHARS = 1000;
const MAX_ALTERNATIVES = 256;
// No file system has a longer name.
const MAX_NAME_CHARS = 255;

export const ANY_DEPTH = "**";
/** What one name of a glob has to match. */
export type GlobStep = Pick<RegExp, "test"> | typeof ANY_DEPTH;

const INNERMOST_CHOICE = /(?<!\\)\{([^{},]*,[^{}]*)\}/;
const STARS = /(?<!\\)\*+(?![^[]*\])/;
// picomatch would pass these on to its regular expression, but in `app/(shop)` they are just a name.
const PLAIN_SIGNS = /(?<!\\)[()|+"]/g;
const PIECE = {
  dot: true,
  nonegate: true,
  noextglob: true,
  windows: false,
  fastpaths: false,
  posix: true,
  maxLength: 2 * MAX_GLOB_CHARS,
};

/**
 * Whether a whole path, with forward slashes, matches. picomatch alone takes exponential time over some globs,
 * which would stop the process, so it is only given what lies between the braces, slashes and stars.
 */
export function compileGlob(glob: string, ignoreCase = false): (path: string) => boolean {
  const patterns = alternativesOf(glob).map((each) => stepsOf(each, ignoreCase));
  return (path) => {
    const names = path.split("/");
    return patterns.some((steps) => depthsReached(steps, names).includes(names.length));
  };
}

function alternativesOf(glob: string): string[] {
  if (glob.length > MAX_GLOB_CHARS) throw tooLarge(glob, `over ${MAX_GLOB_CHARS} characters`);
  const [open, plain] = [new Set([glob]), new Set<string>()];
  // A set's iterator also visits what is added on the way.
  for (const each of open) {
    open.delete(each);
    const choice = INNERMOST_CHOICE.exec(each);
    if (!choice) plain.add(each);
    for (const option of choice?.[1]?.split(",") ?? [])
      open.add(each.replace(INNERMOST_CHOICE, () => option));
    if (open.size + plain.size > MAX_ALTERNATIVES)
      throw tooLarge(glob, `braces that make over ${MAX_ALTERNATIVES} globs of it`);
  }
  return [...plain];
}

function stepsOf(glob: string, ignoreCase: boolean): GlobStep[] {
  const names = glob.replace(/^\*\*\./, "**/*.").split("/");
  return names
    .filter((name) => name !== "" && name !== ".")
    .map((name) => (name === ANY_DEPTH ? ANY_DEPTH : patternOf(name, ignoreCase)));
}

/** A star need only reach the first place where the next piece fits. A lookahead keeps it from trying others. */
function patternOf(name: string, ignoreCase: boolean): GlobStep {
  const [first, ...rest] = name
    .split(STARS)
    .map((piece) => picomatch.parse(piece.replace(PLAIN_SIGNS, "\\$&"), PIECE).output);
  const starred = rest.map((piece, at) =>
    at === rest.length - 1 ? `.*${piece}` : `(?=(?<s${at}>.*?${piece}))\\k<s${at}>`,
  );
  try {
    return new RegExp(`^${first}${starred.join("")}$`, ignoreCase ? "is" : "s");
  } catch {
    // As in a shell, a name whose brackets make no sense stands for itself.
    return { test: (other) => other === name };
  }
}

/** Each number of a path's first names that the steps can take up. */
export function depthsReached(steps: readonly GlobStep[], names: readonly string[]): number[] {
  let reached = [0];
  for (const step of steps) {
    const [first] = reached;
    if (first === undefined) break;
    const next = [];
    if (step === ANY_DEPTH) for (let at = first; at <= names.length; at++) next.push(at);
    else for (const at of reached) if (fits(step, names[at])) next.push(at + 1);
    reached = next;
  }
  return reached;
}

function fits(pattern: Pick<RegExp, "test">, name: string | undefined): boolean {
  return name !== undefined && name.length <= MAX_NAME_CHARS && pattern.test(name);
}

function tooLarge(glob: string, excess: string): GravlockError {
  return new GravlockError("too_large", `The glob ${excerpt(glob, 80)} has ${excess}.`, "Use a simpler one.");
}
