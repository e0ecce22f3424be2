import type { Backend, Capabilities } from "../backends/backend.ts";
import { lighterModel, resolveModel } from "../backends/models.ts";
import { checkTerms } from "../backends/select.ts";
import { takesId } from "../backends/traits.ts";
import { type GravlockError, toGravlockError } from "../core/errors.ts";
import type { BackendName, Runtime } from "../core/runtime.ts";
import type { Run } from "../runs/run.ts";

/** A runtime to try, with what the caller must be told if it is the one that answers. */
export interface RuntimeOption {
  backend: Backend;
  capabilities: Capabilities;
  runtime: Runtime;
  notices: string[];
  /** It comes from a list of models in the settings. */
  isOneOfMany: boolean;
}

export interface ModelChoice {
  /** The caller's own choice. */
  model: string | undefined;
  /** The runtime is being measured, so no other may answer in its place. */
  isExact: boolean;
}

/**
 * One backend's runtimes in fallback order: the model asked for, then the rest of the user's list or, with
 * no list, Flash after Pro. Later ones are only worked out when the earlier ones have failed.
 */
export async function* runtimeOptionsOn(
  run: Run,
  name: BackendName,
  { model: asked, isExact }: ModelChoice,
): AsyncGenerator<RuntimeOption> {
  const { backends, settings } = run.services;
  const backend = await backends.get(name);
  const capabilities = await backend.capabilities(run.signal);
  // Only now, since a probe that failed says nothing about the sign-in and the next one may succeed.
  run.notify(...run.services.firstTime(await checkTerms(backend, settings.backends)));
  const wanted = wantedModels(asked, isExact ? [] : settings.models);
  const tried = new Set<string>();
  const option = (id: string | undefined, ...notices: (string | undefined)[]): RuntimeOption => ({
    backend,
    capabilities,
    runtime: { backend: name, id },
    notices: notices.filter((notice) => notice !== undefined),
    isOneOfMany: wanted.length > 1 && (asked === undefined || tried.size > 1),
  });

  const [first] = wanted;
  const cannotChoose = !capabilities.choosesModel || !takesId(name, first);
  if (first === undefined || cannotChoose) {
    const ignored = first && `The model "${first}" was not applied: ${name} chooses its own here.`;
    yield option(capabilities.defaultModel, ignored);
    if (cannotChoose) return;
  }

  const listed = await backend.models(run.signal);
  const unknown: GravlockError[] = [];
  for (const typed of wanted) {
    const resolved = tryResolve(typed, name, listed);
    if ("code" in resolved) {
      // A slip in the caller's own choice is theirs to correct. A list may name other backends' models.
      if (typed === asked) throw resolved;
      unknown.push(resolved);
    } else if (!tried.has(resolved.model)) {
      tried.add(resolved.model);
      yield option(resolved.model, resolved.notice, ...unknown.map((error) => error.message));
    }
  }
  if (unknown[0] && tried.size === 0) throw unknown[0];
  const [only = capabilities.defaultModel] = tried;
  const lighter = !isExact && wanted.length <= 1 && lighterModel(only, name, listed);
  if (lighter) yield option(lighter);
}

function wantedModels(asked: string | undefined, listed: readonly string[]): readonly string[] {
  if (asked === undefined) return listed;
  return listed.length > 1 ? [asked, ...listed.slice(listed.indexOf(asked) + 1)] : [asked];
}

function tryResolve(
  ...query: Parameters<typeof resolveModel>
): ReturnType<typeof resolveModel> | GravlockError {
  try {
    return resolveModel(...query);
  } catch (error) {
    return toGravlockError(error);
  }
}
