import { BASE } from "./base.ts";
import { EVIDENCE } from "./evidence.ts";
import { OVERVIEW } from "./overview.ts";

/** The one style sheet. It is inline, and the content security policy names its digest. */
export const STYLE = BASE + OVERVIEW + EVIDENCE;
