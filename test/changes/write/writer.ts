// Applies, undoes or recovers in a process of its own, which is killed just before its nth write.
import fs from "node:fs";
import { reverse, writeChange } from "../../../src/changes/write/index.ts";
import { recoverWrites } from "../../../src/changes/write/settle.ts";
import { currentHost } from "../../../src/core/host.ts";
import { System } from "../../../src/system/system.ts";
import { beforeEachWrite } from "./faults.ts";
import { changeBetween, NEW, OLD } from "./trees.ts";

const { action, workspace, journals, ledger, killAt, user } = JSON.parse(process.argv[2]);
const system = new System(currentHost());
if (user) process.setuid(user);
let writes = 0;
beforeEachWrite((_, [target]) => {
  if (++writes === killAt || target === killAt) process.kill(process.pid, "SIGKILL");
});

if (action === "recover") {
  const isRecorded = async ({ direction }) => fs.readFileSync(ledger, "utf8") === direction;
  await recoverWrites({ journals, system, isRecorded });
} else {
  const files = action === "apply" ? changeBetween(OLD, NEW) : reverse(changeBetween(OLD, NEW));
  const onWritten = async () => fs.writeFileSync(ledger, action);
  await writeChange({ workspace, files, journals, note: { run: "r", direction: action }, system, onWritten });
}
console.log(writes);
