import type { rules } from "@secretlint/secretlint-rule-preset-recommend";

type Rule = (typeof rules)[number];
type RuleContext = Parameters<Rule["create"]>[0];
type Report = Parameters<RuleContext["report"]>[0];
type Source = Parameters<NonNullable<ReturnType<Rule["create"]>["file"]>>[0];
type Finding = { start: number; end: number; kind: string };

/** Every match of the preset holds one of these, so a text with none need not load it. */
const HINT =
  /(?:SECRET|[Ss]ecret)_?(?:ACCESS|[Aa]ccess)|PRIVATE KEY|x-oauth-basic|xox[bpaor]-|xapp-|hooks\.slack\.com|SG\.[\w.-]{66}|T3BlbkFJ|sk-ant-api|glpat-|tskey-|hv[sbr]\.|dapi[\dA-Fa-f]{32}|_(?<=(?:npm|shp(?:pa|ca|at|ss)|gh[pousr]|_pat|lin_api|ops|[sr]k_live|[sr]k_test|glc|glsa|gsk|hf|ntn|vc[piark]|figd|cfk|cf[ua]t)_)[\w+/-]{20}/;

const RULE_PREFIX = "@secretlint/secretlint-rule-";
const KINDS: Readonly<Record<string, string>> = {
  aws: "aws-secret-key",
  privatekey: "private-key",
};
// These know a few schemes, and report the code around a URL too. `find-secrets.ts` takes any URL's password.
const REPLACED = ["basicauth", "database-connection-string"];

/**
 * Runs the scanners of secretlint's recommended preset, without its filter, through which a comment in a file could
 * switch them off. They are called directly because secretlint's engine keeps a performance mark for every rule
 * and file for ever, which a long-lived server cannot afford.
 */
export async function runSecretlint(text: string): Promise<Finding[]> {
  if (!HINT.test(text)) return [];
  const preset = await import("@secretlint/secretlint-rule-preset-recommend");
  const findings: Finding[] = [];
  for (const rule of preset.rules.filter(({ meta }) => meta.type === "scanner")) {
    const name = rule.meta.id.replace(RULE_PREFIX, "");
    if (REPLACED.includes(name)) continue;
    const context: RuleContext = {
      sharedOptions: {},
      createTranslator: () => (id, data) => ({ message: "", messageId: String(id), data }),
      report: (report) => findings.push(locate(text, report, KINDS[name] ?? `${name}-token`)),
      ignore: () => {},
    };
    await rule.create(context, {}).file?.(sourceOf(text));
  }
  return findings;
}

function locate(text: string, { range: [start, end], message }: Report, kind: string): Finding {
  // Some rules give the secret's length but the start of its label, which would leave the secret's end in view.
  const value: unknown = Object.values(message.data ?? {})[0];
  const at = typeof value === "string" && value.length === end - start ? text.indexOf(value, start) : -1;
  return at === -1 ? { start, end, kind } : { start: at, end: at + end - start, kind };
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
