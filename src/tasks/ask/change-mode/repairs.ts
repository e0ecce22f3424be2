import { posix } from "node:path";
import type { EditBlock } from "../../../formats/edit-blocks/index.ts";
import type { Checked, Refusal } from "./checker.ts";

type Likeness = (refused: EditBlock, resent: EditBlock) => boolean;

const samePath: Likeness = (a, b) => posix.normalize(a.path) === posix.normalize(b.path);
const same =
  (side: "old" | "new"): Likeness =>
  (a, b) =>
    Boolean(a.readings[0]?.[side]) && a.readings[0]?.[side] === b.readings[0]?.[side];

const shareCode: Likeness = (a, b) => {
  const refused = new Set(a.raw.split("\n").map((line) => line.trim()));
  const resent = b.readings.flatMap((reading) => `${reading.old}\n${reading.new}`.split("\n"));
  return resent.some((line) => /^(?!```|~~~).*[\p{L}\p{N}]/u.test(line) && refused.has(line.trim()));
};
/** A header with no block after it says no more than which file. */
const isBareHeader = ({ raw }: EditBlock) => !raw.includes("\n");

/** Signs that a block is another try at a refused one, surest first. Being in the same file is not enough. */
const SIGNS: readonly Likeness[] = [
  (a, b) => samePath(a, b) && same("new")(a, b),
  (a, b) => samePath(a, b) && same("old")(a, b),
  (a, b) => samePath(a, b) && a.hint !== undefined && a.hint.first === b.hint?.first,
  (a, b) => samePath(a, b) && (isBareHeader(a) || shareCode(a, b)),
  same("new"),
  (a, b) => a.path === "" && b.readings.some((reading) => a.raw.includes(reading.old)),
  (a, b) => posix.basename(a.path) === posix.basename(b.path) && shareCode(a, b),
];

/** What is still bad after the second reply. Each block in it answers for one refused edit at most. */
export function stillRefused(refusals: readonly Refusal[], second: readonly Checked[]): Refusal[] {
  const open = new Set(refusals);
  const tries = new Set(second.filter((checked) => !("dropped" in checked)));
  for (const isLike of SIGNS) {
    for (const resent of tries) {
      const answered = [...open].find(({ block }) => isLike(block, resent.block));
      if (!answered) continue;
      open.delete(answered);
      tries.delete(resent);
    }
  }
  return [...open, ...second.filter((checked) => "code" in checked)];
}
