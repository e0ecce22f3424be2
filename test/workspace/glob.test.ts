import fc from "fast-check";
import picomatch from "picomatch";
import { expect, test } from "vitest";
import { compileGlob } from "../../src/workspace/glob.ts";
import { errorOf } from "../support/machine.ts";

const joined = (part, between, maxLength) =>
  fc.array(part, { minLength: 1, maxLength }).map((parts) => parts.join(between));

test.each([
  ["app/(shop)/*.tsx", "app/(shop)/page.tsx", "app/shop/page.tsx"],
  ["app/[id]/*", "app/[id]/page.tsx", "app/x/page.tsx"],
  ["*.c++", "a.c++", "a.cc"],
  ["{src/**/*.ts,test/{a,b}.js}", "test/b.js", "src/b.js"],
  ["./v{1..3}.[!a]", "v2.b", "v2.a"],
  ["**.md", "docs/a.md", "docs/a.ts"],
  ["a[*]\\*", "a**", "ab*"],
  ["*/[z-a]", "a/[z-a]", "a/z"],
  ["dist/**", "dist", "distant"],
])("%s matches %s and not %s", (glob, wanted, unwanted) => {
  expect([wanted, unwanted].map(compileGlob(glob))).toEqual([true, false]);
});

test("agrees with picomatch on ordinary globs", () => {
  const name = joined(fc.constantFrom("a", "b", ".a", "*a", "b*b", "?", "[ab]", "{a,ab}"), "", 3);
  const glob = joined(fc.oneof(name, fc.constantFrom("*", "**/*", "**/a")), "/", 2);
  const path = joined(joined(fc.constantFrom("a", "b", ".a"), "", 3), "/", 3);
  const property = fc.property(glob, fc.array(path, { minLength: 20 }), (each, paths) => {
    const matches = picomatch(each, { dot: true });
    expect(paths.filter(compileGlob(each))).toEqual(paths.filter((one) => matches(one)));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("any short text is a glob", () => {
  const property = fc.property(joined(fc.constantFrom(...'a-*?/\\{},.[]!^:()|+"$'), "", 12), (glob) => {
    expect(compileGlob(glob)("a/a.a")).toBeTypeOf("boolean");
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

// A matcher that backtracks would take years over each of these.
test.each(["(a+)+", "{a,a}".repeat(60), "*a".repeat(60), "[a]+".repeat(60), "**/a/".repeat(60)])(
  "a glob that invites backtracking gets its answer (%#)",
  (glob) => {
    expect(["a".repeat(255), `${"a/".repeat(200)}c`].filter(compileGlob(`${glob}b`))).toEqual([]);
  },
);

test.each(["{a,b}".repeat(100), "a".repeat(1001)])("a glob past a limit is refused (%#)", async (glob) => {
  expect((await errorOf(() => compileGlob(glob))).code).toBe("too_large");
});
