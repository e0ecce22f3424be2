import { count } from "../core/wording.ts";

/** The chain is kept for good, so nothing in it may be as long as an agent likes. */
const MAX_FACT_CHARS = 4_096;
const MAX_FACT_ITEMS = 100;

/** PostgreSQL refuses NUL, libsql stops reading at it, and half a surrogate pair has no UTF-8. */
export function storable(text: string): string {
  return text.replace(/[\0\p{Surrogate}]/gu, "\uFFFD");
}

/** A copy as JSON will give it back, with each string storable, and long strings and lists cut in plain sight. */
export function bounded<T>(facts: T): T {
  return JSON.parse(JSON.stringify(facts, bound));
}

function bound(_key: string, value: unknown): unknown {
  if (typeof value === "string") {
    if (value.length <= MAX_FACT_CHARS) return storable(value);
    const kept = MAX_FACT_CHARS - ROOM_FOR_NOTE;
    return `${storable(value.slice(0, kept))} [${count(value.length - kept, "character")} left out]`;
  }
  if (!Array.isArray(value) || value.length <= MAX_FACT_ITEMS) return value;
  const kept = MAX_FACT_ITEMS - 1;
  return [...value.slice(0, kept), `[${count(value.length - kept, "item")} left out]`];
}

// With its note a cut string is within the limit, so it is never cut twice.
const ROOM_FOR_NOTE = 40;
