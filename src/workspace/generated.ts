const GENERATED =
  /(^|\/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json|go\.sum)$|\.(lock|min\.js|min\.css|js\.map|css\.map)$/;

/** Lock files, minified code and source maps: large, written by a tool, and sent only to someone who names them. */
export function isGenerated(path: string): boolean {
  return GENERATED.test(path);
}
