import { readdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import type { Host } from "../../core/host.ts";
import { isInside, realPathOf } from "../../workspace/confine.ts";

const under = (folder: string, ...names: string[]) => names.map((name) => join(folder, name));
const CARGO_PARTS = ["bin", "registry", "git"];
const GO_PARTS = ["bin", "pkg"];

/** Version managers and package caches. Where a tool keeps a token beside its cache, only the cache is named. */
const IN_HOME = [
  ...[".nvm", ".fnm", ".volta", ".asdf", ".tool-versions", ".nodenv", ".pyenv", ".rbenv", ".rvm", ".rustup"],
  ...[".sdkman/candidates", ".ghcup", ".opam", ".nix-profile", ".config/mise/config.toml", "sdk"],
  ...[".npm/_cacache", ".yarn/berry/cache", ".bun/install", ".pnpm-store", ".gem/ruby", ".nuget/packages"],
  ...[".m2/repository", ".m2/wrapper", ...under(".gradle", "caches", "wrapper", "jdks")],
  ...under(".cargo", ...CARGO_PARTS),
  ...under("go", ...GO_PARTS),
  ...under(".local/share", "fnm", "mise", "pnpm", "pipx", "uv/python", "uv/tools", "virtualenvs", "gem/ruby"),
  ...under(".cache", "node/corepack", "ms-playwright", "pip", "uv", "yarn", "pypoetry/virtualenvs"),
  ...under("Library", "pnpm", "Python", "Application Support/fnm"),
  ...under("Library/Caches", "node/corepack", "ms-playwright", "pip", "Yarn", "pypoetry/virtualenvs"),
];

/** The same, wherever the user has moved them. */
const BY_VARIABLE: Record<string, string[]> = {
  ...Object.fromEntries(
    [
      ...["NVM_DIR", "VOLTA_HOME", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "PYENV_ROOT", "RUSTUP_HOME"],
      ...["JAVA_HOME", "GOROOT", "VIRTUAL_ENV", "CONDA_PREFIX"],
    ].map((name) => [name, ["."]]),
  ),
  CARGO_HOME: CARGO_PARTS,
  GOPATH: GO_PARTS,
};

// Not the whole prefix: above a `bin` there may be another project, or all of `~/.local`.
const PREFIX_PARTS = ["lib", "lib64", "libexec", "include", "pyvenv.cfg", "conda-meta"];

/** What installed tools need in order to run, should it lie in a hidden folder. Most of these do not exist. */
export function toolchainsOf({ env, home }: Host): string[] {
  const listed = (name: string) => (env[name] ?? "").split(":").filter((path) => isAbsolute(path));
  const onPath = listed("PATH");
  const linked = onPath.filter((folder) => isInside(home, folder)).flatMap(linkTargets);
  const bins = [...onPath, ...linked.map((program) => dirname(program))].filter(
    (folder) => basename(folder) === "bin",
  );
  const paths = [
    ...under(home, ...IN_HOME),
    ...Object.entries(BY_VARIABLE).flatMap(([name, parts]) =>
      listed(name).flatMap((folder) => under(folder, ...parts)),
    ),
    ...onPath,
    ...linked,
    ...bins.flatMap((bin) => [bin, ...under(dirname(bin), ...PREFIX_PARTS)]),
  ];
  return [...new Set(paths)];
}

/** Installers put a link in `~/.local/bin` and the program somewhere else. */
function linkTargets(folder: string): string[] {
  try {
    const links = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
    return links.map(({ name }) => realPathOf(join(folder, name)));
  } catch {
    return [];
  }
}
