// Preloaded into the real bin. It kills the process just before its nth write, or else says how many there were.
import { beforeEachWrite } from "./write/faults.ts";

let writes = 0;
beforeEachWrite(() => {
  if (++writes === Number(process.env.KILL_AT)) process.kill(process.pid, "SIGKILL");
});
process.on("exit", () => console.error(`writes: ${writes}`));
