import { sha256 } from "../core/digest.ts";

/** What the first event follows. */
export const CHAIN_START = "0".repeat(64);

/** The hash of an event's other fields. Exports depend on it, so it can never change. */
export function hashOf(fields: object): string {
  return sha256(canonical(fields));
}

// RFC 8785: keys in the order of their UTF-16 code units, no spaces, and all else as JSON.stringify writes it.
function canonical(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  const members = Object.keys(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${canonical(Reflect.get(value, key))}`);
  return `{${members.join(",")}}`;
}
