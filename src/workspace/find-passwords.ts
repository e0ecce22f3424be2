import type { Secret } from "./find-secrets.ts";

// The last word of a name, which may be numbered or staged. Every repeat in this file has a bound, so the work for each name has one too.
const NAME_END =
  /(pass(?:word|wd|phrase)?|pwd|_pw|secret|token|credentials?|auth(?:ident)?|key(?:_base)?)(?:_?(?:\d\d?|confirmation|prod|production|staging|dev|old|new))?(?=["'\]\\>\s:=(?])/gi;
const NAME_BEHIND = /(?<=(\w[\w.-]{0,80}))/y;
const PASSWORD_NAME =
  /(?:password|passwd|passphrase|pwd|_pw|(?:^|[_.-]|db|ssh|store|key|require)pass|secret(?:[_.-]?key)?)$/i;
const CAMEL_PASS = /[a-z]Pass$/;
const TOKEN_NAME =
  /(?:token|credentials?|auth(?:ident)?|key_base|(?:api|app|access|account|auth|private|master|encryption|signing|license|subscription)[_.-]?key)$/i;
/** Any other key may be a secret too, unless its name says what else it is. */
const OTHER_KEY =
  /(?<!(?:pub|public|publishable|site|gpg|pgp|host|cache|idempotency|sort|partition|primary)[_.-]?)key$/i;

const GAP = String.raw`[ \t]{0,40}`;
const CLOSE = String.raw`(?:\\?["'])?\]?`;
const TYPE = String.raw`(?::${GAP}[\w&'[\]| ]{1,30}?| string)`;

const IN_ELEMENT = /[^\s<]{1,8192}?(?=\]\]>|\s{0,80}<\/)/y;

/** What stands between a name and its value. The first row that fits counts. */
const LINKS: readonly { before?: RegExp; link: string; bare?: RegExp }[] = [
  // ${DB_PASSWORD:-value}
  { before: /\$\{$/, link: ":[-=?+]?", bare: /(?<![?+])[^\s}]{1,8192}/y },
  // <password>value</password>
  {
    before: /<(?:\w+:)?$/,
    link: String.raw`>\s{0,80}(?:<!\[CDATA\[)?`,
    bare: IN_ELEMENT,
  },
  // key="Password" value="…", and the same pair in JSON and Kubernetes
  {
    before: /(?:name|key)["']?\s?[:=]\s?["']?$/i,
    link: String.raw`["']?,?\s{1,80}["']?value["']?${GAP}[:=]${GAP}`,
  },
  // <entry key="password">value</entry>, and with a <value> inside
  { before: /(?:name|key)=["']$/, link: String.raw`["']>\s{0,80}(?:<value>)?`, bare: IN_ELEMENT },
  // variable "db_password" { default = "…" }
  { before: /variable "$/, link: String.raw`" \{[^{}]{0,400}?\bdefault${GAP}=${GAP}(?=")` },
  // define("DB_PASSWORD", "…"), getenv("DB_PASSWORD", "…")
  { before: /(?:define|env|get|fetch|put|set\w{0,12})\(\s?["']$/i, link: `["'],${GAP}(?:default=)?(?=["'])` },
  // ENV DB_PASSWORD value, --password value
  { before: /(?:\b(?:ENV|setx?|setenv) +|[\s"']--)$/, link: " {1,40}(?![-=])" },
  // setPassword("…"), and SQL's PASSWORD '…'
  { link: String.raw`(?<=(?:set|with)\w{1,40})\((?=["'])|(?<=\bPASSWORD) (?=')|(?<=\brequirepass) ` },
  // A YAML block, with all its lines
  {
    link: String.raw`: [|>][+-]?\r?\n {1,80}`,
    bare: /(?<=\n( +))\S{1,8192}(?:\r?\n\1\S{1,8192}){0,100}(?!.)/y,
  },
  // A YAML value on a line of its own
  { link: String.raw`:\r?\n {1,80}(?=[^\s:(]{4,8192}(?!.))` },
  // password: string = "…", password == "…", env.PASSWORD ?? "…"
  { link: String.raw`${CLOSE}(?:${TYPE} =|${GAP}(?:[=!]==?|\|\||\?\?))${GAP}(?=["'\`])` },
  { link: `${CLOSE}${GAP}(?:=>|[:?]?=(?!=)|:(?!:))${GAP}` },
];
const FORMS = LINKS.map((form) => ({ ...form, link: new RegExp(form.link, "y") }));

const QUOTED = /(?:[bru@]?)("""|'''|\\"|["'`])((?:(?!\1)(?:[^\\\r\n]|\\.)|(?<=\w)''){0,8192})\1/dy;
/** One `name=value` of a connection string or a query. */
const IN_LIST = /(?:[^\s"'`;&<\\]|&(?![\w;]{1,40}=|&)){1,8192}/y;
const SHELL_WORD = /\S{1,8192}(?<!;)/y;
const REST_OF_LINE = /\S(?:(?![ \t][#;]).){0,8192}/y;
const IN_BRACES = /[^\s,}]{1,8192}/y;
const LOOK_BACK = 240;

/** Values that have no shape of their own, and are known by the name that they are given. */
export function findPasswords(text: string, path: string | undefined): Secret[] {
  const syntax = syntaxOf(path);
  const secrets: Secret[] = [];
  let done = 0;
  for (const { 0: ending, 1: word = "", index } of text.matchAll(NAME_END)) {
    if (index < done) continue;
    const name = nameAt(text, index + word.length);
    const kind = kindOf(name);
    const value = kind && valueAfter(text, index + word.length - name.length, index + ending.length, syntax);
    if (!value) continue;
    const isSecret = isCredential(value.text, { name, kind, syntax, isQuoted: value.isQuoted });
    if (isSecret) secrets.push({ start: value.start, end: value.start + value.text.length, kind });
    // A short value may hold another name, as `${PASSWORD:-value}` does. Rereading long ones would be quadratic.
    if (isSecret || value.text.length > LOOK_BACK) done = value.start + value.text.length;
  }
  return secrets;
}

function nameAt(text: string, end: number): string {
  return matchAt(NAME_BEHIND, text, end)?.[1] ?? "";
}

function kindOf(name: string): NamedValue["kind"] | undefined {
  if (PASSWORD_NAME.test(name) || CAMEL_PASS.test(name)) return "password";
  if (TOKEN_NAME.test(name)) return "token";
  return OTHER_KEY.test(name) ? "key" : undefined;
}

function valueAfter(text: string, nameStart: number, nameEnd: number, syntax: Syntax) {
  const lead = text.slice(Math.max(0, nameStart - LOOK_BACK), nameStart);
  const line = lead.slice(lead.lastIndexOf("\n") + 1);
  // In `shown ? "password" : "text"` it names nothing.
  if (/\? ["']$/.test(line)) return undefined;
  for (const { before, link, bare } of FORMS) {
    const joint = matchAt(link, text, nameEnd)?.[0];
    if (joint === undefined || before?.test(line) === false) continue;
    const start = nameEnd + joint.length;
    const open = /^\\?["']/.test(joint) ? undefined : openQuote(line);
    // In "password=" + typed, the quote ends a string and starts none.
    const quoted = text[start] === open ? undefined : quotedAt(text, start);
    // In code a bare value is an expression, unless it is part of a string.
    const mayBeBare = !isCode(syntax) || bare || (open && joint === "=");
    if (quoted || !mayBeBare) return quoted;
    const value = matchAt(bare ?? bareValue(line, joint, open, syntax), text, start)?.[0] ?? "";
    return { start, text: value.trimEnd(), isQuoted: false };
  }
  return undefined;
}

function quotedAt(text: string, at: number) {
  const [start, end] = matchAt(QUOTED, text, at)?.indices?.[2] ?? [];
  return start === undefined ? undefined : { start, text: text.slice(start, end), isQuoted: true };
}

/** Where a value with no quotes ends depends on what it stands in. */
function bareValue(line: string, joint: string, open: string | undefined, syntax: Syntax): RegExp {
  if (open || /[;?&]$/.test(line)) return IN_LIST;
  if (/[{,] ?$/.test(line)) return IN_BRACES;
  if (syntax === "properties") return REST_OF_LINE;
  return joint === "=" || !/[:=]/.test(joint) ? SHELL_WORD : REST_OF_LINE;
}

/** The quote of a string that is still open at the end of this text. */
function openQuote(line: string): string | undefined {
  return /["'`]/.exec(line.replace(/"[^"]*"|'[^']*'|`[^`]*`/g, ""))?.[0];
}

function matchAt(sticky: RegExp, text: string, at: number): RegExpExecArray | null {
  sticky.lastIndex = at;
  return sticky.exec(text);
}

/** What kind of text a value stands in. `settings` is code that configures. `unknown` may mix the others. */
type Syntax = "code" | "settings" | "config" | "properties" | "prose" | "unknown";

interface NamedValue {
  name: string;
  kind: "password" | "token" | "key";
  syntax: Syntax;
  isQuoted: boolean;
}

const SYNTAXES: readonly [Syntax, RegExp][] = [
  ["unknown", /\.ipynb$/],
  [
    "prose",
    /(^|\/)(i18n|l10n|locales?|langs?|languages|translations?)\/|(^|\/)(messages|strings)[\w-]*\.(properties|xml)$/,
  ],
  ["prose", /(^|\/)(?!db|ci|qa)[a-z]{2}([_-][a-z]{2,4})?\.(json|ya?ml)$|\.(md|mdx|rst|adoc|po|resx|arb)$/],
  ["properties", /\.(properties|ini|cnf)$/],
  [
    "settings",
    /(^|\/)(config|settings)\/[^/]*\.(php|py)$|(config|settings|database|db)(\.[a-z]+)?\.(php|py)$|\.tf$/,
  ],
  [
    "code",
    /\.([cm]?[jt]sx?|vue|svelte|html?|erb|pyi?|rb|php|go|rs|java|kts?|scala|groovy|gradle|cs|swift|dart|c|h|[ch]pp|cc|mm?|exs?|lua|p[lm]|r|proto|graphql)$/,
  ],
];

/** Values that stand for a secret, or say something about one. */
const STAND_INS = [
  // A variable or a template's slot
  /^\$(?:[A-Z_][A-Z\d_]*|[a-z_][a-zA-Z_]*|\d|env:\w+)$|\$[{(]|[{#]\{|\{%|<%|^\{[\w.]*\}$|^%(?:[sv]|\(\w+\)s|[\w():]+%)$|^@[\w.]+@$|^__\w+__$/,
  /^<.*>$|^\[.*\]$|\[gravlock-redacted:|^\W*(.)\1*$|\.\.\.$|…|\*\*\*|xxxx/i,
  // A version, an option, and the word that follows a GitHub token in a URL
  /^[~^]?\d+\.\d+\.\d+|^--[a-z]|^x-oauth-basic$/,
  // A file, an address, or a reference into a vault
  /^(?:\.{0,2}|~)\/[a-z._-]+(?:\/[\w.-]+)*$|^[a-z]+:\/\/|^(?:arn|vault|env|file|classpath):|^ENC[([]/,
  /^(?:change|replace)[ _-]?(?:me|this|it)|(?:^|[ _-])your[ _-]?[a-z]|placeholder|[ _-]here$/i,
  /^(?:true|false|null|none|nil|undefined|yes|no|off|required|optional|string|boolean|number|example|dummy|test|todo|redacted|hidden|write|read|inherit|include|same-origin)$/i,
];
const SECRET_WORD = /^(?:pass|passw[a-z]{1,4}|passphrase|pwd|secrets?|token|key|credentials?)$/;
const LONG_KEY = /^(?=(?:\D*\d){3})(?=.*[a-z])(?:[a-z]{1,8}[_:-]){0,2}[a-z\d+/]{24,512}={0,2}$/i;
const WORDS_ONLY = /^[\p{L}\p{M} _.:/|'’,?()[\]#-]+$/u;
/** A YAML alias or tag, a list, a call, a member of something, or the end of a statement. */
const EXPRESSION =
  /^[*&!@][a-zA-Z_.-]+(?:\W|$)|^[a-zA-Z_]+[)\]]|^[[{(]|^[\w$.:>-]+[([<]|^[a-zA-Z_$]\w*(?:(?:\??\.|->|::)[a-zA-Z_]\w*)+\W?$|[,;{(]$/;

export function syntaxOf(path: string | undefined): Syntax {
  if (path === undefined) return "unknown";
  return SYNTAXES.find(([, paths]) => paths.test(path.toLowerCase()))?.[0] ?? "config";
}

export function isCode(syntax: Syntax): boolean {
  return syntax === "code" || syntax === "settings";
}

/** Whether the value of a setting such as `password` is the secret itself, and not code, a label or a name. */
function isCredential(value: string, { name, kind, syntax, isQuoted }: NamedValue): boolean {
  if (value.length < 4 || isStandIn(value)) return false;
  if (!isQuoted && isExpression(value, syntax)) return false;
  // Lexers and maps have tokens and keys too, so only a value that looks generated counts.
  if (kind === "key") return LONG_KEY.test(value) && (name.length > "key".length || !isCode(syntax));
  if (kind === "token")
    return /^(?=.*\d)(?=.*[a-z])[\w+/=.:~|\s-]{12,}$/is.test(value) && /\w{8}/.test(value);
  if (/\s/.test(value) && !value.includes("\n")) return isConfig(syntax) && isPassphrase(value);
  if (!WORDS_ONLY.test(value)) return !/^\w+(?:[|:,]\w+)*\|\w+(?:[|:,]\w+)*$/.test(value);
  return isSecretWord(value, name, syntax);
}

export function isStandIn(value: string): boolean {
  return (
    STAND_INS.some((pattern) => pattern.test(value)) || wordsOf(value).every((word) => SECRET_WORD.test(word))
  );
}

function isConfig(syntax: Syntax): boolean {
  return syntax === "config" || syntax === "properties";
}

/** A label starts with a capital and has only words, or speaks of the password. */
function isPassphrase(value: string): boolean {
  if (wordsOf(value).some((word) => SECRET_WORD.test(word))) return false;
  if (/[a-z][\d@$][a-z]/.test(value) && !/["'(]/.test(value)) return true;
  return /^[a-z\d]\S*(?: [a-z\d]+)+$/.test(value) || /^[\w !]*\d[\w !]*$/.test(value);
}

/** A config file has no calls or statements, so there a password may hold any character. */
function isExpression(value: string, syntax: Syntax): boolean {
  return EXPRESSION.test(value) && (!isConfig(syntax) || !/\d|^[A-Z]/.test(value) || /^[[{]/.test(value));
}

/** With no digit or symbol, a value is as likely a label, a field's name or a variable. */
function isSecretWord(value: string, name: string, syntax: Syntax): boolean {
  if (syntax === "prose" || /[^ -~]|^[A-Z]+(?:_[A-Z]+)+$|[:|[]/.test(value)) return false;
  if (value.includes("#") && !isConfig(syntax)) return false;
  const [words, named] = [wordsOf(value), wordsOf(name)];
  if (words.every((word) => named.includes(word) || SECRET_WORD.test(word))) return false;
  if (isConfig(syntax) || syntax === "settings") return true;
  const namesOne = words.some((word) => SECRET_WORD.test(word));
  if (syntax === "unknown") return !namesOne || value.includes("-");
  return !namesOne && value.length >= 8 && !/^[A-Z][a-z]+$/.test(value);
}

function wordsOf(text: string): string[] {
  return text.split(/[ _.-]+|(?<=[a-z])(?=[A-Z])/).map((word) => word.toLowerCase());
}
