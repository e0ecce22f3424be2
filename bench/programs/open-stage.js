// Opens a gate on a stage of the current folder, and prints how long that took and what the stage holds.
import { readdirSync } from "node:fs";

const { openGate } = await import(process.argv[2]);
// This loads the code and creates the ledger, which are no part of making a stage.
await (await openGate({ workspace: process.cwd(), mode: "shadow" })).close();
const start = performance.now();
const gate = await openGate({ workspace: process.cwd() });
const ms = performance.now() - start;
const files = readdirSync(gate.folder, { recursive: true }).filter((path) => path.endsWith(".ts")).length;
await gate.close();
console.log(JSON.stringify({ ms, files }));
