import { type Diagnosis, diagnose } from "../admin/doctor/index.ts";
import { presentDiagnosis } from "../admin/doctor/present.ts";
import { EXIT, type Shell } from "./shell.ts";
import { LiveView } from "./terminal.ts";

export async function doctorCommand(shell: Shell, { live = false }): Promise<void> {
  const { host, flags, signal } = shell;
  const view = new LiveView(false);
  const onStatus = (message: string) => view.show({ type: "status", message });
  onStatus("Looking at this machine");
  const diagnosis = await diagnose(host, { flags, live, signal, onStatus }).finally(() => view.finish());
  shell.result(diagnosis, presentDiagnosis(diagnosis));
  if (live && !diagnosis.live)
    shell.notify(["The live checks did not run: they need valid settings and a usable backend."]);
  shell.status = statusOf(diagnosis);
}

function statusOf({ settings, active, live }: Diagnosis): number {
  if (settings.problem) return EXIT.usage;
  return active.problem || live?.some(({ outcome }) => outcome === "failed") ? EXIT.failed : EXIT.done;
}
