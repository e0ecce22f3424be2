import { count } from "../../core/wording.ts";
import type { Run } from "../../runs/run.ts";
import { type Answer, ask, type Pasted } from "../ask/index.ts";
import type { BrainstormArguments } from "./definition.ts";

const METHODS: Record<BrainstormArguments["methodology"], string> = {
  divergent:
    "Divergent thinking. Go for range: no two ideas should share a mechanism, and some should feel too bold. Do not weed any out yet.",
  convergent:
    "Convergent thinking. Start from the likeliest directions, merge those that overlap, drop the weak, and sharpen the rest into proposals that could start tomorrow, best first.",
  scamper:
    "SCAMPER. Put each of its seven questions to the subject (substitute, combine, adapt, modify, put to another use, eliminate, reverse), and name the one behind each idea.",
  "design-thinking":
    "Design thinking. First say who has the problem and what they need, in their terms. Tie each idea to one such need, and give the cheapest prototype that would test it.",
  lateral:
    "Lateral thinking. List what everyone takes for granted here. Reach each idea by overturning one of those assumptions or by borrowing from a distant field, and say which.",
  auto: "Choose whichever of divergent, convergent, SCAMPER, design and lateral thinking suit this challenge, and say in one line which you chose.",
};

export function brainstorm(request: BrainstormArguments & { pasted?: Pasted }, run: Run): Promise<Answer> {
  const { prompt, domain, constraints, existingContext, model, pasted } = request;
  const scan = [prompt, domain, constraints, existingContext].filter((text) => text !== undefined);
  return ask({ prompt: brainstormPrompt(request), scan, model, pasted }, run);
}

function brainstormPrompt(request: BrainstormArguments): string {
  const scores = "Then score its feasibility, impact and innovation from 1 to 5, on one line.";
  const sections = {
    Challenge: request.prompt,
    Domain: request.domain,
    Constraints: request.constraints,
    Background: request.existingContext,
    Method: METHODS[request.methodology],
    Format: [
      'Head each idea "### Idea N: name", and describe it in a few concrete sentences.',
      request.includeAnalysis ? scores : "Give no scores.",
    ].join(" "),
  };
  const given = Object.entries(sections).filter(([, text]) => text !== undefined);
  const opening = `Come up with ${count(request.ideaCount, "idea")} for the challenge below.`;
  return [opening, ...given.map(([title, text]) => `## ${title}\n${text}`)].join("\n\n");
}
