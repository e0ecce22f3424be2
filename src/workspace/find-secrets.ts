import { runSecretlint, SECRETLINT_HINT } from "./secretlint.ts";

/** Where a secret lies in a text. */
export interface Secret {
  start: number;
  end: number;
  kind: string;
}

// What secretlint's preset misses. The first group is the secret. Every repeat has a bound, here and below,
// because V8 runs out of stack on an unbounded one over megabytes of base64.
const PATTERNS = [
  { kind: "google-api-key", pattern: /(AIza[\w-]{35,8192})/dg },
  { kind: "google-oauth-secret", pattern: /(GOCSPX-[\w-]{28,8192}|ya29\.[\w.-]{50,8192})/dg },
  { kind: "aws-key-id", pattern: /\b(A[KS]IA[A-Z0-9]{16})\b(?<!EXAMPLE)/dg },
  { kind: "npm-token", pattern: /:_authToken="?([\w+/=.-]{16,8192})/dg },
];
const OWN_HINT = /AIza|GOCSPX-|ya29\.|A[KS]IA\w{16}|:_authToken=/;
const HINT = new RegExp(`${OWN_HINT.source}|${SECRETLINT_HINT.source}`, "i");

const KEY_PART = /-----(BEGIN|END)[ A-Z0-9]{0,24}PRIVATE KEY(?: BLOCK)?-----|[A-Za-z0-9+/]{32,8192}={0,2}/g;
// Room for indentation, quotes, a short last line, and headers such as `Proc-Type`.
const MAX_KEY_GAP = 160;

/** The secrets in a text, in order and never overlapping. */
export async function findSecrets(text: string): Promise<Secret[]> {
  // Nearly every file stops here, after one pass.
  if (!HINT.test(text)) return [];
  return merged([...privateKeys(text), ...(await runSecretlint(text)), ...patternMatches(text)]);
}

function patternMatches(text: string): Secret[] {
  return PATTERNS.flatMap(({ kind, pattern }) =>
    Array.from(text.matchAll(pattern), (match) => {
      const [start, end] = match.indices?.[1] ?? [match.index, match.index + match[0].length];
      return { start, end, kind };
    }),
  );
}

/**
 * A key is a chain of base64 lines that touches a BEGIN or an END line. secretlint wants both lines and nothing
 * but base64 between, so it misses a key that is encrypted, quoted line by line, commented out or in a diff.
 */
function privateKeys(text: string): Secret[] {
  if (!text.includes("PRIVATE KEY")) return [];
  const chains: { start: number; end: number; armour: boolean; body: boolean; closed: boolean }[] = [];
  for (const { 0: part, 1: edge, index } of text.matchAll(KEY_PART)) {
    let chain = chains.at(-1);
    if (!chain || chain.closed || edge === "BEGIN" || index - chain.end > MAX_KEY_GAP) {
      chain = { start: index, end: index, armour: false, body: false, closed: false };
      chains.push(chain);
    }
    chain.end = index + part.length;
    chain.closed = edge === "END";
    chain[edge ? "armour" : "body"] = true;
  }
  return chains
    .filter(({ armour, body }) => armour && body)
    .map(({ start, end }) => ({ start, end, kind: "private-key" }));
}

function merged(secrets: Secret[]): Secret[] {
  const apart: Secret[] = [];
  for (const secret of secrets.sort((a, b) => a.start - b.start)) {
    const last = apart.at(-1);
    if (last && secret.start < last.end) last.end = Math.max(last.end, secret.end);
    else apart.push(secret);
  }
  return apart;
}
