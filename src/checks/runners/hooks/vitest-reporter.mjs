// vitest wants a module with a default export, and would put a CommonJS file through Vite.
import { createRequire } from "node:module";

export default createRequire(import.meta.url)("./vitest.cjs").Reporter;
