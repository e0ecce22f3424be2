export type { Decision } from "./decision.ts";
export { explain, judge, type Subject } from "./judge.ts";
export type { Policy } from "./policy.ts";
