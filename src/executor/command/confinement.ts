import { dirname, isAbsolute } from "node:path";
import type { Environment } from "../../core/host.ts";
import { SOCKET_FOLDERS } from "../../system/sandbox/layers.ts";
import type { Confinement } from "../../system/sandbox.ts";
import { isInside, realPathOf } from "../../workspace/confine.ts";
import { guardedIn } from "./guarded.ts";
import type { CommandScope } from "./scope.ts";
import { toolchainsOf } from "./toolchains.ts";

// Root reads the first of these with no capability at all. The last is the Windows home, as WSL shows it.
const SYSTEM_SECRETS = ["/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/mnt/c/Users"];

/** Each may name a place outside the home folder. */
const CREDENTIAL_VARIABLES = [
  ...["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "GNUPGHOME"],
  ...["GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "GEMINI_CLI_HOME", "AWS_SHARED_CREDENTIALS_FILE"],
  ...["AZURE_CONFIG_DIR", "KUBECONFIG", "DOCKER_CONFIG", "GH_CONFIG_DIR", "NPM_CONFIG_USERCONFIG", "NETRC"],
  "CARGO_HOME",
];
const CERTIFICATE_VARIABLES = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/** The home and temp folders are hidden whole, and only what toolchains need of them is shown again. */
export async function confinementOf(scope: CommandScope, temp: string): Promise<Confinement> {
  const { root, system, settings, network = false, readable = [], writable = [] } = scope;
  const { host } = system;
  const { configFile, state } = settings.folders;
  const own = [configFile, dirname(configFile), state];
  const hidden = [
    host.home,
    host.tmp,
    ...own,
    ...SOCKET_FOLDERS,
    ...SYSTEM_SECRETS,
    ...named(host.env, CREDENTIAL_VARIABLES),
  ]
    .map(realPathOf)
    .filter((path) => path !== root && path !== "/");
  // resolv.conf is often a link into /run.
  const forNetwork = network ? ["/etc/resolv.conf", ...named(host.env, CERTIFICATE_VARIABLES)] : [];
  // In the root, `node_modules/.bin` on PATH would turn read-only, and a link made there could reveal anything.
  const shown = [...toolchainsOf(host), ...forNetwork].filter(
    (path) => !isInside(root, path) && !isInside(root, realPathOf(path)),
  );
  const guarded = await guardedIn(root, scope.secrets, scope.signal);
  return {
    writable: [...new Set([root, temp, ...writable])],
    readable: [...shown, ...readable, ...guarded.readOnly],
    hidden: [...hidden, ...guarded.secret],
    network,
  };
}

function named(env: Environment, variables: string[]): string[] {
  return variables.flatMap((name) => env[name]?.split(":") ?? []).filter((path) => isAbsolute(path));
}
