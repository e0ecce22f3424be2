import type { TurnEvent } from "../backends/backend.ts";
import { defuse } from "../present/ci/defuse.ts";

/** Text from a model or a file must not drive the terminal. Through a pipe it stays byte for byte. */
export function printable(text: string, stream: { isTTY?: boolean }): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: control codes are what it replaces
  return stream.isTTY ? text.replace(/\r(?=\n|$)/g, "").replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f]/g, "�") : text;
}

/** Shows a run as it goes, to a person: one status line on stderr and, if wanted, the answer on stdout. */
export class LiveView {
  readonly #streams: boolean;
  #shown = "";
  #hasStatus = false;

  /** Text is only streamed to a terminal, since what went down a pipe cannot be taken back. */
  constructor(streamText: boolean) {
    this.#streams = streamText && process.stdout.isTTY;
  }

  show(event: TurnEvent): void {
    if (event.type === "status") this.#setStatus(event.message);
    if (event.type === "reset") this.#endText();
    if (event.type !== "text" || !this.#streams) return;
    this.#clearStatus();
    this.#shown += event.delta;
    process.stdout.write(printable(event.delta, process.stdout));
  }

  /** Tidies up, and gives the text that is already on the screen. */
  finish(): string {
    const shown = this.#shown;
    this.#clearStatus();
    this.#endText();
    return shown;
  }

  #endText(): void {
    if (this.#shown !== "" && !this.#shown.endsWith("\n")) process.stdout.write("\n");
    this.#shown = "";
  }

  #setStatus(message: string): void {
    if (!process.stderr.isTTY || this.#shown !== "") return;
    const line = printable(defuse(message.replace(/\s+/g, " ")), process.stderr).slice(
      0,
      (process.stderr.columns || 80) - 2,
    );
    process.stderr.write(`\r\x1b[K${line}…`);
    this.#hasStatus = true;
  }

  #clearStatus(): void {
    if (this.#hasStatus) process.stderr.write("\r\x1b[K");
    this.#hasStatus = false;
  }
}
