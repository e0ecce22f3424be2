/** JSON.parse takes any depth, but JSON.stringify, and all else that walks the value later, runs out of stack. */
export const MAX_DEPTH = 200;

/** The value of a JSON text, or `undefined` if it is not one or is nested too deeply to use. */
export function parseJson(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return fits(value, MAX_DEPTH) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function jsonOrText(text: string): unknown {
  const value = parseJson(text);
  return value === undefined ? text : value;
}

function fits(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((inner) => fits(inner, depth - 1));
}
