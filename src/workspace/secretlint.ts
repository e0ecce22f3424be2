import type { rules } from "@secretlint/secretlint-rule-preset-recommend";

type Rule = (typeof rules)[number];
type RuleContext = Parameters<Rule["create"]>[0];
type Report = Parameters<RuleContext["report"]>[0];
type Source = Parameters<NonNullable<ReturnType<Rule["create"]>["file"]>>[0];
type Finding = { start: number; end: number; kind: string };

/** Every match of the preset holds one of these, in some case, so a text with none need not load it. */
export const SECRETLINT_HINT =
  /secret_?access_?key|PRIVATE KEY(?: BLOCK)?-----|npm_\w{36}|x-oauth-basic|:\/\/[^:/\s]{1,256}:[^@/\s]{1,256}@|xox[bpaor]-|xapp-|hooks\.slack\.com|SG\.[\w.-]{66}|shp(?:pa|ca|at|ss)_|gh[pousr]_\w{36}|github_pat_|T3BlbkFJ|sk-ant-api|lin_api_|ops_ey/;

const RULE_PREFIX = "@secretlint/secretlint-rule-";
const KINDS: Readonly<Record<string, string>> = {
  aws: "aws-secret-key",
  privatekey: "private-key",
  basicauth: "url-password",
  "database-connection-string": "url-password",
};
const URL_PASSWORD = /:\/\/[^:/\s]{1,256}:([^/\s]{1,256})@/dg;
const MAX_CREDENTIALS_CHARS = 520;

/**
 * Runs the scanners of secretlint's recommended preset, without its filter, through which a comment in a file could
 * switch them off. They are called directly because secretlint's engine keeps a performance mark for every rule
 * and file for ever, which a long-lived server cannot afford.
 */
export async function runSecretlint(text: string): Promise<Finding[]> {
  const preset = await import("@secretlint/secretlint-rule-preset-recommend");
  const findings: Finding[] = [];
  for (const rule of preset.rules.filter(({ meta }) => meta.type === "scanner")) {
    const name = rule.meta.id.replace(RULE_PREFIX, "");
    const context: RuleContext = {
      sharedOptions: {},
      createTranslator: () => (id, data) => ({ message: "", messageId: String(id), data }),
      report: (report) => findings.push(...locate(text, report, KINDS[name] ?? `${name}-token`)),
      ignore: () => {},
    };
    await rule.create(context, {}).file?.(sourceOf(text));
  }
  return findings;
}

function locate(text: string, { range: [start, end], message }: Report, kind: string): Finding[] {
  if (kind === "url-password") return passwords(text, start, end).map((span) => ({ ...span, kind }));
  // Some rules give the secret's length but the start of its label, which would leave the secret's end in view.
  const value: unknown = Object.values(message.data ?? {})[0];
  const at = typeof value === "string" && value.length === end - start ? text.indexOf(value, start) : -1;
  return [at === -1 ? { start, end, kind } : { start: at, end: at + end - start, kind }];
}

/** A reported URL runs on to the next space: over the code around it, and into any URL that follows. */
function passwords(text: string, start: number, end: number): { start: number; end: number }[] {
  return [...text.slice(start, end + MAX_CREDENTIALS_CHARS).matchAll(URL_PASSWORD)]
    .filter((match) => match.index < end - start)
    .map((match) => match.indices?.[1] ?? [0, end - start])
    .map(([from = 0, to = 0]) => ({ start: start + from, end: start + to }));
}

/** With no path, no rule opens a file by itself. Only the filter asks for positions. */
function sourceOf(content: string): Source {
  const position = { line: 1, column: 0 };
  return {
    content,
    contentType: "text",
    hasBOM: false,
    ext: "",
    filePath: undefined,
    physicalFilePath: undefined,
    getFilePath: () => undefined,
    getPhysicalFilePath: () => undefined,
    locationToRange: () => [0, 0],
    rangeToLocation: () => ({ start: position, end: position }),
    positionToIndex: () => 0,
    indexToPosition: () => position,
  };
}
