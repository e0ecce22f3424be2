import { z } from "zod";
import { DELIVERIES, type Delivery, type FileChange } from "../core/change.ts";
import type { Change, Ledger } from "../ledger/ledger.ts";
import { type Viewer, visibilityOf } from "./visibility.ts";

// A shared ledger is written by other machines, so its shape is checked.
const basisSchema = z.object({
  check: z.object({
    command: z.string(),
    chosenBy: z.enum(["command line", "config", "program", "caller", "project"]),
    network: z.boolean().optional(),
    install: z.boolean().optional(),
    junit: z.string().optional(),
    expect: z.literal("fix").optional(),
  }),
  passed: z.boolean(),
  /** Whether it ran in the sandbox. */
  wasConfined: z.boolean(),
  /** The ignored or hidden paths that its stage held all the same. */
  opened: z.array(z.string()),
  /** Of the workspace with the change, as it was checked. */
  digest: z.string().optional(),
  /** The verdict had the check been flawless. No later check can raise it past that. */
  ceiling: z.object({ delivery: z.enum(DELIVERIES), reason: z.string() }),
});

/** What a change's verdict rests on. It is stored with the change, so that it can be checked again. */
export type VerdictBasis = z.infer<typeof basisSchema>;

/** The verdicts of runs that never got as far as a last check. */
const UNCHECKED: readonly Delivery[] = ["error", "cancelled", "interrupted"];

/** Unset if no check judged the change. */
export async function basisOf(ledger: Ledger, change: Change): Promise<VerdictBasis | undefined> {
  const { run, delivery } = change;
  const stored = basisSchema.safeParse(change.basis).data;
  if (stored || UNCHECKED.includes(delivery)) return stored;
  // Format 1 kept only the command, who chose it and its result.
  const ran = (await ledger.events.of(run))
    .flatMap(({ body }) => (body.type === "verify" ? body : []))
    .at(-1);
  const check = basisSchema.shape.check.safeParse(ran).data;
  if (!ran || !check) return undefined;
  const ceiling = { delivery, reason: (await ledger.runs.get(run))?.reason ?? "" };
  return {
    // The user's own check had the network wherever their config granted it, which is asked again.
    check: { ...check, network: check.chosenBy === "config" || check.chosenBy === "command line" },
    passed: ran.passed,
    wasConfined: false,
    opened: [],
    ceiling,
  };
}

/** Whether a workspace with these files would be the very one that was checked. It copies and runs nothing. */
export async function isAsChecked(
  viewer: Viewer & { workspace: string },
  { check, opened, digest }: VerdictBasis,
  files: readonly FileChange[],
): Promise<boolean> {
  if (digest === undefined) return false;
  const { services, workspace, signal } = viewer;
  const { digestFor } = await import("../gate/areas/stage.ts");
  const visibility = await visibilityOf({ ...viewer, opened: new Set(opened) }, workspace);
  const { system, settings } = services;
  const withHidden = check.chosenBy !== "caller";
  const digestWith = await digestFor({ system, settings, workspace, visibility, signal }, { withHidden });
  return digestWith(files) === digest;
}
