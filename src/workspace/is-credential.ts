/** What kind of text a value stands in. `settings` is code that configures. `unknown` may mix the others. */
export type Syntax = "code" | "settings" | "config" | "properties" | "prose" | "unknown";

export interface Setting {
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
export function isCredential(value: string, { name, kind, syntax, isQuoted }: Setting): boolean {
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
