import {
  CLIENTS,
  type Client,
  clientNamed,
  installedClients,
  type SetupServices,
} from "../admin/setup/clients.ts";
import { launcherOf, planSetup, type SetupRequest } from "../admin/setup/index.ts";
import { presentApplied, presentPlan } from "../admin/setup/present.ts";
import { installationsOf } from "../admin/setup/readiness.ts";
import { TRAITS } from "../backends/traits.ts";
import { GravlockError } from "../core/errors.ts";
import { loadSettings } from "../core/settings.ts";
import { System } from "../system/system.ts";
import { SetupPrompts } from "./setup-prompts.ts";
import type { Shell } from "./shell.ts";

const NAME_ONE = `Name one of ${CLIENTS.map(({ name }) => name).join(", ")}`;
const GO_AHEAD = "Go ahead?";

export async function setupCommand(
  shell: Shell,
  named: string | undefined,
  { dryRun = false, yes = false },
): Promise<void> {
  const client = named === undefined ? undefined : clientNamed(named);
  const hasTerminal = process.stdin.isTTY && process.stderr.isTTY;
  if (!hasTerminal && !client)
    throw new GravlockError("invalid_usage", "There is no terminal to ask in.", `${NAME_ONE}.`);
  const prompts = hasTerminal && !yes ? new SetupPrompts(shell.signal) : undefined;
  const clients = client ? [client] : await chooseClients(shell, prompts);
  const request = await requestOf(shell, prompts);
  if (!hasTerminal && !yes && !dryRun) request.confirm = confirmUnasked;

  const services = { system: new System(shell.host), signal: shell.signal };
  const done: object[] = [];
  try {
    for (const each of clients) done.push(await connect(shell, each, request, services, dryRun));
    shell.result({ clients: done }, "");
  } catch (error) {
    shell.fail(error, { clients: done });
  } finally {
    await services.system.close();
  }
}

async function chooseClients({ host }: Shell, prompts: SetupPrompts | undefined): Promise<Client[]> {
  const found = installedClients(host);
  if (found.length === 0) throw new GravlockError("not_installed", "No assistant was found.", `${NAME_ONE}.`);
  return prompts?.askClients(found) ?? found;
}

async function requestOf({ host, flags }: Shell, prompts: SetupPrompts | undefined): Promise<SetupRequest> {
  const settings = loadSettings(host, flags);
  const launcher = launcherOf(process.execPath, process.argv[1] ?? "");
  const request = { launcher, ...flags, confirm: async () => true };
  if (!prompts) return request;

  const found = await installationsOf(host, settings);
  const backend = settings.backends.length > 0 ? flags.backend : await prompts.askBackend(found);
  const chosen = settings.backends[0] ?? backend;
  const isReady = found.some(
    ({ name, problem }) => !problem && (chosen ? name === chosen : !TRAITS[name].mustBeNamed),
  );
  const typedKey =
    isReady || settings.api.key ? undefined : await prompts.askKey(settings.folders.configFile);
  return {
    ...request,
    backend,
    typedKey,
    confirm: (question) => prompts.confirm(question),
    askRoot: (client) => prompts.askRoot(client),
  };
}

/** Naming a client is leave to add an entry to it. It is not leave to remove another, or to store a key. */
async function confirmUnasked(question: string): Promise<boolean> {
  if (question === GO_AHEAD) return true;
  const remedy = "Add --yes to agree, or --dry-run to see the plan.";
  throw new GravlockError("invalid_usage", `There is no terminal in which to ask: ${question}`, remedy);
}

async function connect(
  shell: Shell,
  client: Client,
  request: SetupRequest,
  services: SetupServices,
  dryRun: boolean,
) {
  const show = (text: string) => shell.json || shell.result(undefined, text);
  const { plan, apply } = await planSetup(client, request, services);
  show(presentPlan(client.title, plan));
  shell.notify(plan.notices);
  const unapplied = { ...plan, applied: false, backup: null };
  if (plan.action === "none" && !plan.keyFile) return unapplied;
  if (dryRun || !(await request.confirm(GO_AHEAD))) {
    show("Nothing was changed.");
    return unapplied;
  }
  const { backup, notices } = await apply();
  shell.notify(notices);
  show(presentApplied(client.title, backup));
  return { ...plan, applied: true, backup, notices: [...plan.notices, ...notices] };
}
