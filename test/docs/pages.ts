import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const PROJECT = fileURLToPath(new URL("../..", import.meta.url));

/** Every page of the manual, as a path from the project's root. The README is first. */
export const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  "CHANGELOG.md",
  ...readdirSync(join(PROJECT, "docs"), { recursive: true }).map((name) => `docs/${name}`),
].filter((name) => name.endsWith(".md"));

const FENCED = /^(`{3,})(\w*)\n(.*?)^\1$/gms;

export const read = (path) => readFileSync(resolve(PROJECT, path), "utf8").replaceAll("\r\n", "\n");

export const proseOf = (page) => read(page).replace(FENCED, "");

export const blocksOf = (page, languages) =>
  [...read(page).matchAll(FENCED)]
    .map(([, , language, text]) => ({ language, text }))
    .filter(({ language }) => languages.includes(language));

/** The commands of a `console` block, each with the output that is shown under it. */
export const commandsOf = (text) =>
  [...text.matchAll(/^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)/gm)].map(([, command, shown]) => ({
    command,
    shown,
  }));
