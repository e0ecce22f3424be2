import type { DialectName, Step } from "../core/actions.ts";
import { normalizeToolCall as normalize } from "../dialects/index.ts";

// Typed here, since the dialects' own declarations lead to zod, which users of the package do not have.

/**
 * Says what a provider's tool call means. Throws `unknown_tool`, `invalid_arguments` or `unsupported`,
 * with the call as `raw` and every faulty argument in `faults`.
 */
export const normalizeToolCall: (
  call: { name: string; args: unknown },
  options?: { dialect?: DialectName },
) => Step = normalize;
