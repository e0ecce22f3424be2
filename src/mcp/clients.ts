import { DEFAULT_PAGE_BYTES } from "../present/pages.ts";

/** What a client can take. */
export interface ClientTraits {
  pageBytes: number;
  /** How long a call may run before it returns a job id. */
  waitMs: number;
}

/** Claude Desktop and Cursor are reported to give up after 60 s, whatever the progress. */
const CAUTIOUS: ClientTraits = { pageBytes: DEFAULT_PAGE_BYTES, waitMs: 50_000 };

const KNOWN: readonly [name: RegExp, traits: Partial<ClientTraits>][] = [
  // It keeps 45,000 characters whole, and lets a call sit idle for 30 minutes.
  [/^claude-code/i, { pageBytes: 40_000, waitMs: 25 * 60_000 }],
  // It cancels at 300 s.
  [/^codex/i, { waitMs: 270_000 }],
];

export function traitsOf(clientName: string | undefined, userWaitMs: number | undefined): ClientTraits {
  const traits = { ...CAUTIOUS, ...KNOWN.find(([name]) => name.test(clientName ?? ""))?.[1] };
  return { ...traits, waitMs: userWaitMs ?? traits.waitMs };
}
