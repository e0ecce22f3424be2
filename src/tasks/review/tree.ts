import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Access, Toolbox } from "../../backends/backend.ts";
import type { Recipient } from "../../conversation/index.ts";
import { toolboxOf } from "../../conversation/toolbox.ts";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { pacer } from "../../core/pace.ts";
import { fromByteString } from "../../core/text.ts";
import { grouped, listed, size } from "../../core/wording.ts";
import { flatten } from "../../executor/lines.ts";
import { reach, viewOf } from "../../executor/look/scope.ts";
import { AGENT_ROOT } from "../../gate/agent-paths.ts";
import { gateFor, scopeOf } from "../../runs/gate.ts";
import type { Run } from "../../runs/run.ts";
import { isPlainPath } from "../../workspace/relative-path.ts";
import type { Visibility } from "../../workspace/visibility.ts";
import type { ChangeSource } from "./source.ts";

/** The project as the change leaves it, as far as a model may see it. Tools, callers and quotes all go by this. */
export interface ReviewedTree {
  /** The workspace, or a temp folder where the change ends elsewhere: at the index, a commit or a run. */
  folder: string;
  visibility: Visibility;
  /** Fills the temp folder on first use, since many reviews never look beyond the change. Never rejects. */
  ready(): Promise<void>;
  /** The gate's read-only tools, with their calls on the record of `child`. */
  access(child: Run, recipient: Recipient): Promise<Access>;
  /** A file as a model is shown it. One that is withheld is not opened, and is no different from a missing one. */
  read(path: string): Promise<{ path: string; text: string } | undefined>;
}

const MAX_FILES = 100_000;
const MAX_BYTES = 512 * MIB;
const LACKS = "The copy of the project that the model and its quotes go by lacks";

export async function reviewedTree(
  { filesAfter }: ChangeSource,
  visibility: Visibility,
  run: Run,
): Promise<ReviewedTree> {
  const { system } = run.services;
  const copy = filesAfter && system.scratch("review");
  const folder = copy?.path ?? visibility.workspace;
  let filling: Promise<void> | undefined;
  run.atEnd(async () => {
    await filling;
    await copy?.remove();
  });
  const ready = async () => {
    if (!filesAfter) return;
    filling ??= fill(folder, filesAfter(visibility), run).catch((error) => {
      if (!run.signal.aborted) run.notify(`${LACKS} files. ${toGravlockError(error).message}`);
    });
    await filling;
  };
  const scope = { root: folder, system, visibility, secrets: await run.services.secrets(run) };
  return {
    folder,
    visibility,
    ready,
    async access(child, recipient) {
      const options = { mode: "draft", folder, isQuestion: true, agentRoots: [AGENT_ROOT] } as const;
      const gate = await gateFor(child, options, { ...(await scopeOf(child)), visibility });
      const tools = toolboxOf(gate, recipient, "look");
      const handle: Toolbox["handle"] = (call) => ready().then(() => tools.handle(call));
      return { kind: "read", folder, tools: { ...tools, handle } };
    },
    async read(path) {
      await ready();
      try {
        const file = await reach(path, scope);
        return { path: file.relative, text: flatten(fromByteString((await viewOf(file, scope)).byteString)) };
      } catch (error) {
        if (toGravlockError(error).code === "internal") throw error;
        return undefined;
      }
    },
  };
}

/** A link is written as a file that holds its target, so nothing here can lead elsewhere. */
async function fill(
  folder: string,
  files: ReturnType<NonNullable<ChangeSource["filesAfter"]>>,
  run: Run,
): Promise<void> {
  const pace = pacer(run.signal);
  const lacking: string[] = [];
  let [count, total] = [0, 0];
  for await (const { path, bytes } of files) {
    if (pace.isDue()) await pace.rest();
    total += bytes?.length ?? 0;
    if (++count > MAX_FILES || total > MAX_BYTES) {
      const reason = `The project has over ${grouped(MAX_FILES)} files or ${size(MAX_BYTES)}.`;
      throw new GravlockError("too_large", reason, "Name a smaller folder as the workspace.");
    }
    // A tree can be made by hand to hold `..`.
    const isWritten =
      bytes && isPlainPath(path, run.services.host.platform) && wrote(join(folder, path), bytes);
    if (!isWritten) lacking.push(path);
  }
  if (lacking.length > 0) run.notify(`${LACKS} what is too large or could not be had: ${listed(lacking)}.`);
}

/** Two names in a commit may be one name on this disk. */
function wrote(file: string, bytes: Uint8Array): boolean {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, bytes, { flag: "wx" });
    return true;
  } catch {
    return false;
  }
}
