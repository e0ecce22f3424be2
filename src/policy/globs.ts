import picomatch from "picomatch";

// picomatch backtracks, and a repository must not be able to hang us with a glob. So it sees one name at a time.
const MAX_GLOB_CHARS = 256;
const MAX_WILDCARDS_IN_NAME = 3;
// No file system has a longer name.
const MAX_NAME_CHARS = 255;

const ANY_DEPTH = "**";
type Step = RegExp | typeof ANY_DEPTH;

/** Matches as .gitignore does: a glob with no slash at any depth, and a folder with all that it holds. */
export function globMatcher(globs: readonly string[]): (path: string) => boolean {
  const patterns = globs.map(stepsOf);
  return (path) => {
    const names = path.split("/");
    return patterns.some((steps) => leadsTo(steps, names));
  };
}

/** Why a glob cannot be used, if it cannot. */
export function globFault(glob: string): string | undefined {
  if (glob.length > MAX_GLOB_CHARS) return `a glob has at most ${MAX_GLOB_CHARS} characters`;
  if (glob.startsWith("!")) return "a glob cannot be negated";
  if (/^(~[\\/]|[a-z]:[\\/])|(^|[\\/])\.\.([\\/]|$)/i.test(glob))
    return "a glob is relative to the workspace";
  if (/^[.\\/]+$/.test(glob)) return 'the glob for the whole workspace is "**"';
  if (/\{[^}]*([\\/{]|$)/.test(glob)) return "braces close within one name, so list the paths one by one";
  if (glob.split(/[\\/]/).some((name) => (name.match(/\*+|\{/g) ?? []).length > MAX_WILDCARDS_IN_NAME)) {
    return `a glob has at most ${MAX_WILDCARDS_IN_NAME} stars and braces in one name`;
  }
  return undefined;
}

function stepsOf(typed: string): Step[] {
  const names = typed.replace(/[\\/]$/, "").split(/[\\/]/);
  const anchored = names.length > 1 ? names : [ANY_DEPTH, ...names];
  return anchored
    .filter((name) => name !== "" && name !== ".")
    .map((name) => {
      // picomatch would pass these on to its regular expression, but in `app/(shop)` they are just a name.
      const plain = name.replace(/[()|+"]/g, "\\$&");
      const options = { dot: true, nonegate: true, noextglob: true, windows: false, flags: "s" };
      return name === ANY_DEPTH ? ANY_DEPTH : picomatch.makeRe(plain, options);
    });
}

/** Whether the steps reach this path, or a folder above it. */
function leadsTo(steps: readonly Step[], names: readonly string[]): boolean {
  let reached = [0];
  for (const step of steps) {
    const [first] = reached;
    if (first === undefined) return false;
    const next = [];
    if (step === ANY_DEPTH) for (let at = first; at <= names.length; at++) next.push(at);
    else for (const at of reached) if (fits(step, names[at])) next.push(at + 1);
    reached = next;
  }
  return reached.length > 0;
}

function fits(pattern: RegExp, name: string | undefined): boolean {
  return name !== undefined && name.length <= MAX_NAME_CHARS && pattern.test(name);
}
