import type { Plugin } from "esbuild";

/** esbuild keeps all of zod's `z`, and more than half of that is translations, which every start would load. */
export const withoutZodLocales: Plugin = {
  name: "without-zod-locales",
  setup(build) {
    build.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    }));
  },
};

const SHIMS = `
export { default as process } from "node:process";
export class DefaultJsonSchemaValidator {
  getValidator() {
    throw new Error("The bundle leaves out the MCP SDK's JSON Schema validator: see scripts/bundle-trims.ts");
  }
}`;

/**
 * The MCP SDK loads ajv to check the answers to elicitation, which we never ask for. Its `jsonSchemaValidator`
 * option does not stop the loading, so this replaces the module by which the SDK itself leaves ajv out off Node.
 */
export const withoutAjv: Plugin = {
  name: "without-ajv",
  setup(build) {
    const filter = /^@modelcontextprotocol\/server\/_shims$/;
    build.onResolve({ filter }, ({ path }) => ({ path, namespace: "shims" }));
    build.onLoad({ filter, namespace: "shims" }, () => ({ contents: SHIMS }));
  },
};

/** Each CommonJS package that `import()` loads, here or in a library, with the name that is taken from it. */
const LAZY_NAMES: Record<string, string> = {
  "google-auth-library": "GoogleAuth",
  "https-proxy-agent": "HttpsProxyAgent",
};

/** In a split bundle, `import()` of a CommonJS package gives only a default export, where Node gives its names too. */
export const withLazyNames: Plugin = {
  name: "with-lazy-names",
  setup(build) {
    const filter = new RegExp(`^(${Object.keys(LAZY_NAMES).join("|")})$`);
    build.onResolve({ filter }, ({ path, kind, resolveDir }) =>
      kind === "dynamic-import" ? { path, namespace: "lazy", pluginData: resolveDir } : undefined,
    );
    build.onLoad({ filter, namespace: "lazy" }, ({ path, pluginData }) => ({
      contents: `export { ${LAZY_NAMES[path]} } from "${path}";`,
      resolveDir: pluginData,
    }));
  },
};
