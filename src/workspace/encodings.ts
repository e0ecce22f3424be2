import type { EncodingOf } from "../core/text.ts";
import { compileGlob } from "./glob.ts";

/**
 * The `encodings` setting, ready to be asked. As in `.gitattributes`, the last match wins and a glob with no slash
 * counts in any folder. `prefixes` are those of `projectsAround`.
 */
export function encodingRules(
  setting: Readonly<Record<string, string>>,
  prefixes: readonly string[] = [""],
): EncodingOf {
  const rules = Object.entries(setting).map(([typed, encoding]) => {
    const glob = typed.replaceAll("\\", "/").replace(/\/$/, "/**");
    return { matches: compileGlob(glob.includes("/") ? glob : `**/${glob}`, true), encoding };
  });
  return (path) =>
    rules.findLast(({ matches }) => prefixes.some((prefix) => matches(prefix + path)))?.encoding;
}
