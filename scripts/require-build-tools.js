import { existsSync } from "node:fs";

// Plain JavaScript, since it runs where tsx is missing.
//
// To build a git URL, npm runs a second `npm install` in a temporary clone. Under -g that one is global too, so it
// fetches no dev dependencies, and replaces the package's global folder with a link to the clone, which is then
// deleted. Fetching them here would only turn this error into a "success" that leaves a dangling link.
if (!existsSync("node_modules/tsx")) {
  console.error(`gravlock cannot be built here: npm has not installed its dev dependencies.
In a clone, run \`npm ci\` first. To install a git URL globally, pack it first:
  npm pack GIT_URL
  npm install -g --ignore-scripts ./gravlock-${process.env.npm_package_version}.tgz`);
  process.exit(1);
}
