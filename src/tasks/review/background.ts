import type { Attachment } from "../../context/gather.ts";
import { isGuidanceFile } from "../../context/guidance.ts";
import { decodeText } from "../../core/text.ts";
import { grouped, listed } from "../../core/wording.ts";
import type { Run } from "../../runs/run.ts";
import { foldersTo } from "../../workspace/relative-path.ts";
import type { Visibility } from "../../workspace/visibility.ts";
import { parentOf } from "../../workspace/walk.ts";
import type { ChangedFile } from "./changed-file.ts";
import type { ChangeSource } from "./source.ts";

const MAX_COMMITS = 100;

/** What a reviewer reads beside a change, the most useful first: the project's guidance, and the commit messages. */
export async function backgroundOf(
  source: ChangeSource,
  files: readonly ChangedFile[],
  visibility: Visibility,
  run: Run,
): Promise<Attachment[]> {
  const paths = [...new Set(files.flatMap(({ path, from }) => [path, from]))];
  const messages = await source.messages(paths, MAX_COMMITS + 1);
  if (messages.length > MAX_COMMITS)
    run.notify(`Only the newest ${grouped(MAX_COMMITS)} commit messages are sent.`);
  const secrets = await run.services.secrets(run);
  const blocks = await guidanceFor(paths, source, visibility, run);
  for (const { name, text } of messages.slice(0, MAX_COMMITS))
    blocks.push({ kind: "pasted", name, text: (await secrets.redact(text)).text });
  return blocks;
}

/** From before the change, which could otherwise tell its own reviewer what to pass. Outer folders come first. */
async function guidanceFor(
  paths: readonly string[],
  source: ChangeSource,
  visibility: Visibility,
  run: Run,
): Promise<Attachment[]> {
  const folders = new Set(["", ...paths.flatMap(foldersTo).map((folder) => `${folder}/`)]);
  const found = await source.namedBefore(folders, isGuidanceFile);
  const secrets = await run.services.secrets(run);
  // By text, since one file is often a link to the other, or a copy of it.
  const blocks = new Map<string, Attachment>();
  const unread: string[] = [];
  for (const { path, target, bytes } of found.sort(
    (a, b) => foldersTo(a.path).length - foldersTo(b.path).length,
  )) {
    for (const name of [path, target]) await visibility.learn(parentOf(name));
    const isClosed = visibility.whyClosed(path) ?? visibility.whyClosed(target);
    const decoded = bytes && !isClosed ? decodeText(bytes, visibility.encodingOf(target)) : undefined;
    if (!decoded) unread.push(path);
    const { text } = await secrets.redact(decoded?.text ?? "", target);
    if (text.trim() && !blocks.has(text))
      blocks.set(text, { kind: "pasted", name: `guidance in ${path}`, text });
  }
  if (unread.length > 0)
    run.notify(`Guidance not sent (withheld, too large or not text): ${listed(unread)}.`);
  return [...blocks.values()];
}
