import fc from "fast-check";
import { expect, test } from "vitest";
import { rowsOf } from "../../src/dashboard/parts/diff.ts";
import { diffOf } from "../../src/executor/diff.ts";
import { version } from "../ledger/ledgers.ts";

const rowsFor = (before, after, path = "my b/file.txt") =>
  rowsOf(diffOf({ path, before: version(before), after: version(after) }).text);

test("rows carry the file's name and both line numbers", () => {
  expect(rowsFor("a\nb\n", "a\nc\r\n")).toMatchObject([
    { kind: "file", text: "my b/file.txt" },
    { kind: "hunk" },
    { kind: "same", text: "a", before: 1, after: 1 },
    { kind: "removed", text: "b", before: 2, after: undefined, endsInCr: false },
    { kind: "added", text: "c", before: undefined, after: 2, endsInCr: true },
  ]);
});

test("no added text is lost, however long it is or however much it looks like a diff", () => {
  const piece = fc.constantFrom(
    "++ b/x",
    "-- a/x",
    "@@ -1 +1 @@",
    "diff --git a/x b/x",
    "\n",
    "\r",
    "\u2028",
    " ",
    "😀".repeat(333),
  );
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const content = `${pieces.join("")}\n`;
      const added = rowsFor("", content).filter(({ kind }) => kind === "added");
      const shown = added.map(
        ({ text, after, endsInCr }) => `${after > 1 ? "\n" : ""}${text}${endsInCr ? "\r" : ""}`,
      );
      expect(`${shown.join("")}\n`).toBe(content);
    }),
    { seed: 1, numRuns: 300 },
  );
});
