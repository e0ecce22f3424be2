export { type Aim, aimOf } from "./aim.ts";
export { declarationsOf } from "./declarations.ts";
export { hasTool, normalizeToolCall } from "./normalize.ts";
export { dialectOf, dialectOfAgent, parseDialectName } from "./registry.ts";
