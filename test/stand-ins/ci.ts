// What reads gravlock's output in CI.
import sarif from "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json" with { type: "json" };
import { Ajv } from "ajv";
import addFormats from "ajv-formats";

const ESCAPES = { "%0D": "\r", "%0A": "\n", "%25": "%", "%3A": ":", "%2C": "," };

// What actions/runner registers, in any letter case. To it, a line with another name is text.
export const COMMAND_NAMES = [
  ...["internal-set-repo-path", "set-env", "set-output", "save-state", "add-path", "add-mask", "add-matcher"],
  ...["remove-matcher", "warning", "error", "notice", "debug", "group", "endgroup", "echo", "stop-commands"],
];

/** The commands that GitHub's runner would find in a step's output. */
export function commandsIn(output) {
  return output.split(/\r\n?|\n/).flatMap((line) => {
    const [, name, pairs = "", message] = /^[\s\x85]*::([^ ]*?)(?: (.*?))?::(.*)/s.exec(line) ?? [];
    if (!COMMAND_NAMES.includes(name?.toLowerCase())) return /##\[.*\]/s.test(line) ? { name: line } : [];
    const properties = pairs
      .split(",")
      .map((pair) => pair.replace(/%(0D|0A|25|3A|2C)/g, (code) => ESCAPES[code]).split(/=(.*)/s));
    const text = message.replace(/%(0D|0A|25)/g, (code) => ESCAPES[code]);
    return { name, properties: Object.fromEntries(properties), message: text };
  });
}

let validate;

/** Where a log departs from the SARIF 2.1.0 schema. */
export function sarifFaults(log) {
  // It names draft 4, and uses nothing that draft 7 reads otherwise.
  const { $schema, id, ...schema } = sarif;
  validate ??= addFormats(new Ajv({ strict: false, unicodeRegExp: false })).compile(schema);
  return validate(log) ? [] : validate.errors;
}
