import { expandPath } from "../core/folders.ts";
import type { Face } from "./task.ts";

/** The run that `changeArguments` name, if it is within reach, and the other folder as an absolute path. */
export async function namedChange(face: Face, args: { id: string; workspace?: string }) {
  const { findRun } = await import("../runs/stored.ts");
  const { realPathOf } = await import("../workspace/confine.ts");
  const { services, roots, signal } = face;
  const workspace = args.workspace ? expandPath(args.workspace, services.host) : undefined;
  const here = workspace ? realPathOf(workspace) : face.workspace(undefined);
  const { id } = await findRun(await services.ledger(), args.id, { workspace: here, roots });
  return { run: id, workspace, roots, signal };
}
