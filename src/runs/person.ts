import { userInfo } from "node:os";
import type { Services } from "./services.ts";

/** Who asked for a task: a person, or a calling model, which may have been misled. */
export type Requester = "command line" | "caller";

/** Who is at this machine, for the record: `user@machine`. */
export function personAt({ system }: Pick<Services, "system">): string {
  return `${userName()}@${system.self.machine}`;
}

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under an id that has no name.
    return `uid ${process.getuid?.()}`;
  }
}
