import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { MODELS, parseFlags, usage } from "./builds.ts";
import { Conversation } from "./conversation.ts";
import { Session } from "./session.ts";
import { settingsOf, TOOLS } from "./tools.ts";
import { playTurn } from "./turn.ts";

const forever = () => new Promise<never>(() => {});
void main(new Session());

async function main(session: Session): Promise<void> {
  await session.open();
  const { options, since } = session;
  const argv = process.argv.slice(2);
  if (argv[0] === "--help") return options.helpHangs ? forever() : session.exit(0, usage(since));
  if (argv[0] === "--version")
    return void process.stdout.write(`${session.version}\n`, () => process.exit(0));
  await sleep(options.startupMs ?? 0);
  if (argv[0] === "models") return listModels(session);

  const flags = parseFlags(argv, since);
  if (typeof flags === "string") return session.exit(2, flags);
  session.flags = flags;
  await checkStart(session);
  if (options.grandchild) {
    const code = "process.on('SIGTERM', () => {}); setTimeout(() => {}, 120000)";
    session.send({ note: { grandchild: spawn(process.execPath, ["-e", code], { stdio: "inherit" }).pid } });
  }
  if (options.banner) await session.print(`${options.banner}\n`);
  const conversation = await Conversation.open(session);
  await session.event("init", { cwd: process.cwd(), tools: TOOLS }, { conversation_id: conversation.id });

  const messages: string[] = [];
  let code = 0;
  for await (const message of messagesOf(session)) {
    messages.push(message);
    session.send({ note: { messages } });
    code = await playTurn(session, conversation, message);
  }
  return options.lingers ? forever() : session.exit(code);
}

async function listModels(session: Session): Promise<void> {
  const { options, since } = session;
  if (!since("1.0.5")) return session.exit(1, "CLI error: bubbletea: error opening TTY");
  if (!since("1.1.23")) await text(process.stdin);
  if (options.signIn === "none") return session.exit(1, "Error: Please sign in to view available models.");
  await session.warn("Fetching available models...");
  for (const [slug, label] of MODELS) {
    const before = since("1.1.5") ? slug : label;
    await session.print(`${since("1.1.11") ? `${slug}\t${label}` : before}\n`);
  }
  return session.exit(0);
}

async function checkStart(session: Session): Promise<void> {
  const { flags, options, since } = session;
  const settings = settingsOf(session);
  const unknown = Object.keys(settings).find(
    (key) => !["agentMode", "permissions", "modelProvider"].includes(key),
  );
  if (unknown) await session.exit(1, `Error: --settings: unknown setting "${unknown}"`);
  if (since("1.1.13") && settings.modelProvider === "gemini" && !process.env.GEMINI_API_KEY) {
    const reason = 'modelProvider is set to "gemini" in settings.json, but the GEMINI_API_KEY environment';
    await session.exit(1, `${reason} variable is not set.`);
  }
  if (options.signIn === "none") {
    await session.warn(
      "Authentication required. Please visit the URL to log in:\n  https://example.com/sign-in",
    );
    await sleep(60_000);
    await session.exit(1, "error: authentication failed or timed out");
  }
  if (flags.model && !since("1.0.15")) await forever();
  if (flags.model && flags.effort) {
    const reason = `--model ${flags.model} conflicts with --effort=${flags.effort}`;
    if (MODELS.some(([slug]) => slug === flags.model)) await session.exit(1, `error: ${reason}`);
    flags.model += `-${flags.effort}`;
  }
  if (flags.model && since("1.1.2") && !MODELS.flat().some((name) => name === flags.model)) {
    const reason = `model ${flags.model} is not recognized as a known model or custom model in settings`;
    const labels = MODELS.map(([, label]) => `  ${label}`).join("\n");
    await session.exit(1, `error: invalid model selection: ${reason}\nAvailable models:\n${labels}`);
  }
}

async function* messagesOf(session: Session): AsyncGenerator<string> {
  const { flags, since } = session;
  if (flags["input-format"] === "stream-json") {
    if (flags["output-format"] !== "stream-json") await session.exit(2, "Error: needs stream-json output");
    for await (const line of createInterface({ input: process.stdin })) {
      const { event, message } = JSON.parse(line);
      if (event !== "user") await session.exit(1, "error: a stream input message needs an event");
      yield message.content;
    }
  } else if (!since("1.1.1")) {
    if (flags.print === undefined) await session.exit(1, "CLI error: bubbletea: error opening TTY");
    yield flags.print + (await text(process.stdin));
  } else if (flags.print === "") await session.exit(1, "error: empty prompt");
  else yield flags.print ?? (await text(process.stdin));
}
