import { type Context, type ContextRequest, gatherContext } from "../context/gather.ts";
import { MAX_TEXT_BYTES } from "../core/message.ts";
import { type Viewer, visibilityOf } from "./visibility.ts";

/** Reads what a request refers to, under the user's secret rules and policy. */
export async function gather(
  request: Omit<ContextRequest, "visibility" | "system" | "secrets" | "signal">,
  viewer: Viewer,
): Promise<Context> {
  const { services, workspace, signal } = viewer;
  const visibility = workspace === undefined ? undefined : await visibilityOf(viewer, workspace);
  const secrets = await services.secrets(viewer);
  return gatherContext({
    maxBytes: MAX_TEXT_BYTES,
    ...request,
    visibility,
    signal,
    system: services.system,
    secrets,
  });
}
