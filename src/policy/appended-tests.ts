// New tests may go before these, since they only close the file.
const CLOSER = /^([\])};,]*|end|if __name__ == .__main__.:|unittest\.main\(\))$/;

// All that may stand at the outermost level of what was added. Anything else could run before the old tests.
const OUTERMOST = [
  /(await )?(test|it|describe|context|specify)(\.each)?[ (]/,
  /(async )?def test|class Test|class \w+\(unittest\.TestCase\)|@pytest\.mark\.(parametrize|asyncio)/,
  /func (Test|Benchmark|Example|Fuzz|test)|#\[(\w+::)?test\]|(async )?fn \w+\(\)/,
  /@(Test|ParameterizedTest|DisplayName|test)\b|\[(Fact|Theory|InlineData|Test|TestMethod)\b|TEST(_F|_CASE)?\(/,
  /(public )?(async )?(void|Task|fun|function(?= test)) \w+\(/,
  /(assert|expect)\b|\/\/|# |\{$/,
];
const OUTERMOST_LINE = new RegExp(`^(${OUTERMOST.map(({ source }) => source).join("|")})`);

const SWITCHES = [
  /\b(only|skip\w*|todo|xfail|pending|focus|ignore|disabled|fit|fdescribe|pytestmark|TestMain)\b/,
  /\b(_?exit\w*|SystemExit|quit|abort|kill|die|eval|exec)\b/,
  /\b((before|after)(Each|All)?\s*(\(|do\b)|set_?up\w*|tear_?down\w*|autouse|load_tests)/,
  /\b((vi|jest)\.(do)?mock|mock\.module|expect\.extend|globalThis|globals?|prototype|builtins|setattr)\b/,
  /\b(assert|expect)(\.\w+){0,3}\s*=[^=]|\/\*|<!--|=begin|#if|__END__|\+build|go:build|@(jest|vitest)-/,
];
const SWITCH = new RegExp(SWITCHES.map(({ source }) => source).join("|"), "i");
const STRING = /"[^"\n]{0,200}"|'[^'\n]{0,200}'/g;
const DEFINITION = /\b(?:def|class|function) +(\w+)/g;

/** Whether `after` is `before` with new tests at its end, and nothing in them that could switch off the old. */
export function onlyAppendsTests(before: string, after: string): boolean {
  const [old, next] = [linesOf(before), linesOf(after)];
  const firstDifference = old.findIndex((line, at) => line !== next[at]);
  const kept = firstDifference < 0 ? old.length : firstDifference;
  const tail = old.slice(kept);
  const end = next.length - tail.length;
  if (end < kept || !tail.every((line, at) => line === next[end + at] && CLOSER.test(line.trim())))
    return false;

  const added = next.slice(kept, end);
  const code = added.join("\n").replace(STRING, '""');
  // In Python and Ruby, a second test of the same name takes the place of the first.
  const oldNames = new Set(namesIn(before));
  return holdsOnlyTests(added) && !SWITCH.test(code) && !namesIn(code).some((name) => oldNames.has(name));
}

function holdsOnlyTests(lines: string[]): boolean {
  const indentOf = (line: string) => line.search(/\S/);
  const outermost = lines.reduce((least, line) => Math.min(least, indentOf(line)), Number.POSITIVE_INFINITY);
  return lines.every(
    (line, at) =>
      (at > 0 && (indentOf(line) > outermost || CLOSER.test(line.trim()))) ||
      OUTERMOST_LINE.test(line.trim()),
  );
}

function linesOf(text: string): string[] {
  return text.split(/\r?\n/).filter((line) => line.trim() !== "");
}

function namesIn(code: string): (string | undefined)[] {
  return [...code.matchAll(DEFINITION)].map(([, name]) => name);
}
