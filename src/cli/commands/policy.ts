import { Argument, type Command, Option } from "commander";
import { z } from "zod";
import type { PolicyQuestion } from "../../admin/policy.ts";
import { DIALECT_NAMES, type DialectName, type ToolCall } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { requireWorkspace } from "../../workspace/roots.ts";
import { jsonOption, workspaceOption } from "../options.ts";
import { EXIT, type Shell } from "../shell.ts";

interface PolicyCheckFlags {
  workspace?: string;
  dialect?: DialectName;
}

const KINDS: readonly PolicyQuestion["kind"][] = ["read", "write", "command", "call", "function"];
const EXIT_BY_DECISION = { allow: EXIT.done, review: EXIT.held, deny: EXIT.failed };

const callSchema = z.object({ name: z.string(), args: z.unknown() });

export function register(program: Command, shell: Shell): void {
  program
    .command("policy")
    .description("Explain what policy allows")
    .command("check")
    .description("Say whether an agent may do this, and by which rule: gravlock policy check write src/a.ts")
    .addArgument(new Argument("<kind>", "What the agent would do").choices(KINDS))
    .argument("<subject>", 'A path, a quoted command, a call as {"name":…,"args":…}, or a function\'s name')
    .addOption(new Option("--dialect <name>", "The call's dialect").choices(DIALECT_NAMES))
    .addOption(workspaceOption())
    .addOption(jsonOption())
    .action(async (kind: PolicyQuestion["kind"], text: string, { workspace, dialect }: PolicyCheckFlags) => {
      if (text.trim() === "")
        throw new GravlockError("invalid_usage", "There is nothing to check.", "See --help.");
      const question = kind === "call" ? { kind, call: callIn(text), dialect } : { kind, text };
      const { checkPolicy, presentPolicyAnswer } = await import("../../admin/policy.ts");
      const answer = await checkPolicy(
        shell.services,
        requireWorkspace(shell.workspace(workspace)),
        question,
      );
      shell.notify(answer.notices);
      shell.result(answer, presentPolicyAnswer(answer));
      shell.status = EXIT_BY_DECISION[answer.verdict];
    });
}

function callIn(text: string): ToolCall {
  try {
    return callSchema.parse(JSON.parse(text.trim()));
  } catch (cause) {
    const remedy = `Write it as JSON: '{"name":"view_file","args":{"AbsolutePath":"a.ts"}}'.`;
    throw new GravlockError("invalid_usage", "That is not a tool call.", remedy, { cause });
  }
}
