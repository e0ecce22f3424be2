import { html as escaped } from "hono/html";

export type Html = ReturnType<typeof escaped>;
export type Markup = Html | string | number | false | null | undefined | readonly Markup[];

/** Characters that show as nothing, pass for a space, or change how their neighbours show. */
const UNSEEN = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}])/gu;

/** Markup in which every string is text: escaped, with each unseen character spelled out as ‹U+202E›. */
export function html(markup: TemplateStringsArray, ...values: Markup[]): Html {
  return escaped(markup, ...values.map(spelledOut));
}

/** Text with its unseen characters highlighted too, which the text itself cannot imitate. */
export function marked(text: string): Markup {
  return text.split(UNSEEN).map((piece, at) => (at % 2 === 1 ? html`<mark>${piece}</mark>` : piece));
}

export function hasUnseen(text: string): boolean {
  return text.search(UNSEEN) !== -1;
}

// hono's markup is a String object, so it is not taken for text here.
function spelledOut(value: Markup): unknown {
  if (Array.isArray(value)) return value.map(spelledOut);
  return typeof value === "string" ? value.replace(UNSEEN, codePointOf) : value;
}

function codePointOf(character: string): string {
  return `‹U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`;
}
