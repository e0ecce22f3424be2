import { mkdirSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { randomId } from "../../core/digest.ts";
import { errnoOf, GravlockError, messageOf } from "../../core/errors.ts";
import { processIdentitySchema } from "../../system/processes.ts";
import { removeFile } from "../../workspace/remove-file.ts";
import { persist, syncFolders, writeDurably } from "./disk.ts";

const noteSchema = z.object({ run: z.string(), direction: z.enum(["apply", "undo"]) });
const fingerprintSchema = z.object({
  kind: z.enum(["file", "symlink"]),
  digest: z.string(),
  size: z.number(),
});
/** A folder that comes back has its exact `mode`. A new one has what the umask leaves of `atMost`. */
export const foldersSchema = z.array(
  z.object({ path: z.string(), mode: z.number().optional(), atMost: z.number().optional() }),
);
const stepSchema = z.object({
  path: z.string(),
  before: fingerprintSchema.nullable(),
  after: fingerprintSchema.nullable(),
  /** The nearest folder that stands throughout, where this step's temp files lie. */
  home: z.string(),
});
const planSchema = z.object({
  owner: processIdentitySchema,
  note: noteSchema,
  workspace: z.string(),
  steps: z.array(stepSchema),
  /** Each list of folders has parents first. */
  made: foldersSchema,
  removed: foldersSchema,
  /** Folders that an undo has to leave standing, though the files alone would not tell it so. */
  remembered: foldersSchema,
});

export type WriteNote = z.infer<typeof noteSchema>;
export type FolderList = z.infer<typeof foldersSchema>;
export type WritePlan = z.infer<typeof planSchema>;

/** A step with the absolute paths of its file, of the new content, and of the old content once it is set aside. */
export type JournalStep = z.infer<typeof stepSchema> & {
  index: number;
  target: string;
  fresh: string;
  old: string;
};

/**
 * - `draft`: the journal itself is being written.
 * - `unswitched`: the user's files are as they were, and there may be temp files.
 * - `switching`: every new content is ready, and any of them may be in place.
 * - `switched`: all are in place, and the ledger may or may not know.
 * - `recorded`: it knows.
 */
const PHASES = ["draft", "unswitched", "switching", "switched", "recorded"] as const;
type Phase = (typeof PHASES)[number];
const ABANDONED = "abandoned";

/** One write's plan on disk. The phase is in the file's name, since a rename works even on a full disk. */
export class Journal {
  readonly id: string;
  readonly plan: WritePlan;
  readonly steps: JournalStep[];
  readonly platform: NodeJS.Platform;
  readonly folder: string;
  #name: string;

  private constructor(folder: string, name: string, plan: WritePlan, platform: NodeJS.Platform) {
    this.folder = folder;
    this.#name = name;
    this.id = name.slice(0, name.indexOf("."));
    this.plan = plan;
    this.platform = platform;
    this.steps = plan.steps.map((step, index) => {
      const temp = join(plan.workspace, step.home, `.gravlock-${this.id}-${index}`);
      return {
        ...step,
        index,
        target: join(plan.workspace, step.path),
        fresh: `${temp}.new`,
        old: `${temp}.old`,
      };
    });
  }

  static async begin(folder: string, plan: WritePlan, platform: NodeJS.Platform): Promise<Journal> {
    if (mkdirSync(folder, { recursive: true, mode: 0o700 })) await syncFolders([dirname(folder)]);
    const journal = new Journal(folder, `${randomId()}.draft`, plan, platform);
    try {
      await writeDurably(journal.file, JSON.stringify(plan), 0o600);
      await journal.enter("unswitched");
      return journal;
    } catch (error) {
      journal.end();
      throw error;
    }
  }

  /** The journals in a folder. Drafts are removed: nothing had happened yet, and the lock keeps out their writers. */
  static findAll(folder: string, platform: NodeJS.Platform): Journal[] {
    return namesIn(folder).flatMap((name) => {
      const phase = phaseOf(name);
      if (phase === "draft") removeFile(join(folder, name));
      if (phase === "draft" || phase === undefined) return [];
      return new Journal(folder, name, readPlan(join(folder, name)), platform);
    });
  }

  get file(): string {
    return join(this.folder, this.#name);
  }

  get phase(): Phase | undefined {
    return phaseOf(this.#name);
  }

  get isAbandoned(): boolean {
    return this.#name.endsWith(ABANDONED);
  }

  async enter(phase: Phase): Promise<void> {
    const name = [this.id, phase, ...(this.isAbandoned ? [ABANDONED] : [])].join(".");
    await persist(this.platform, () => this.#rename(name));
    await syncFolders([this.folder]);
  }

  /** Hands the rest to a recovery, which would otherwise wait for this process to end. */
  abandon(): void {
    try {
      this.#rename(`${this.#name}.${ABANDONED}`);
    } catch {
      // Then it does wait.
    }
  }

  /** Makes everything done so far to the names in the workspace durable. */
  syncWorkspace(): Promise<void> {
    const { workspace, made, removed } = this.plan;
    const parents = [...this.steps, ...made, ...removed].map(({ path }) => dirname(join(workspace, path)));
    return syncFolders([...parents, ...this.steps.map(({ old }) => dirname(old))]);
  }

  end(): void {
    removeFile(this.file);
  }

  #rename(name: string): void {
    renameSync(this.file, join(this.folder, name));
    this.#name = name;
  }
}

function phaseOf(name: string): Phase | undefined {
  return PHASES.find((phase) => phase === name.split(".")[1]);
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (errnoOf(error) === "ENOENT") return [];
    throw error;
  }
}

function readPlan(file: string): WritePlan {
  try {
    return planSchema.parse(JSON.parse(readFileSync(file, "utf8")));
  } catch (error) {
    const cause = error instanceof z.ZodError ? "it has the wrong shape" : messageOf(error);
    const reason = `${file}, the journal of an unfinished apply or undo, cannot be read: ${cause}.`;
    const remedy =
      "Check your workspace for half a change and .gravlock-*.old files, then delete the journal.";
    throw new GravlockError("io_error", reason, remedy, { cause: error });
  }
}
