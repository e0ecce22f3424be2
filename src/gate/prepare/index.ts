import { isEdit, type Step } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { prepareCommand } from "./command.ts";
import { prepareEdit, prepareLook } from "./files.ts";
import { type Findings, Hearing, type Prepared, type Setting } from "./hearing.ts";

/** Judges a step and checks all that can be checked beforehand. Throws its refusal. */
export async function prepare(step: Step, findings: Findings, setting: Setting): Promise<Prepared> {
  const hearing = new Hearing(setting, findings);
  switch (step.kind) {
    case "file":
      return isEdit(step.action) ? prepareEdit(step.action, hearing) : prepareLook(step.action, hearing);
    case "command":
      return prepareCommand(step, hearing);
    case "web":
      hearing.permit({ kind: "web" });
      return { perform: () => Promise.reject(noWeb()) };
    case "custom": {
      const call = await setting.functions.bind(step.name, step.args);
      hearing.permit({ kind: "custom", name: step.name });
      return { perform: () => call({ folder: setting.place.root, signal: setting.signal }) };
    }
  }
}

function noWeb(): GravlockError {
  return new GravlockError(
    "unsupported",
    "gravlock does not search or fetch the web.",
    "Work from the files.",
  );
}
