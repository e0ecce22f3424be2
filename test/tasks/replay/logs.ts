// Constructed logs in each format that replay reads.

export const lines = (...values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");

export const edit = (TargetFile, TargetContent, ReplacementContent, more = {}) => ({
  name: "replace_file_content",
  args: { TargetFile, TargetContent, ReplacementContent, ...more },
});

export const write = (TargetFile, CodeContent, more = {}) => ({
  name: "write_to_file",
  args: { TargetFile, CodeContent, ...more },
});

export const interaction = (calls, head = {}) => ({
  id: "i1",
  status: "completed",
  ...head,
  steps: calls.map(({ name, args, id }, at) => ({
    type: "function_call",
    id: id ?? `${head.id ?? "i1"}-${at}`,
    name,
    arguments: args,
  })),
});

export function events(calls, head = {}) {
  const { steps, ...rest } = interaction(calls, head);
  return [
    { event_type: "interaction.created", interaction: { ...rest, status: "in_progress" } },
    ...steps.flatMap((step, index) => {
      const json = JSON.stringify(step.arguments);
      return [
        { event_type: "step.start", index, step: { ...step, arguments: {} } },
        ...[json.slice(0, 9), json.slice(9)].map((piece) => ({
          event_type: "step.delta",
          index,
          delta: { type: "arguments_delta", arguments: piece },
        })),
        { event_type: "step.stop", index },
      ];
    }),
    { event_type: "interaction.completed", interaction: rest },
  ];
}

export const sse = (payloads) =>
  `: keep-alive\n\n${payloads.map((one) => `event: ${one.event_type}\ndata: ${JSON.stringify(one)}\n\n`).join("")}event: done\ndata: [DONE]\n\n`;

export const transcript = (calls) =>
  lines(
    { step_index: 0, source: "USER_EXPLICIT", type: "USER_INPUT", status: "DONE", content: "Go" },
    ...calls.map((call, at) => ({
      step_index: at + 1,
      source: "MODEL",
      type: "PLANNER_RESPONSE",
      status: "DONE",
      tool_calls: [call],
    })),
  );

/** A call as transcript.jsonl holds it, with the `cut` arguments cut short. */
export function encoded({ name, args }, ...cut) {
  const spell = (field, json) => (cut.includes(field) ? `${json.slice(0, 4)}\n<truncated 90 bytes>` : json);
  const entries = Object.entries(args).map(([field, value]) => [field, spell(field, JSON.stringify(value))]);
  return { name, args: Object.fromEntries(entries) };
}
