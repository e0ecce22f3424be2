import { type ErrorCode, toGravlockError } from "../../core/errors.ts";
import type { Settings } from "../../core/settings.ts";

export interface DiagnosedProblem {
  code: ErrorCode;
  reason: string;
  fix: string;
}

/** In an address, even one that lacks its scheme, but not in a Windows path to a scoped package. */
const USER_AND_PASSWORD = /^([^:@]*:\/\/|[^:@/]*:(?!\\)).*@/;

export function problemOf(thrown: unknown, settings: Settings): DiagnosedProblem {
  const { code, reason, remedy } = toGravlockError(thrown);
  return { code, reason: concealed(reason, settings), fix: concealed(remedy, settings) };
}

/** People paste this report into issues, and an error may quote a setting or another program. */
export function concealed(text: string, { api: { key } }: Settings): string {
  const keyless = key ? text.replaceAll(key, "(hidden)") : text;
  return keyless.replace(/[^\s"]+/g, (word) => word.replace(USER_AND_PASSWORD, "$1(hidden)@"));
}
