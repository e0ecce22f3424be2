import { compileGlob } from "./glob.ts";

// Each is matched against a whole path in lower case, from the start of any of its names.
const SECRET_PATHS = [
  // A repository's remotes hold tokens, and its objects hold every secret ever committed.
  /\.(git|ssh|gnupg)(\/.*)?/,
  /\.env([._-][^/]*|rc|~)?|[^/]*\.env|\.dev\.vars(\.[^/]*)?/,
  /id_(rsa|dsa|ecdsa|ed25519)([_-][^/.]*)?(\.(bak|old))?/,
  /[^/]*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|tfstate|tfstate\.backup)/,
  /[._]netrc|\.(npmrc|pypirc|pgpass|htpasswd|git-credentials|my\.cnf|s3cfg|boto|vault-token|dockercfg)/,
  /\.(aws|gem|cargo)\/credentials(\.toml)?|\.docker\/config\.json|\.kube\/config|kubeconfig|gh\/hosts\.yml/,
  /(\.?credentials|application_default_credentials|oauth_creds|client_secret[^/]*)\.json|\.codex\/auth\.json/,
];
const SECRET_PATH = new RegExp(`(^|/)(${SECRET_PATHS.map(({ source }) => source).join("|")})$`, "s");
const ENV_TEMPLATE =
  /(^|\/)(\.env([._-][^/]*)?[._-](example|sample|template|tmpl|tpl|dist|defaults|schema|d\.ts)|\.?(example|sample|template)\.env)$/;
const SECRET_FOLDER = /(^|\/)\.(git|ssh|gnupg)\//;

/** Whether a file is, by its name, one that exists to hold secrets. The path has forward slashes. */
export function isSecretFile(relative: string): boolean {
  // macOS and Windows open `.ENV` as `.env`, and Windows does the same for `.env.` and `.env::$DATA`.
  const path = relative
    .toLowerCase()
    .replace(/::\$data$/, "")
    .replace(/(?<=[^./ ])[. ]+(?=\/|$)/g, "");
  return SECRET_PATH.test(path) && (SECRET_FOLDER.test(path) || !ENV_TEMPLATE.test(path));
}

/** Whether the `allowSecrets` setting lists a path. Its globs start at each project, as `prefixes` place them. */
export function allowedSecrets(
  globs: readonly string[],
  prefixes: readonly string[],
): (relative: string) => boolean {
  // As in policy, a backslash is the Windows separator, and a final slash covers all that a folder holds.
  const matchers = globs.map((glob) => compileGlob(glob.replaceAll("\\", "/").replace(/\/$/, "/**")));
  return (relative) => matchers.some((matches) => prefixes.some((prefix) => matches(prefix + relative)));
}
