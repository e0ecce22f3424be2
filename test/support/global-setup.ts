import { bundle } from "../../scripts/bundle.ts";

/** Tests of the CLI and the server run the real bundle, made afresh. */
export default async function setup() {
  await bundle();
}
