import type { Capabilities, Installation } from "../../backends/backend.ts";
import { IF_KEY_IS_FREE } from "../../backends/free-tier.ts";
import { retirementAdvice } from "../../backends/retirement.ts";
import { checkTerms } from "../../backends/select.ts";
import { GravlockError } from "../../core/errors.ts";
import { BACKEND_NAMES, type BackendName } from "../../core/runtime.ts";
import type { Services } from "../../runs/services.ts";
import { currentChoice } from "../rollout/choice.ts";
import { type DiagnosedProblem, problemOf } from "./problem.ts";

export interface BackendDiagnosis {
  name: BackendName;
  location: string | null;
  version: string | null;
  signIn: Installation["signIn"];
  capabilities: Capabilities | null;
  notices: string[];
  /** Why it cannot be used. */
  problem: DiagnosedProblem | null;
}

export type ActiveBackend =
  | { backend: BackendName; why: string; fallbacks: BackendName[]; problem: null }
  | { backend: null; why: null; fallbacks: []; problem: DiagnosedProblem };

/** Every backend, and the one that a question would go to. None of them is sent a prompt. */
export async function examineBackends(
  services: Services,
): Promise<{ active: ActiveBackend; backends: BackendDiagnosis[] }> {
  const backends = await Promise.all(BACKEND_NAMES.map((name) => examine(name, services)));
  try {
    const active = await activeOf(backends, services);
    const inUse = [active.backend, ...active.fallbacks];
    const keyed = backends.find(({ name, signIn }) => inUse.includes(name) && signIn === "api-key");
    keyed?.notices.push(IF_KEY_IS_FREE);
    return { active, backends };
  } catch (error) {
    return {
      active: { backend: null, why: null, fallbacks: [], problem: problemOf(error, services.settings) },
      backends,
    };
  }
}

async function examine(name: BackendName, { backends, settings, host }: Services): Promise<BackendDiagnosis> {
  const backend = await backends.get(name);
  const { location = null, version = null, signIn, notice, problem } = await backend.inspect();
  const found = { name, location, version, signIn };
  try {
    if (problem) throw problem;
    const terms = await checkTerms(backend, settings.backends);
    const capabilities = await backend.capabilities();
    const runtime = { backend: name, id: capabilities.defaultModel };
    const notices = [
      terms,
      retirementAdvice(runtime, signIn, host.now()),
      signIn === "unknown" &&
        "Only a real call would show whether it is signed in: run `gravlock doctor --live`.",
      notice,
      !capabilities.confinedBy && "Nothing keeps its questions read-only. Update it, or set up the sandbox.",
    ];
    return {
      ...found,
      capabilities,
      notices: notices.filter((notice) => typeof notice === "string"),
      problem: null,
    };
  } catch (error) {
    return { ...found, capabilities: null, notices: [], problem: problemOf(error, settings) };
  }
}

async function activeOf(examined: readonly BackendDiagnosis[], services: Services): Promise<ActiveBackend> {
  const { names, why } = await currentChoice(services);
  const problemIn = (name: BackendName) => examined.find((each) => each.name === name)?.problem;
  const [backend, ...fallbacks] = names.filter((name) => !problemIn(name));
  if (backend) {
    const passed = names.slice(0, names.indexOf(backend));
    const after = passed.length > 0 ? `, and ${passed.join(" and ")} cannot be used` : "";
    return { backend, why: why + after, fallbacks, problem: null };
  }
  const ready = examined.filter(({ problem }) => !problem).map(({ name }) => name);
  const other = ready.length > 0 ? `, or set GRAVLOCK_BACKEND to one that is ready: ${ready.join(", ")}` : "";
  const reason = `The choice is ${names.join(", then ")}, because ${why}, but it cannot be used.`;
  throw new GravlockError("no_backend", reason, `Follow its fix above${other}.`);
}
