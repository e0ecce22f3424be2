import type { LookAction } from "../core/actions.ts";
import { toGravlockError } from "../core/errors.ts";
import { find, list } from "./look/names.ts";
import { read } from "./look/read.ts";
import { type LookScope, reach } from "./look/scope.ts";
import { search } from "./look/search.ts";

export type { LookScope };

/** Reads, lists, finds or searches. The result is for the model: its paths are relative and its secrets gone. */
export async function look(action: LookAction, scope: LookScope): Promise<Record<string, unknown>> {
  try {
    scope.signal?.throwIfAborted();
    const target = await reach(action.path, scope);
    switch (action.kind) {
      case "read":
        return await read(action, target, scope);
      case "list":
        return await list(action, target, scope);
      case "find":
        return await find(action, target, scope);
      case "search":
        return await search(action, target, scope);
    }
  } catch (error) {
    throw toGravlockError(error);
  }
}
