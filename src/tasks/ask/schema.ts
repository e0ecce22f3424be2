import { runInNewContext } from "node:vm";
import { Ajv, type ErrorObject, type ValidateFunction } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { z } from "zod";
import { noticesOf } from "../../context/manifest.ts";
import type { Conversation, Message, Recipient, RoundTrip } from "../../conversation/index.ts";
import { GravlockError, messageOf, toGravlockError } from "../../core/errors.ts";
import { expandPath } from "../../core/folders.ts";
import { parseJsonFile, readJsonFile } from "../../core/json-file.ts";
import { excerpt, printable, size, some } from "../../core/wording.ts";
import { MAX_DEPTH, parseJson } from "../../formats/json.ts";
import { gather } from "../../runs/gather.ts";
import type { Requester } from "../../runs/person.ts";
import type { Run } from "../../runs/run.ts";
import type { Viewer } from "../../runs/visibility.ts";

type JsonObject = z.infer<typeof objectSchema>;

const MAX_SCHEMA_BYTES = 128 * 1024;
const MAX_VALIDATION_MS = 5000;
const MAX_FAULTS = 20;

const objectSchema = z.record(z.string(), z.json(), { error: "expected a JSON Schema, which is an object" });

/** By what `$schema` holds. */
const DRAFTS = [
  [/2020-12|^$/, Ajv2020],
  [/2019-09/, Ajv2019],
  [/draft-07/, Ajv],
] as const;

/** The user's JSON Schema. Providers ignore some keywords, so each answer is held to all of it here. */
export class AnswerSchema {
  /** Goes after the question. */
  readonly instruction: string;
  readonly #json: JsonObject;
  readonly #validate: ValidateFunction;

  /** A person may name any file, and a calling model only one that it could attach. */
  static async read(path: string, by: Requester | undefined, viewer: Viewer): Promise<AnswerSchema> {
    const { host } = viewer.services;
    const json =
      by === "command line"
        ? readJsonFile(expandPath(path, host), objectSchema, "invalid_input", MAX_SCHEMA_BYTES)
        : parseJsonFile(path, await attachableText(path, viewer), objectSchema, "invalid_input");
    if (json) return new AnswerSchema(path, json);
    throw new GravlockError("not_found", `The schema ${path} does not exist.`, "Check the path.");
  }

  private constructor(path: string, json: JsonObject) {
    this.instruction = `\n\nThe answer must be JSON alone, valid under this JSON Schema:\n${JSON.stringify(json)}`;
    this.#json = json;
    try {
      this.#validate = compile(json);
    } catch (error) {
      const reason = `${path} is not a schema that can be checked in full: ${excerpt(messageOf(error), 500)}.`;
      throw new GravlockError("invalid_input", reason, "Correct it, or take that keyword out.");
    }
  }

  /** Sends a question, and sends an invalid answer back once. Resolves only with a valid one. */
  async answer<M extends Message>(
    conversation: Conversation,
    compose: (recipient: Recipient) => Promise<M>,
    run: Run,
  ): Promise<RoundTrip<M> & { data: unknown }> {
    const first = await conversation.send(async (recipient) => ({
      ...(await compose(recipient)),
      schema: this.#json,
    }));
    const { data, faults } = this.#judge(first);
    if (!faults) return { ...first, data };

    run.emit({ type: "reset" });
    run.status("Sending back an answer that does not fit the schema");
    const correction = `That answer is not valid: ${faults}. Give the whole answer again, corrected, as JSON alone.`;
    const message = { ...first.message, web: undefined };
    const second = await conversation
      .send(async ({ remembers }) =>
        remembers
          ? { ...message, text: correction, media: [] }
          : { ...message, text: `${message.text}\n\nYou answered:\n${first.text}\n\n${correction}` },
      )
      .catch((error) => {
        // It has been paid for, and may be of use as it is.
        throw toGravlockError(error).with({ partialText: first.text });
      });
    const again = this.#judge(second);
    if (again.faults) {
      const reason = `The answer did not fit the schema, and nor did its correction: ${again.faults}.`;
      const remedy = "Ask again with another model, or loosen the schema.";
      throw new GravlockError("bad_reply", reason, remedy, { partialText: second.text });
    }
    run.notify(`The first answer did not fit the schema, and was corrected: ${faults}.`);
    return { ...second, message: first.message, web: first.web, data: again.data };
  }

  #judge({ text, partial }: RoundTrip): { data?: unknown; faults?: string } {
    if (partial) return { faults: `it stops early (${partial})` };
    const data = parseJson(text);
    if (data === undefined) return { faults: `it is not one JSON value of at most ${MAX_DEPTH} levels` };
    if (inTime(() => this.#validate(data), text)) return { data };
    return { faults: some((this.#validate.errors ?? []).map(describeFault), MAX_FAULTS) };
  }
}

async function attachableText(path: string, viewer: Viewer): Promise<string> {
  const { blocks, manifest } = await gather({ prompt: "", files: [path] }, viewer);
  const [file, ...more] = blocks;
  // A redacted schema would be another schema.
  const isWhole = file && more.length === 0 && manifest.redacted.length === 0;
  if (isWhole && Buffer.byteLength(file.text) <= MAX_SCHEMA_BYTES) return file.text;
  const reason = [`${path} cannot be sent as a schema.`, ...noticesOf(manifest)].join(" ");
  const remedy = `Name one JSON file of at most ${size(MAX_SCHEMA_BYTES)}, with no secret in it.`;
  throw new GravlockError("invalid_input", reason, remedy);
}

/** Ajv refuses a keyword or format that it does not know, so none is skipped. */
function compile({ $schema = "", ...schema }: JsonObject): ValidateFunction {
  const Draft = DRAFTS.find(([name]) => name.test(String($schema)))?.[1];
  if (!Draft) throw new Error("$schema names none of draft-07, 2019-09 and 2020-12");
  if (Object.keys(schema).length === 0) throw new Error("it is empty");
  // Its validator would return a promise, which is always truthy.
  if ("$async" in schema) throw new Error('unknown keyword: "$async"');
  const ajv = new Draft({
    allErrors: true,
    ownProperties: true,
    // Or 19.99 would be no multiple of 0.01.
    multipleOfPrecision: 9,
    // These object to a schema's style, and not to what it means.
    strictTypes: false,
    strictTuples: false,
    allowMatchingProperties: true,
    logger: false,
  });
  return formats.default(ajv).compile(schema);
}

/** A pattern can take for ever to match, and would hold up a server's other calls. */
function inTime(validate: () => boolean, answer: string): boolean {
  try {
    return runInNewContext("validate()", { validate }, { timeout: MAX_VALIDATION_MS }) === true;
  } catch (error) {
    const reason = `The answer could not be checked against the schema (${messageOf(error)}).`;
    throw new GravlockError("invalid_input", reason, "Simplify its patterns and references.", {
      partialText: answer,
    });
  }
}

/** Ajv's words leave out which property is extra and which values are allowed. */
function describeFault({ instancePath, message, params }: ErrorObject): string {
  const detail =
    params.additionalProperty ?? params.unevaluatedProperty ?? params.allowedValues ?? params.allowedValue;
  const fault = `${instancePath || "the answer"} ${message}${detail === undefined ? "" : ` (${JSON.stringify(detail)})`}`;
  return printable(fault.slice(0, 300));
}
