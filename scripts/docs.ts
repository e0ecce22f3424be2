import { writeFileSync } from "node:fs";
import { referencePages } from "./reference.ts";

for (const [name, text] of Object.entries(await referencePages()))
  writeFileSync(new URL(`../docs/reference/${name}`, import.meta.url), text);
