import type { rules } from "@secretlint/secretlint-rule-preset-recommend";
import { findPasswords, isStandIn } from "./find-passwords.ts";

/** Where a secret lies in a text. */
export interface Secret {
  start: number;
  end: number;
  kind: string;
}

// What secretlint's preset misses. The first group is the secret. Every repeat has a bound, here and below,
// because V8 runs out of stack on an unbounded one over megabytes of base64.
const SHAPES = [
  { kind: "google-api-key", pattern: /(AIza[\w-]{35,8192})/dg },
  { kind: "google-oauth-secret", pattern: /(GOCSPX-[\w-]{28,8192}|ya29\.[\w.-]{50,8192})/dg },
  { kind: "aws-key-id", pattern: /\b(A[KS]IA[A-Z0-9]{16})\b(?<!EXAMPLE)/dg },
  { kind: "npm-token", pattern: /:_authToken="?([\w+/=.-]{16,8192})/dg },
  { kind: "stripe-token", pattern: /\b(whsec_[A-Za-z0-9]{24,256})/dg },
  {
    kind: "gitlab-token",
    pattern: /\b(gl(?:pat|dt|rt|ptt|cbt|oas|ft|imt|agent|soat)-[\w-]{20,512}(?:\.\w{2,16}){0,2})/dg,
  },
  { kind: "huggingface-token", pattern: /\b(hf_[A-Za-z0-9]{34,64})\b/dg },
  { kind: "discord-webhook", pattern: /discord(?:app)?\.com\/api\/webhooks\/\d{17,20}\/([\w-]{60,128})/dg },
  { kind: "telegram-token", pattern: /\d{8}:(AA[\w-]{33})(?![\w-])/dg },
  { kind: "private-key", pattern: /(AGE-SECRET-KEY-1[A-Z\d]{58})/dg },
  // A whole key file in base64, as Kubernetes holds one. "PRIVATE KEY" has three spellings there.
  {
    kind: "private-key",
    pattern:
      /(LS0tLS1CRUdJTi(?=\w{0,16}(?:UklWQVRFIEtF|SVZBVEUgS0VZ|JJVkFURSBLRV))[A-Za-z0-9+/=]{32,16384})/dg,
  },
  { kind: "jwt", pattern: /(?<![\w-])(eyJ[\w-]{8,8192}\.eyJ[\w-]{2,16384}\.[\w-]{8,8192})/dg },
];

// A password that is known by where it stands.
const PLACES = [
  {
    kind: "url-password",
    pattern:
      /:\/\/[^\s:/"'`]{0,256}:(?!\d{1,5}[/?#,"'])([^\s"'`]{1,256}?)@(?=[\w[${.%-][^\s@/"'`,]{0,256}(?![^\s/"'`,]))/dg,
  },
  { kind: "url-password", pattern: /@(?:tcp|unix)\((?<=\w:([^\s:"'`]{1,256})(?<!\])@\w{3,4}\()/dg },
  { kind: "url-password", pattern: /jdbc:oracle:\w{1,8}:\w{1,128}\/([^\s"']{1,256})@/dg },
  { kind: "token", pattern: /:\/\/(?=[a-zA-Z]{0,40}\d)(\w{20,256})@/dg },
  {
    kind: "password",
    pattern: /(?:new PDO|mysqli(?:_connect)?)\((?:[^,\n]{1,256},){2} ?["']([^\s"']{1,256})["']/dg,
  },
  { kind: "password", pattern: /ConvertTo-SecureString (?:-String )?["']([^\s"']{1,256})["']/dg },
  { kind: "password", pattern: /IDENTIFIED (?:WITH \w{1,40} )?BY ["']([^\s"']{1,256})["']/dg },
  {
    kind: "password",
    pattern:
      /(?:mysql|mariadb|sshpass(?= -p ))[^\n|;&]{0,200}? -p(?:(?<=sshpass -p) )?["']?([^\s"'`]{4,256})/dg,
  },
  { kind: "password", pattern: /curl [^\n|;]{0,200}?(?:-u|--user) ["']?[^\s:]{1,128}:([^\s"'`]{1,256})/dg },
  { kind: "password", pattern: /redis-cli [^\n|;&]{0,200}?(?<= )-a ["']?([^\s"'`]{4,256})/dg },
  { kind: "password", pattern: /(?:auth=|BasicAuth)\([^,\n]{1,128}, ?["']([^\s"']{4,256})["']/dg },
  // Azure's shared access signatures
  { kind: "token", pattern: /[?&;]sig=([\w%+/]{40,256}=?)/dg },
  // Bundler names a credential after its host, with two underscores for each dot.
  {
    kind: "password",
    pattern:
      /BUNDLE_(?!BUILD__|MIRROR__|LOCAL__)(?=[\w:/]{1,100}__)[\w:/]{1,200}(?:: |=)["']?(?=[\w.%-]{1,128}:|\w{16})([^\s"']{8,512})/dg,
  },
  // WordPress's, which hold spaces and every symbol
  { kind: "token", pattern: /(?:AUTH|LOGGED_IN|NONCE)_(?:KEY|SALT)', {0,16}'([^'\n]{32,128})'/dg },
  { kind: "token", pattern: /(?:Bearer|Basic) (?=[\w+/.~-]{0,64}[\d=])([\w+/.~-]{16,8192}={0,2})/dg },
];

// Every match of those and of a private key holds one of these, so most texts need one pass.
const HINT =
  /AIza|GOCSPX-|ya29\.|A[KS]IA\w{16}|:_authToken=|whsec_|\bgl[a-z]{2,5}-|\bhf_|\.eyJ|PRIVATE KEY|:\/\/[^\s:/]{0,256}[:@]|new PDO|SecureString|@(?:tcp|unix)\(|jdbc:oracle|IDENTIFIED |mysql|mariadb|sshpass|curl |Bearer |Basic |webhooks\/|:AA|AGE-SECRET|LS0tLS1CRUdJTi|redis-cli|[aA]uth[=(]|sig=|BUNDLE_|_(?:KEY|SALT)',/;

const KEY_PART = /-----(BEGIN|END)[ A-Z0-9]{0,24}PRIVATE KEY(?: BLOCK)?-----|[A-Za-z0-9+/]{32,8192}={0,2}/g;
// Room for indentation, quotes, a short last line, and headers such as `Proc-Type`.
const MAX_KEY_GAP = 160;

const DATA_BLOCK = /^data:(?:\r?\n[ #].{0,65536}){1,1000}/gm;
const DATA_ENTRY = /^ {1,8}[\w.-]{1,253}: ["']?([A-Za-z0-9+/]{6,65536}={0,2})(?=["']?(?:\s|$))/gm;

/** The secrets in a text, in order and never overlapping. `path` tells code from configuration. */
export async function findSecrets(text: string, path?: string): Promise<Secret[]> {
  // Where two start together, the first gives the kind.
  return merged([
    ...(await runSecretlint(text)),
    ...ownMatches(text),
    ...findPasswords(text, path),
    ...kubernetesData(text),
  ]);
}

function ownMatches(text: string): Secret[] {
  if (!HINT.test(text)) return [];
  const placed = matchesOf(PLACES, text).filter(({ start, end }) => !isStandIn(text.slice(start, end)));
  return [...privateKeys(text), ...matchesOf(SHAPES, text), ...placed];
}

function matchesOf(patterns: typeof SHAPES, text: string): Secret[] {
  return patterns.flatMap(({ kind, pattern }) =>
    Array.from(text.matchAll(pattern), (match) => {
      const [start, end] = match.indices?.[1] ?? [match.index, match.index + match[0].length];
      return { start, end, kind };
    }),
  );
}

/**
 * A key is a chain of base64 lines that touches a BEGIN or an END line. secretlint wants both lines and nothing
 * but base64 between, so it misses a key that is encrypted, quoted line by line, commented out or in a diff.
 */
function privateKeys(text: string): Secret[] {
  if (!text.includes("PRIVATE KEY")) return [];
  const chains: { start: number; end: number; armour: boolean; body: boolean; closed: boolean }[] = [];
  for (const { 0: part, 1: edge, index } of text.matchAll(KEY_PART)) {
    let chain = chains.at(-1);
    if (!chain || chain.closed || edge === "BEGIN" || index - chain.end > MAX_KEY_GAP) {
      chain = { start: index, end: index, armour: false, body: false, closed: false };
      chains.push(chain);
    }
    chain.end = index + part.length;
    chain.closed = edge === "END";
    chain[edge ? "armour" : "body"] = true;
  }
  return chains
    .filter(({ armour, body }) => armour && body)
    .map(({ start, end }) => ({ start, end, kind: "private-key" }));
}

/** In a Kubernetes Secret every value is one, whatever it is called. */
function kubernetesData(text: string): Secret[] {
  if (!text.includes("kind: Secret")) return [];
  const secrets: Secret[] = [];
  let offset = 0;
  for (const document of text.split(/^(?=---)/m)) {
    for (const block of /^kind: Secret\r?$/m.test(document) ? document.matchAll(DATA_BLOCK) : []) {
      for (const { 0: line, 1: value = "", index } of block[0].matchAll(DATA_ENTRY)) {
        const end = offset + block.index + index + line.length;
        if (!isStandIn(value)) secrets.push({ start: end - value.length, end, kind: "token" });
      }
    }
    offset += document.length;
  }
  return secrets;
}

function merged(secrets: Secret[]): Secret[] {
  const apart: Secret[] = [];
  for (const secret of secrets.sort((a, b) => a.start - b.start)) {
    const last = apart.at(-1);
    if (last && secret.start < last.end) last.end = Math.max(last.end, secret.end);
    else apart.push(secret);
  }
  return apart;
}

type LintRule = (typeof rules)[number];
type RuleContext = Parameters<LintRule["create"]>[0];
type LintReport = Parameters<RuleContext["report"]>[0];
type LintSource = Parameters<NonNullable<ReturnType<LintRule["create"]>["file"]>>[0];

/** Every match of the preset holds one of these, so a text with none need not load it. */
const LINT_HINT =
  /(?:SECRET|[Ss]ecret)_?(?:ACCESS|[Aa]ccess)|PRIVATE KEY|x-oauth-basic|xox[bpaor]-|xapp-|hooks\.slack\.com|SG\.[\w.-]{66}|T3BlbkFJ|sk-ant-api|glpat-|tskey-|hv[sbr]\.|dapi[\dA-Fa-f]{32}|_(?<=(?:npm|shp(?:pa|ca|at|ss)|gh[pousr]|_pat|lin_api|ops|[sr]k_live|[sr]k_test|glc|glsa|gsk|hf|ntn|vc[piark]|figd|cfk|cf[ua]t)_)[\w+/-]{20}/;

const RULE_PREFIX = "@secretlint/secretlint-rule-";
const KINDS: Readonly<Record<string, string>> = {
  aws: "aws-secret-key",
  privatekey: "private-key",
};
// These know a few schemes, and report the code around a URL too. `PLACES` takes any URL's password.
const REPLACED = ["basicauth", "database-connection-string"];

/**
 * Runs the scanners of secretlint's recommended preset, without its filter, through which a comment in a file could
 * switch them off. They are called directly because secretlint's engine keeps a performance mark for every rule
 * and file for ever, which a long-lived server cannot afford.
 */
async function runSecretlint(text: string): Promise<Secret[]> {
  if (!LINT_HINT.test(text)) return [];
  const preset = await import("@secretlint/secretlint-rule-preset-recommend");
  const findings: Secret[] = [];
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

function locate(text: string, { range: [start, end], message }: LintReport, kind: string): Secret {
  // Some rules give the secret's length but the start of its label, which would leave the secret's end in view.
  const value: unknown = Object.values(message.data ?? {})[0];
  const at = typeof value === "string" && value.length === end - start ? text.indexOf(value, start) : -1;
  return at === -1 ? { start, end, kind } : { start: at, end: at + end - start, kind };
}

/** With no path, no rule opens a file by itself. Only the filter asks for positions. */
function sourceOf(content: string): LintSource {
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
