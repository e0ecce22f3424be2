import { realPathOf } from "../../workspace/confine.ts";

/** The program and the script that start gravlock, as absolute paths: a desktop app has no PATH to speak of. */
export interface Launcher {
  node: string;
  bin: string;
}

/** Homebrew deletes the folder of a version when it upgrades, and keeps these links pointing at the new one. */
const LASTING_LINKS = [
  "/opt/homebrew/bin/node",
  "/usr/local/bin/node",
  "/home/linuxbrew/.linuxbrew/bin/node",
];

export function launcherOf(node: string, bin: string): Launcher {
  return { node: LASTING_LINKS.find((link) => realPathOf(link) === node) ?? node, bin: realPathOf(bin) };
}
