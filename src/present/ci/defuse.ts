/** The runner obeys only the names that it knows, and all its others have a hyphen. */
const ONE_WORD_COMMANDS = "debug|echo|endgroup|error|group|notice|warning";
/** As in `::std::move(a)`, with which a line of C++ or Rust may start. */
const NAME_IN_CODE = String.raw`(?!(?:${ONE_WORD_COMMANDS})\b)\w+(?:::|[ (<;,)])`;
/** GitHub's runner ends a line at a lone CR too, and trims what .NET calls white space. */
const AT_LINE_START = new RegExp(
  String.raw`(?<=^|[\r\n])[\p{Z}\t\v\f\x85\ufeff]*(?=::(?!${NAME_IN_CODE}))`,
  "giu",
);
/** The older form, which counts anywhere in a line. Azure Pipelines has it as `##vso[`. */
const ANYWHERE = /(##(?:vso)?)\[/gi;

/** Text in which a CI runner finds no workflow command. JSON still parses to the same value. */
export function defuse(text: string): string {
  return text.replace(AT_LINE_START, "$&\\").replace(ANYWHERE, "$1\\u005b");
}
