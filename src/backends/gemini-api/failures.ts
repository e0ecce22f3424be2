import { type ErrorCode, GravlockError } from "../../core/errors.ts";
import { excerpt } from "../../core/wording.ts";
import type { ApiProblem } from "../../formats/interaction.ts";
import { DEFAULT_AGENT, nearestModels } from "../models.ts";

/** What ran out. `tier` is a limit of zero: the key's tier lacks the model. */
type Quota = "balance" | "tier" | "day" | "minute";

/** What a request named, which tells what a "not found" is about. */
export interface RequestSubject {
  model?: string;
  agent?: string;
  previous_interaction_id?: string;
}

export interface ApiRefusal {
  problem: ApiProblem;
  /** Absent when the error came in a stream, or in a failed interaction. */
  status?: number;
  subject?: RequestSubject;
}

interface FailureRow {
  /** Matched against the HTTP status and each of Google's codes, with spaces between them. */
  codes: RegExp;
  says?: RegExp;
  quota?: Quota;
  about?: keyof RequestSubject;
  code: ErrorCode;
  remedy: string | ((named: string) => string);
}

/** Google gives all of these one code, so only its words tell them apart. The first that matches decides. */
const SIGNS: readonly [Quota, RegExp][] = [
  ["balance", /credits are depleted|prepa(y|id).{0,40}(balance|credit)/i],
  ["tier", /\blimit: 0\b/],
  ["day", /per ?day|\bquota_exceeded\b/i],
  ["minute", /per ?minute/i],
];

const FAILED = "The Gemini API failed";
export const KEY_REMEDY = "Set GEMINI_API_KEY to a key from https://aistudio.google.com/apikey.";
const NEW_SESSION =
  "Start a new session. Google keeps a conversation for 55 days, or 1 day on the free tier, and only for the project that began it.";
const otherModel = (named: string) => `The nearest known names are ${nearestModels(named).join(", ")}.`;

const OVER_QUOTA =
  /\b(402|429|payment_required|quota_exceeded|rate_limit_exceeded|too_many_requests|resource_exhausted)\b/;

/** The first row that matches decides. */
const FAILURES: readonly FailureRow[] = [
  {
    codes: /\b(401|authentication|unauthenticated|api_key_invalid)\b/,
    code: "signed_out",
    remedy: KEY_REMEDY,
  },
  { codes: /\b400\b/, says: /api key (not valid|expired)/i, code: "signed_out", remedy: KEY_REMEDY },
  { codes: /\bmodel_not_found\b/, about: "model", code: "unknown_model", remedy: otherModel },
  {
    codes: /\b(404|not_found)\b/,
    says: /\bmodels?\b/i,
    about: "model",
    code: "unknown_model",
    remedy: otherModel,
  },
  {
    codes: /\b(400|404|not_found|model_not_found)\b/,
    says: /(unknown|invalid|no such) agent|\b(agent|model)\b.{0,200}(not found|not exist|shut down)/i,
    about: "agent",
    code: "unknown_model",
    remedy: `Set GRAVLOCK_AGENT to a current agent, such as ${DEFAULT_AGENT}.`,
  },
  {
    codes: /\b(404|not_found)\b/,
    says: /\benvironment\b/i,
    code: "backend_failed",
    remedy: "The sandbox at Google is gone. Start the run again.",
  },
  {
    codes: /\b(404|not_found)\b/,
    about: "previous_interaction_id",
    code: "unknown_session",
    remedy: NEW_SESSION,
  },
  {
    codes: /\b(400|403)\b/,
    says: /previous.interaction/i,
    about: "previous_interaction_id",
    code: "unknown_session",
    remedy: NEW_SESSION,
  },
  {
    codes: OVER_QUOTA,
    quota: "balance",
    code: "not_eligible",
    remedy: "Add credit to the key's project in AI Studio.",
  },
  {
    codes: OVER_QUOTA,
    quota: "tier",
    code: "not_eligible",
    remedy: "The key's tier does not include this model. Use another, or set up billing in AI Studio.",
  },
  {
    codes: OVER_QUOTA,
    quota: "day",
    code: "quota_exhausted",
    remedy:
      "The day's quota comes back at midnight Pacific time. Until then use another model, or raise the project's tier in AI Studio.",
  },
  {
    codes: OVER_QUOTA,
    says: /tokens per minute/,
    code: "quota_exhausted",
    remedy:
      "Try again in a minute. If this message alone is over that limit, attach fewer files or raise the project's tier in AI Studio.",
  },
  {
    codes: /\b(429|rate_limit_exceeded|too_many_requests|resource_exhausted)\b/,
    code: "quota_exhausted",
    remedy: "Wait for the quota to come back, use another model, or raise the project's limits in AI Studio.",
  },
  {
    codes: /\b(503|service_unavailable|unavailable)\b/,
    code: "over_capacity",
    remedy: "Try again in a few minutes, or use another model.",
  },
  {
    codes: /\b(402|payment_required|failed_precondition)\b/,
    code: "not_eligible",
    remedy: "Check the billing and the region of the key's project in AI Studio.",
  },
  {
    codes: /\b(403|permission_denied)\b/,
    code: "permission_denied",
    remedy: "Check the key's restrictions, and that its project may use this model.",
  },
  {
    codes: /\b(400|413|invalid_request)\b/,
    says: /token count|too (large|long)|payload size/i,
    code: "too_large",
    remedy: "Attach fewer files, or start a new session.",
  },
  {
    codes: /\b(30\d|404)\b/,
    code: "backend_failed",
    remedy: "Check GOOGLE_GEMINI_BASE_URL. A redirect is not followed, since the key would go with it.",
  },
  {
    codes: /\b(400|invalid_request|parameter_unknown)\b/,
    code: "backend_failed",
    remedy: "Change what Google objects to. If that is not yours to change, update gravlock.",
  },
];

export const NOT_REPEATED = "It was not sent again, since it may have been billed. Try again if you need it.";

/** Google's words, with a code and a next step. */
export function explain(
  { problem, status, subject = {} }: ApiRefusal,
  resetsAt: Date | undefined,
): GravlockError {
  const reasons = (problem.details ?? []).map((detail) => detail.reason);
  const codes = [...new Set([status, problem.code, problem.status, ...reasons])].filter(Boolean).join(" ");
  const spent = quotaOf(problem);
  const message = excerpt(problem.message ?? "") || "no reason was given";
  // Google says when to retry even where the time is wrong or no time will do.
  const words = spent && !resetsAt ? message.replace(/\s*Please retry in .*/s, "") : message;
  const row = FAILURES.find(
    ({ codes: pattern, says, about, quota = spent }) =>
      pattern.test(codes.toLowerCase()) &&
      quota === spent &&
      (!says || says.test(words)) &&
      (!about || subject[about]),
  );
  const reason = `${FAILED}${codes && ` (${excerpt(codes, 200)})`}: ${words.replace(/\.?$/, ".")}`;
  const { code = "backend_failed", remedy = NOT_REPEATED } = row ?? {};
  const next = typeof remedy === "string" ? remedy : remedy(subject.model ?? "");
  return new GravlockError(code, reason, next, { resetsAt });
}

export function quotaOf({ code, message, details = [] }: ApiProblem): Quota | undefined {
  const ids = details.flatMap(({ violations = [] }) => violations.map(({ quotaId }) => quotaId));
  const words = [code, message, ...ids].join(" ");
  return SIGNS.find(([, sign]) => sign.test(words))?.[0];
}

/** Whether Google refused a request outright, for what it held. */
export function isBadRequest({ reason }: GravlockError): boolean {
  return reason.startsWith(`${FAILED} (400`);
}

/** A turn that fails has no reply to carry its notices, so they follow the reason. */
export function withNotices(error: GravlockError, notices: readonly string[]): GravlockError {
  if (notices.length === 0) return error;
  const { code, reason, remedy, cause, partialText, resetsAt } = error;
  return new GravlockError(code, [reason, ...notices].join("\n"), remedy, { cause, partialText, resetsAt });
}
