/** GitHub's runner ends a line at a lone CR too, and trims what .NET calls white space. */
const AT_LINE_START = /(?<=^|[\r\n])[\p{Z}\t\v\f\x85\ufeff]*(?=::)/gu;
/** The older form, which counts anywhere in a line. Azure Pipelines has it as `##vso[`. */
const ANYWHERE = /(##(?:vso)?)\[/gi;

/** Text in which a CI runner finds no workflow command. JSON still parses to the same value. */
export function defuse(text: string): string {
  return text.replace(AT_LINE_START, "$&\\").replace(ANYWHERE, "$1\\u005b");
}
