import { stripVTControlCharacters } from "node:util";
import { closest, distance } from "fastest-levenshtein";
import type { z } from "zod";
import { MIB } from "./limits.ts";

/** How much of another program's words an error message quotes. */
const MAX_QUOTED_CHARS = 2_000;
const MAX_ITEM_CHARS = 160;
const MAX_ISSUES_SHOWN = 10;

/** "1 file", "1,200 files". */
export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${grouped(amount)} ${amount === 1 ? noun : plural}`;
}

/** "1,200". Intl would do the same, at the price of 20 ms and 5 MB the first time. */
export function grouped(amount: number): string {
  return String(Math.round(amount)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** To the cent, and small amounts to two digits. */
export function dollars(amount: number): string {
  // Not by Intl, which takes 15 ms to load.
  const decimals = amount > 0 && amount < 0.1 ? Math.min(20, 1 - Math.floor(Math.log10(amount))) : 2;
  return `$${amount.toFixed(decimals).replace(/(\.\d\d+?)0+$/, "$1")}`;
}

/** "512 B", "1.5 KiB", "30 MiB". */
export function size(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  const [amount, unit] = bytes < MIB ? [bytes / 1024, "KiB"] : [bytes / MIB, "MiB"];
  return `${Number(amount.toFixed(1))} ${unit}`;
}

/** "2.4 s", "45 min", "51 h". */
export function duration(ms: number): string {
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(1))} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

/** "a, b, c and 4 more". */
export function some(items: readonly string[], most = 5): string {
  const shown = items.slice(0, most).join(", ");
  return items.length > most ? `${shown} and ${grouped(items.length - most)} more` : shown;
}

/** Another program's words, fit to show: no control codes, and a long middle left out in plain sight. */
export function excerpt(text: string, most = MAX_QUOTED_CHARS): string {
  const plain = stripVTControlCharacters(text).trim();
  if (plain.length <= most) return plain;
  const half = Math.floor(most / 2);
  const gap = `[${count(plain.length - 2 * half, "character")} left out]`;
  return `${plain.slice(0, half)}\n${gap}\n${plain.slice(-half)}`;
}

/** The candidate that `name` is most likely a slip for, if any is close. */
export function nearest(name: string, candidates: readonly string[]): string | undefined {
  if (candidates.length === 0) return undefined;
  const best = closest(name, candidates);
  return distance(name, best) <= Math.max(2, name.length / 3) ? best : undefined;
}

/** The first few of some names, on one line of bounded length. */
export function listed(names: readonly string[]): string {
  const shortened = (name: string) =>
    name.length > MAX_ITEM_CHARS ? `…${name.slice(-MAX_ITEM_CHARS)}` : name;
  return printable(some(names.map(shortened)));
}

/** A file's name can hold a line break or a terminal's escape codes. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/**
 * What a schema found wrong, as "ledger.url: expected string; wait: too small". `nameOf` spells a field as its author
 * wrote it. `z.prettifyError` cannot do that, takes two lines for each issue, and has no limit on their number.
 */
export function describeIssues({ issues }: z.ZodError, nameOf = dotted, separator = "; "): string {
  const shown = issues.slice(0, MAX_ISSUES_SHOWN).map((issue) => {
    const { message } = (issue.code === "invalid_key" && issue.issues[0]) || issue;
    return [nameOf(issue), message].filter(Boolean).join(": ");
  });
  if (issues.length > shown.length) shown.push(`and ${grouped(issues.length - shown.length)} more`);
  return shown.join(separator);
}

function dotted({ path }: z.core.$ZodIssue): string {
  return path.join(".");
}
