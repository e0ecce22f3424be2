import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { basename, dirname, join } from "node:path";

const WRITES = [
  ...["writeFileSync", "fchmodSync", "chmodSync", "fsync", "renameSync", "linkSync", "symlinkSync"],
  ...["mkdirSync", "rmdirSync", "unlinkSync"],
];

/** Calls `hook(name, args)` ahead of every real write to the disk, until the result is called. */
export function beforeEachWrite(hook) {
  return intercept(WRITES, hook);
}

/** Makes names under `root` match in any case, as on macOS and Windows, until the result is called. */
export function ignoreCase(root) {
  const { readdirSync, existsSync, statSync } = fs;
  const spelled = (path) => {
    if (typeof path !== "string" || !path.startsWith(`${root}/`)) return path;
    const [folder, name] = [spelled(dirname(path)), basename(path)];
    const names = existsSync(folder) && statSync(folder).isDirectory() ? readdirSync(folder) : [];
    return join(folder, names.find((other) => other.toLowerCase() === name.toLowerCase()) ?? name);
  };
  const calls = [...WRITES, "lstatSync", "openSync", "readdirSync", "readlinkSync"];
  return intercept(calls, (_, args) => args.splice(0, args.length, ...args.map(spelled)));
}

export function systemError(code) {
  return Object.assign(new Error(code), { code, syscall: "write" });
}

function intercept(names, hook) {
  const real = Object.fromEntries(names.map((name) => [name, fs[name]]));
  for (const name of names) {
    fs[name] = (...args) => {
      hook(name, args);
      return real[name](...args);
    };
  }
  syncBuiltinESMExports();
  return () => {
    Object.assign(fs, real);
    syncBuiltinESMExports();
  };
}
