import type { ServerContext } from "@modelcontextprotocol/server";
import { onAbort } from "../core/abort.ts";

// Claude Code drops the connection over progress for a request that it has already seen answered, so a quick
// call sends none.
const FIRST_MS = 3000;
const EVERY_MS = 2000;

/** Reports on one request, if its client asked for that, until the returned function is called. */
export function startProgress({ mcpReq }: ServerContext, describe: () => string): () => void {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return () => {};
  let progress = 0;
  let timer = setTimeout(function report() {
    const params = { progressToken, progress: ++progress, message: describe() };
    mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
    timer = setTimeout(report, EVERY_MS);
  }, FIRST_MS);
  const stop = () => clearTimeout(timer);
  onAbort(mcpReq.signal, stop);
  return stop;
}
