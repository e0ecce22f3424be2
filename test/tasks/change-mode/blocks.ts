/** An edit as a model would write it. */
export function block(header, old, replacement, fence = "```", tag = "") {
  const lines = [`**FILE: ${header}**`, fence + tag, "OLD:", old, "NEW:", replacement, fence];
  return lines.filter((line) => line !== "").join("\n");
}

/** The edits in a reply, as a caller would read them. */
export function editsIn(reply) {
  const edit =
    /^### Edit \d+: (.+)\n.*\n\nReplace this exact text:\n(`+)\n([\s\S]*?)\n\2\n\nWith this text:\n(`+)\n([\s\S]*?)\n\4$/gm;
  return [...reply.matchAll(edit)].map((match) => ({ path: match[1], old: match[3], new: match[5] }));
}

/** What a caller gets that knows only how to replace a text which occurs once. */
export function replacedByHand(files, edits) {
  const result = { ...files };
  for (const edit of edits) {
    const text = result[edit.path] ?? "";
    const at = text.indexOf(edit.old);
    if (at === -1 || at !== text.lastIndexOf(edit.old)) throw new Error(`Not there just once: ${edit.old}`);
    result[edit.path] = text.slice(0, at) + edit.new + text.slice(at + edit.old.length);
  }
  return result;
}
