import { InvalidArgumentError } from "commander";
import { DAY_MS } from "../core/limits.ts";

const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS };

/** Reads an age such as `12h` or `7d`, or a local date such as `2026-09-01`, as a time in epoch milliseconds. */
export function pastTime(typed: string, now: Date): number {
  const [, amount, unit = ""] = /^(\d{1,5})([smhd])$/.exec(typed) ?? [];
  const unitMs = UNIT_MS[unit];
  if (unitMs) return now.getTime() - Number(amount) * unitMs;
  const midnight = new Date(`${typed}T00:00`);
  // Date takes 30 February for a day in March.
  if (/^\d{4}-\d\d-\d\d$/.test(typed) && midnight.getDate() === Number(typed.slice(-2)))
    return midnight.getTime();
  throw new InvalidArgumentError("Give an age such as 30m, 12h or 7d, or a date such as 2026-09-01.");
}
