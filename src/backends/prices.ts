import type { BackendName, Runtime, Usage } from "../core/runtime.ts";
import { DEFAULT_API_MODEL, splitLevel } from "./models.ts";

/** US dollars for a million tokens. Where Google publishes no price for cached ones, they cost as much as the rest. */
interface Price {
  input: number;
  cached?: number;
  output: number;
}

interface PriceRow extends Price {
  models: readonly string[];
  /** The first day, in UTC, on which the row no longer holds. */
  endsOn?: string;
  /** The largest request for which it holds. */
  upToTokens?: number;
}

/** The Gemini API's standard tier, as listed on 2026-12-29. The first row that fits is the price. */
const PRICES: readonly PriceRow[] = [
  { models: ["gemini-4-hydrogen"], input: 1.5, cached: 0.075, output: 7.5 },
  { models: ["gemini-4-neon"], input: 3, cached: 0.15, output: 15 },
  { models: ["gemini-4-carbon", "gemini-4-argon"], input: 4, cached: 0.2, output: 20 },
  { models: ["gemini-3.8-flash"], endsOn: "2027-01-01", input: 0.75, cached: 0.075, output: 3.75 },
  { models: ["gemini-3.8-flash"], input: 1.5, cached: 0.15, output: 7.5 },
  { models: ["gemini-3.6-flash"], endsOn: "2027-01-01", input: 0.75, output: 3.75 },
  { models: ["gemini-3.6-flash"], input: 1.5, output: 7.5 },
  { models: ["gemini-3.5-flash-lite"], input: 0.3, output: 2.5 },
  { models: ["gemini-3.1-pro-preview"], upToTokens: 200_000, input: 2, output: 12 },
  { models: ["gemini-3.1-pro-preview"], input: 4, output: 18 },
];
const PER_SEARCH = 0.014;

/** Google does not say where an alias points, so a limit reckons with the dearest model that it may be. */
const DEAREST: Partial<Record<string, string>> = {
  "gemini-pro-latest": "gemini-4-carbon",
  "gemini-flash-latest": "gemini-4-hydrogen",
  "gemini-flash-lite-latest": "gemini-3.5-flash-lite",
};

/**
 * What one request costs in US dollars, or null where no price is known. Only `api` has prices: a CLI may be
 * paid for by a plan, and the managed agent does not say which model it bills.
 */
export function costOf(usage: Usage, { backend, id = "" }: Runtime, at: Date): number | null {
  const { input, output, cached = 0, searches = 0 } = usage;
  const { model } = splitLevel(id.replace(/^models\//, ""));
  const price = PRICES.find(
    ({ models, endsOn, upToTokens = input }) =>
      models.includes(model) && input <= upToTokens && !(endsOn && at >= new Date(endsOn)),
  );
  if (backend !== "api" || !price) return null;
  const millionths =
    (input - cached) * price.input + cached * (price.cached ?? price.input) + output * price.output;
  return millionths / 1e6 + searches * PER_SEARCH;
}

/** The same, and for an alias the most that it may cost. */
export function mostCostOf(usage: Usage, { backend, id = "" }: Runtime, at: Date): number | null {
  return costOf(usage, { backend, id: DEAREST[splitLevel(id).model] ?? id }, at);
}

/** Stands for a runtime that is not known, and has no price. */
export const UNPRICED: Runtime = { backend: "api" };

/** The runtime to price a request by while no backend is ready to say. */
export function assumedRuntime(backend: BackendName = "api", model?: string): Runtime {
  return { backend, id: model ?? (backend === "api" ? DEFAULT_API_MODEL : undefined) };
}
