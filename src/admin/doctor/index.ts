import { existsSync } from "node:fs";
import { unlessAborted } from "../../core/abort.ts";
import { GravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import type { SettingFlags } from "../../core/settings.ts";
import { VERSION } from "../../core/version.ts";
import { loadPolicy } from "../../runs/load-policy.ts";
import { Services } from "../../runs/services.ts";
import { requireWorkspace, rootsOf } from "../../workspace/roots.ts";
import { type ActiveFinding, type BackendFinding, examineBackends } from "./backends.ts";
import { examineLedger, type LedgerFinding } from "./ledger.ts";
import type { CheckResult } from "./live/index.ts";
import { type Problem, problemOf } from "./problem.ts";
import { salvageSettings } from "./salvage-settings.ts";

/** The state of this machine. It holds no key and no password. */
export interface Diagnosis {
  version: string;
  node: string;
  platform: string;
  settings: { file: string; exists: boolean; notices: string[]; problem: Problem | null };
  backends: BackendFinding[];
  active: ActiveFinding;
  roots: { folders: string[]; problem: Problem | null };
  policy: { problem: Problem | null };
  sandbox: { name: string | null; problem: Problem | null };
  ledger: LedgerFinding;
  /** Null unless the live checks were asked for and could start. */
  live: CheckResult[] | null;
}

interface DoctorRequest {
  flags: SettingFlags;
  live: boolean;
  signal: AbortSignal;
  onStatus(message: string): void;
}

/** Looks at each part by itself, so that one that is broken hides nothing about the others. */
export async function diagnose(host: Host, request: DoctorRequest): Promise<Diagnosis> {
  const { settings, fault } = salvageSettings(host, request.flags);
  const services = new Services(host, settings);
  const probes = Promise.all([examineBackends(services), examineSandbox(services), examineLedger(services)]);
  const [{ backends, active }, sandbox, ledger] = await unlessAborted(probes, request.signal).finally(() =>
    services.close(),
  );
  const roots = examineRoots(services);
  const file = settings.folders.configFile;
  const problem = fault ? problemOf(fault, settings) : null;
  // With part of the settings set aside, a call could go to the wrong place.
  const backend = request.live && !fault && active.backend;
  return {
    version: VERSION,
    node: process.versions.node,
    platform: host.platform,
    settings: { file, exists: existsSync(file), notices: settings.notices, problem },
    backends,
    active,
    roots,
    policy: examinePolicy(services, roots.folders),
    sandbox,
    ledger,
    live: backend ? await (await import("./live/index.ts")).checkLive(backend, services, request) : null,
  };
}

function examineRoots({ settings, host }: Services): Diagnosis["roots"] {
  try {
    const { all, usual } = rootsOf(settings.roots, [], host);
    requireWorkspace(usual);
    return { folders: all, problem: null };
  } catch (error) {
    return { folders: [], problem: problemOf(error, settings) };
  }
}

function examinePolicy({ settings, host }: Services, roots: readonly string[]): Diagnosis["policy"] {
  try {
    for (const workspace of roots.length > 0 ? roots : [host.cwd])
      loadPolicy({ settings, host }, { workspace });
    return { problem: null };
  } catch (error) {
    return { problem: problemOf(error, settings) };
  }
}

async function examineSandbox(services: Services): Promise<Diagnosis["sandbox"]> {
  const probed = await services.sandbox();
  if ("wrap" in probed) return { name: probed.name, problem: null };
  const reason = "There is no sandbox, so an agent's commands run only if you typed or allowed them.";
  return {
    name: null,
    problem: problemOf(new GravlockError("no_sandbox", reason, probed.unavailable), services.settings),
  };
}
