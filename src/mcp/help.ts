import { currentChoice } from "../admin/rollout/choice.ts";
import { toGravlockError } from "../core/errors.ts";
import { VERSION } from "../core/version.ts";
import { size } from "../core/wording.ts";
import type { Services } from "../runs/services.ts";
import type { McpTool, ToolRequest } from "./tool.ts";

export async function helpText(
  { services, roots, signal }: ToolRequest,
  tools: readonly McpTool[],
): Promise<string> {
  return [
    `gravlock ${VERSION} hands work to Google's agents and checks what comes back.`,
    await describeBackend(services, signal).catch(
      (error) => `No backend is active. ${toGravlockError(error).message}`,
    ),
    `Roots: ${roots.all.join(", ") || "none, so files cannot be attached. Start the server with --root."}`,
    ["Tools:", ...tools.map(({ name, description }) => `- ${name}: ${description}`)].join("\n"),
    'References: @file, @dir, @., @src/**/*.ts, @a.ts:10-40, @"my file.md". Secret files are withheld, and secrets in other files are redacted.',
  ].join("\n\n");
}

async function describeBackend(services: Services, signal: AbortSignal): Promise<string> {
  const { names, why, models } = await currentChoice(services);
  const [name, ...fallbacks] = names;
  const backend = await services.backends.get(name);
  const [found, can] = await Promise.all([backend.inspect(), backend.capabilities(signal)]);
  return [
    `Active backend: ${[name, found.version].filter(Boolean).join(" ")} over ${can.channel}, because ${why}.`,
    fallbacks.length > 0 && `Then: ${fallbacks.join(", ")}.`,
    `Model: ${models.join(", then ") || (can.defaultModel ?? "its own default")}.`,
    `A message holds ${size(can.maxTextBytes)} of text${can.mediaTypes.length > 0 ? ", and media" : ""}.`,
    can.confinedBy
      ? `Questions are kept read-only by ${can.confinedBy}.`
      : "Nothing keeps its questions read-only.",
  ]
    .filter(Boolean)
    .join(" ");
}
