const { spawn } = require("node:child_process");
const { openSync, readSync, rmSync } = require("node:fs");
const { constants } = require("node:os");
const { StringDecoder } = require("node:string_decoder");
const { newFile } = require("./journal.cjs");

const POLL_MS = 50;

/** Runs a program in this one's place, and resolves to its exit status, which becomes ours. */
function pass(command, args, output = "inherit") {
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, { stdio: ["inherit", output, output] });
    for (const signal of ["SIGINT", "SIGTERM", "SIGQUIT"]) process.on(signal, () => child.kill(signal));
    child.on("error", reject).on("exit", (code, signal) => {
      process.exitCode = code ?? 128 + constants.signals[signal];
      resolve(process.exitCode);
    });
  });
}

/**
 * The same, but `hear` gets each line and gives what to print for it, if anything. Both streams go through one
 * file, since two pipes would lose their order, and stay open while any process that a test left behind lives.
 */
async function follow(command, args, hear) {
  const file = newFile("output");
  const [output, input] = [openSync(file, "a"), openSync(file, "r")];
  const [buffer, decoder] = [Buffer.alloc(1 << 16), new StringDecoder()];
  let rest = "";
  const print = (lines) => {
    const shown = lines.flatMap((line) => hear(line.replace(/\r$/, "")) ?? []);
    if (shown.length > 0) process.stdout.write(`${shown.join("\n")}\n`);
  };
  const read = () => {
    for (let length = readSync(input, buffer); length > 0; length = readSync(input, buffer)) {
      const lines = decoder.write(buffer.subarray(0, length)).split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      print(lines);
    }
  };
  // As under `| head`.
  process.stdout.on("error", () => {});
  const timer = setInterval(read, POLL_MS);
  const status = await pass(command, args, output).finally(() => clearInterval(timer));
  read();
  if (rest) print([rest]);
  rmSync(file, { force: true });
  return status;
}

module.exports = { follow, pass };
