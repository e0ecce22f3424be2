/** One row on the screen. A line that is too long for one goes on in further rows, so none of it is lost. */
export interface DiffRow {
  kind: "file" | "note" | "hunk" | "same" | "added" | "removed";
  text: string;
  /** Line numbers. */
  before?: number;
  after?: number;
  endsInCr?: boolean;
}

const MAX_ROW_CHARS = 500;
const PIECES = new RegExp(`.{1,${MAX_ROW_CHARS}}`, "gsu");
const KINDS: Readonly<Record<string, DiffRow["kind"]>> = { " ": "same", "+": "added", "-": "removed" };

/** Reads the unified diffs that gravlock writes. */
export function rowsOf(diff: string): DiffRow[] {
  const rows: DiffRow[] = [];
  let next: { before: number; after: number } | undefined;
  for (const line of diff.replace(/\n$/, "").split("\n")) {
    const kind = KINDS[line.charAt(0)];
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    if (hunk) {
      next = { before: Number(hunk[1]), after: Number(hunk[2]) };
      rows.push({ kind: "hunk", text: line });
    } else if (line.startsWith("diff --git ")) {
      next = undefined;
      rows.push({ kind: "file", text: nameIn(line) });
    } else if (next && kind) {
      const before = kind === "added" ? undefined : next.before++;
      const after = kind === "removed" ? undefined : next.after++;
      for (const row of wrapped(line.slice(1), { kind, before, after })) rows.push(row);
    } else if (!/^(---|\+\+\+) /.test(line)) rows.push({ kind: "note", text: line });
  }
  return rows;
}

// The line names the same file twice, and the name may hold spaces.
function nameIn(line: string): string {
  const names = line.slice("diff --git ".length);
  return names.slice(Math.ceil(names.length / 2)).replace(/^("?)b\//, "$1");
}

function wrapped(line: string, { kind, ...numbers }: Omit<DiffRow, "text">): DiffRow[] {
  const pieces = line.replace(/\r$/, "").match(PIECES) ?? [""];
  return pieces.map((text, at) => ({
    kind,
    text,
    ...(at === 0 && numbers),
    endsInCr: at === pieces.length - 1 && line.endsWith("\r"),
  }));
}
