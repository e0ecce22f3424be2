import { expect, test } from "vitest";
import { MESSAGE_LIMITS } from "../../src/backends/gemini-cli/cli.ts";
import { MAX_TEXT_BYTES } from "../../src/core/message.ts";
import { gather } from "../../src/runs/gather.ts";
import { servicesOf } from "../support/gate.ts";
import { errorOf, testHost } from "../support/machine.ts";

const HUGE = "x\n".repeat(2_000_001);

function gathered(request, files = {}) {
  const host = testHost({ files });
  const signal = new AbortController().signal;
  return gather(request, { services: servicesOf(host), workspace: host.cwd, signal });
}

test.each([
  ["a prompt", { prompt: HUGE }, {}, "the prompt itself"],
  ["piped input", { prompt: "why", pasted: [{ name: "stdin", text: HUGE }] }, {}, "stdin"],
  ["a file", { prompt: "@a.log" }, { "a.log": HUGE }, "a.log"],
])(
  "%s that no backend takes is refused by its size, before one is chosen",
  async (_, request, files, name) => {
    const error = await errorOf(gathered(request, files));
    expect(error).toMatchObject({ code: "too_large", reason: expect.stringContaining(`Largest: ${name}`) });
  },
);

test("what will be smaller in the message than on disk is not", async () => {
  const files = {
    "a.pdf": `%PDF-1.7\n${HUGE}`,
    "b.txt": Buffer.from(`\ufeff${HUGE.slice(2_000_000)}`, "utf16le"),
  };
  expect((await gathered({ prompt: "@a.pdf @b.txt" }, files)).manifest.attached).toHaveLength(2);
  expect(MESSAGE_LIMITS.maxTextBytes).toBe(MAX_TEXT_BYTES);
});
