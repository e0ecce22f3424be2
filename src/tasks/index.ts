import { applyTask } from "./apply/definition.ts";
import { askTask } from "./ask/definition.ts";
import { brainstormTask } from "./brainstorm/definition.ts";
import { delegateTask } from "./delegate/definition.ts";
import { diffTask } from "./diff/definition.ts";
import { replayTask } from "./replay/definition.ts";
import { reviewTask } from "./review/definition.ts";
import type { Task } from "./task.ts";
import { undoTask } from "./undo/definition.ts";
import { verifyTask } from "./verify/definition.ts";

/** In the order of the help text. `worker` is not here: it has no one result, so cli/commands/ has it by hand. */
export const TASKS: readonly Task[] = [
  askTask,
  brainstormTask,
  reviewTask,
  delegateTask,
  verifyTask,
  diffTask,
  applyTask,
  undoTask,
  replayTask,
];
