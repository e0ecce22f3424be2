import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import type { Project } from "./projects.ts";

export interface Ran {
  status: number | null;
  stdout: string;
  stderr: string;
  ms: number;
}

/** A fix can be for an endless loop, which its test then enters. */
const TIME_LIMIT = "600";
const GIT = [
  "user.name=bench",
  "user.email=bench@example.com",
  "commit.gpgSign=false",
  "core.hooksPath=/dev/null",
];

/** A scratch copy of a clone, with its installed dependencies. The clone itself is only read. */
export class Checkout {
  private constructor(
    readonly project: Project,
    readonly folder: string,
  ) {}

  static async of(project: Project, clones: string, folder: string): Promise<Checkout> {
    const clone = join(clones, project.name);
    await must(clones, "cp", "-a", "--reflink=auto", `${clone}/.`, folder);
    // If the clone is a worktree, its .git is a pointer, and git would write through it.
    rmSync(join(folder, ".git"), { recursive: true });
    await must(clones, "git", "clone", "--quiet", "--shared", "--bare", clone, join(folder, ".git"));
    await must(folder, "git", "config", "core.bare", "false");
    return new Checkout(project, folder);
  }

  git(...args: string[]): Promise<string> {
    return must(this.folder, "git", ...GIT.flatMap((setting) => ["-c", setting]), ...args);
  }

  /** Leaves nothing but that commit and the ignored files. */
  async moveTo(commit: string): Promise<void> {
    await this.git("checkout", "--quiet", "--force", "--detach", commit);
    await this.git("clean", "--quiet", "--force", "-d");
  }

  /** Empty for a file that is not there. */
  read(path: string): string {
    const file = join(this.folder, path);
    return existsSync(file) ? readFileSync(file, "utf8") : "";
  }

  write(path: string, content: string): void {
    writeFileSync(join(this.folder, path), content);
  }

  /** Says whether that changed the file. */
  edit(path: string, rewrite: (content: string) => string): boolean {
    const before = this.read(path);
    const after = rewrite(before);
    if (after !== before) this.write(path, after);
    return after !== before;
  }

  async commit(subject: string): Promise<void> {
    await this.git("add", "--all");
    await this.git("commit", "--quiet", "--message", subject);
  }

  /** The project's command, in a plain shell. */
  check(command = this.project.command): Promise<Ran> {
    // Or Go would repeat an earlier result without running a test.
    return this.run(["sh", "-c", command], { GOFLAGS: "-count=1" });
  }

  async run(argv: string[], variables: Record<string, string> = {}): Promise<Ran> {
    const { PATH, HOME, LANG } = process.env;
    const env = { PATH, HOME, LANG, ...variables };
    const start = performance.now();
    const child = spawn("timeout", [TIME_LIMIT, ...argv], {
      cwd: this.folder,
      env,
      stdio: ["ignore", "pipe", "pipe"],
    });
    const [stdout, stderr] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { status: child.exitCode, stdout, stderr, ms: performance.now() - start };
  }
}

/** Clones and installs a project, unless it is there. */
export async function installClone({ name, url, pin, install }: Project, clones: string): Promise<void> {
  const clone = join(clones, name);
  if (existsSync(clone)) return;
  const unfinished = `${clone}.unfinished`;
  rmSync(unfinished, { recursive: true, force: true });
  mkdirSync(unfinished, { recursive: true });
  console.error(`Cloning ${url} into ${clone}`);
  await must(unfinished, "git", "clone", "--quiet", url, ".");
  await must(unfinished, "git", "checkout", "--quiet", pin);
  if (install) await must(unfinished, "sh", "-c", install);
  renameSync(unfinished, clone);
}

async function must(cwd: string, program: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args, { cwd, maxBuffer: 2 ** 28 });
  return stdout;
}
