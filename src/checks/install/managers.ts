import { join } from "node:path";
import { JAVASCRIPT_MANIFESTS, PYTHON_MANIFESTS } from "../dependencies.ts";
import type { ManifestEdit } from "../project-files.ts";
import { newRequirements } from "./manifests.ts";

/** A folder of the project as it was before the change. */
export interface ProjectFolder {
  /** A file's text, or "". */
  read(name: string): string;
  has(name: string): boolean;
  /** The interpreter of a virtual environment in it, as a shell names it. */
  python: string | undefined;
}

/** How to have one package manager install, without its running any code of a package's or the change's. */
export interface PackageManager {
  name: string;
  /** The manifests and lock files that it installs from. */
  manifests: RegExp;
  /** Whether the folder is the top of a project that it manages. */
  manages(folder: ProjectFolder): boolean;
  /** `fetch` gets the network, and `finish` does not. */
  commands(folder: ProjectFolder): { fetch: string; finish?: string };
  /** `cache` is an empty folder. Whatever it would write in the user's home goes there. */
  env(cache: string): Record<string, string>;
  /** Those of `env` by which the check finds the packages. */
  checkEnv?: readonly string[];
  /** Where it puts packages, beside a manifest. */
  makes: readonly string[];
  /** What it may rewrite. */
  locks: readonly string[];
  /** The project's files that steer it. */
  settings: readonly string[];
  /** The user's own, from their home folder, and their variables. These name registries and hold tokens. */
  userSettings: readonly string[];
  variables: readonly string[];
  /** More files that it needs in the folder, by name. */
  inputs?(folder: ProjectFolder, edits: readonly ManifestEdit[]): Record<string, string>;
}

const REQUIREMENTS = ".gravlock-requirements.txt";
const WHEELS = ".gravlock-wheels";

const JAVASCRIPT = {
  manifests: JAVASCRIPT_MANIFESTS,
  makes: ["node_modules"],
  settings: [".npmrc"],
  userSettings: [".npmrc"],
  variables: ["REGISTRY", "USERCONFIG", "CAFILE", "STRICT_SSL", "PROXY", "HTTPS_PROXY", "//*", "@*"].flatMap(
    (name) => [`NPM_CONFIG_${name}`, `PNPM_CONFIG_${name}`],
  ),
};

const NO_SCRIPTS = {
  npm_config_ignore_scripts: "true",
  // npm 10 and Yarn 1 prepare a git dependency even with scripts off. They cannot without a shell.
  npm_config_script_shell: "install-scripts-are-off",
  npm_config_git: "git",
  COREPACK_ENABLE_NETWORK: "0",
  COREPACK_ENABLE_AUTO_PIN: "0",
};

const PYTHON = {
  manifests: PYTHON_MANIFESTS,
  makes: [".venv", "venv"],
  locks: [],
  inputs: (_: ProjectFolder, edits: readonly ManifestEdit[]) => ({ [REQUIREMENTS]: newRequirements(edits) }),
};

const UV = {
  name: "uv",
  env: (cache: string) => ({
    UV_CACHE_DIR: cache,
    UV_PROJECT_ENVIRONMENT: ".venv",
    UV_PYTHON_DOWNLOADS: "never",
    // That would start Python, and with it any .pth file of a new package's.
    UV_COMPILE_BYTECODE: "0",
  }),
  settings: ["uv.toml"],
  userSettings: [".config/uv/uv.toml", ".netrc"],
  variables: [
    "UV_INDEX*",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_CONFIG_FILE",
    "UV_NATIVE_TLS",
    "NETRC",
  ],
};

const declares = ({ read }: ProjectFolder, start: string) =>
  new RegExp(`"packageManager"\\s*:\\s*"${start}`).test(read("package.json"));

/** In each folder, the first that manages it is taken. */
export const MANAGERS: readonly PackageManager[] = [
  {
    ...JAVASCRIPT,
    name: "pnpm",
    manages: (folder) =>
      ["pnpm-lock.yaml", "pnpm-workspace.yaml"].some(folder.has) || declares(folder, "pnpm@"),
    commands: () => ({ fetch: "pnpm install --ignore-scripts --ignore-pnpmfile --no-frozen-lockfile" }),
    env: (cache) => ({
      ...NO_SCRIPTS,
      ...Object.fromEntries(
        // pnpm 11 changed the prefix.
        ["npm", "pnpm"].flatMap((prefix) => [
          [`${prefix}_config_store_dir`, join(cache, "store")],
          [`${prefix}_config_cache_dir`, join(cache, "cache")],
          [`${prefix}_config_state_dir`, join(cache, "state")],
        ]),
      ),
      npm_config_manage_package_manager_versions: "false",
      pnpm_config_pm_on_fail: "ignore",
    }),
    locks: ["pnpm-lock.yaml"],
    settings: [".npmrc", ".pnpmfile.cjs", ".pnpmfile.mjs"],
    userSettings: [
      ".npmrc",
      ...[".config/pnpm", "Library/Preferences/pnpm"].flatMap((folder) =>
        ["rc", "auth.ini", "config.yaml"].map((name) => `${folder}/${name}`),
      ),
    ],
  },
  {
    ...JAVASCRIPT,
    name: "yarn",
    manages: (folder) => folder.read("yarn.lock").includes("\n__metadata:") || declares(folder, "yarn@[2-9]"),
    commands: () => ({ fetch: "yarn install --mode=skip-build" }),
    env: (cache) => ({
      ...NO_SCRIPTS,
      YARN_ENABLE_SCRIPTS: "false",
      YARN_ENABLE_IMMUTABLE_INSTALLS: "false",
      YARN_ENABLE_TELEMETRY: "false",
      YARN_GLOBAL_FOLDER: cache,
      YARN_CACHE_FOLDER: ".yarn/cache",
      YARN_ENABLE_GLOBAL_CACHE: "false",
    }),
    checkEnv: ["YARN_ENABLE_GLOBAL_CACHE"],
    makes: ["node_modules", ".pnp.cjs", ".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged"],
    locks: ["yarn.lock"],
    settings: [".yarnrc.yml"],
    userSettings: [".yarnrc.yml"],
    variables: ["YARN_NPM_*"],
    // It builds a package from GitHub whatever it is told, and fetches that without git.
    inputs: ({ read }) => ({
      ".yarnrc.yml": `${read(".yarnrc.yml")}\nnetworkSettings: { github.com: { enableNetwork: false } }\n`,
    }),
  },
  {
    ...JAVASCRIPT,
    name: "yarn",
    manages: (folder) => folder.has("yarn.lock") || declares(folder, "yarn@"),
    commands: () => ({ fetch: "yarn install --ignore-scripts --non-interactive --production=false" }),
    env: (cache) => ({ ...NO_SCRIPTS, YARN_CACHE_FOLDER: cache }),
    locks: ["yarn.lock"],
    settings: [".npmrc", ".yarnrc"],
    userSettings: [".npmrc", ".yarnrc"],
    variables: [...JAVASCRIPT.variables, "YARN_REGISTRY"],
  },
  {
    ...JAVASCRIPT,
    name: "bun",
    manages: (folder) => ["bun.lock", "bun.lockb"].some(folder.has) || declares(folder, "bun@"),
    commands: () => ({ fetch: "bun install --ignore-scripts" }),
    env: (cache) => ({ ...NO_SCRIPTS, BUN_INSTALL_CACHE_DIR: cache }),
    locks: ["bun.lock", "bun.lockb"],
    settings: [".npmrc", "bunfig.toml"],
    userSettings: [".npmrc", ".bunfig.toml"],
    variables: [...JAVASCRIPT.variables, "BUN_CONFIG_REGISTRY", "BUN_CONFIG_TOKEN"],
  },
  {
    ...JAVASCRIPT,
    name: "npm",
    manages: ({ has, read }) =>
      ["package-lock.json", "npm-shrinkwrap.json"].some(has) || read("package.json").includes('"workspaces"'),
    commands: () => ({ fetch: "npm install --ignore-scripts --include=dev --no-audit --no-fund" }),
    env: (cache) => ({
      ...NO_SCRIPTS,
      npm_config_cache: cache,
      npm_config_logs_max: "0",
      npm_config_update_notifier: "false",
    }),
    locks: ["package-lock.json", "npm-shrinkwrap.json"],
  },
  {
    ...UV,
    manifests: /(^|\/)(pyproject\.toml|uv\.lock)$/,
    manages: ({ has }) => has("uv.lock") && has(".venv"),
    // Inexact, so that the project itself stays installed, which would take a build.
    commands: () => ({ fetch: "uv sync --no-build --inexact --no-install-workspace" }),
    makes: [".venv"],
    locks: ["uv.lock"],
  },
  {
    ...PYTHON,
    ...UV,
    // Such an environment has no pip.
    manages: ({ read }) => PYTHON.makes.some((name) => /^uv *=/m.test(read(`${name}/pyvenv.cfg`))),
    commands: ({ python }) => ({ fetch: `uv pip install --no-build --python ${python} -r ${REQUIREMENTS}` }),
  },
  {
    ...PYTHON,
    name: "pip",
    manages: ({ python }) => python !== undefined,
    // In two steps, since pip runs in the very environment that it fills.
    commands: ({ python }) => ({
      fetch: `${python} -I -m pip download --only-binary :all: -d ${WHEELS} -r ${REQUIREMENTS}`,
      finish: `${python} -I -m pip install --only-binary :all: --no-index -f ${WHEELS} -r ${REQUIREMENTS}`,
    }),
    env: (cache) => ({ PIP_CACHE_DIR: cache, PIP_DISABLE_PIP_VERSION_CHECK: "1", PIP_NO_INPUT: "1" }),
    settings: [],
    userSettings: [
      ".config/pip/pip.conf",
      ".pip/pip.conf",
      "Library/Application Support/pip/pip.conf",
      ".netrc",
    ],
    variables: [
      "PIP_INDEX_URL",
      "PIP_EXTRA_INDEX_URL",
      "PIP_CONFIG_FILE",
      "PIP_CERT",
      "PIP_TRUSTED_HOST",
      "NETRC",
    ],
  },
  {
    name: "go",
    manifests: /(^|\/)go\.(mod|sum)$/,
    manages: ({ has }) => has("go.mod"),
    commands: () => ({ fetch: "go mod download -modcacherw all" }),
    env: (cache) => ({ GOPATH: cache, GOMODCACHE: join(cache, "mod"), GOTOOLCHAIN: "local", GOVCS: "*:off" }),
    checkEnv: ["GOMODCACHE"],
    makes: [],
    locks: ["go.sum", "go.mod"],
    settings: [],
    userSettings: [".config/go/env", "Library/Application Support/go/env", ".netrc"],
    variables: ["GOPROXY", "GOPRIVATE", "GONOPROXY", "GOSUMDB", "GONOSUMDB", "NETRC"],
  },
  {
    name: "cargo",
    manifests: /(^|\/)Cargo\.(toml|lock)$/,
    manages: ({ has, read }) => has("Cargo.lock") || /^\[workspace\]/m.test(read("Cargo.toml")),
    commands: () => ({ fetch: "cargo fetch" }),
    env: (cache) => ({ CARGO_HOME: cache, CARGO_NET_RETRY: "1", RUSTUP_AUTO_INSTALL: "0" }),
    checkEnv: ["CARGO_HOME"],
    makes: [],
    locks: ["Cargo.lock"],
    settings: [".cargo/config.toml", ".cargo/config", "rust-toolchain.toml", "rust-toolchain"],
    userSettings: [".cargo/config.toml", ".cargo/credentials.toml"],
    variables: ["CARGO_REGISTRIES_*", "CARGO_REGISTRY_*", "CARGO_HTTP_*"],
  },
];

/** For a manifest with no lock file at or above it. */
export const DEFAULT_MANAGERS: Partial<Record<string, string>> = {
  "package.json": "npm",
  "Cargo.toml": "cargo",
};
