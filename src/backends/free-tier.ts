import type { GravlockError } from "../core/errors.ts";

/** Nothing but a refusal tells which tier a key is on, so this goes to everyone who has one. */
export const IF_KEY_IS_FREE =
  "Google may train on what is sent with a free key, your code included, and people may read it. For anything confidential, use a key whose project has billing set up.";

/** The warning, if Google's words in a failure show the free tier. The CLIs pass those words on too. */
export function freeTierNotice({ reason }: GravlockError): string | undefined {
  const isShown = /on free tier|_free_tier_|-FreeTier/i.test(reason);
  return isShown ? `This key is on the free tier. ${IF_KEY_IS_FREE}` : undefined;
}

/** Whether a failure is for the tokens of one minute, which a large enough message passes all by itself. */
export function isOverTokenRate({ code, reason }: GravlockError): boolean {
  return code === "quota_exhausted" && /tokens per minute|TokensPerModelPerMinute/i.test(reason);
}
