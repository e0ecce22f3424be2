import type { Setting } from "./prepare/hearing.ts";
import type { Recorder } from "./record.ts";
import type { Tally } from "./tally.ts";

/** All that a call passes on its way through one gate. */
export interface Desk extends Setting {
  recorder: Recorder;
  tally: Tally;
  /** Judge every call, and perform none. Edits are followed in memory, since later ones build on them. */
  isShadow: boolean;
  /** Whether a person should hear of calls that could not be read. */
  queuesPayloads: boolean;
}
