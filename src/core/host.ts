import { homedir, tmpdir } from "node:os";

export type Environment = Readonly<Record<string, string | undefined>>;

/** Everything gravlock reads from the machine. It is passed in, so a test can be another OS on another day. */
export interface Host {
  readonly env: Environment;
  readonly platform: NodeJS.Platform;
  readonly home: string;
  readonly cwd: string;
  readonly tmp: string;
  now(): Date;
}

export function currentHost(): Host {
  return {
    env: process.env,
    platform: process.platform,
    home: homedir(),
    cwd: process.cwd(),
    tmp: tmpdir(),
    now: () => new Date(),
  };
}
