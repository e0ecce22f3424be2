import { posix } from "node:path";
import type { TurnEvent } from "../backends/backend.ts";
import { defuse } from "../present/ci/defuse.ts";

/** Text from a model or a file must not drive the terminal. Through a pipe it stays byte for byte. */
export function printable(text: string, stream: { isTTY?: boolean }): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: control codes are what it replaces
  return stream.isTTY ? text.replace(/\r(?=\n|$)/g, "").replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f]/g, "�") : text;
}

const REDRAW_MS = 1000;
/** Without wrapping, a line takes one row however wide its characters are, and so can be erased. */
const [NO_WRAP, WRAP, ERASE] = ["\x1b[?7l", "\x1b[?7h", "\r\x1b[K"];

/** Shows a run as it goes, to a person: one line on stderr that redraws and, if wanted, the answer on stdout. */
export class LiveView {
  readonly #streams: boolean;
  readonly #startedAt = performance.now();
  readonly #edited = new Set<string>();
  #step = "";
  #tests = "";
  #shown = "";
  /** Set while the line is on the screen. */
  #clock: NodeJS.Timeout | undefined;

  /** Text is only streamed to a terminal, since what went down a pipe cannot be taken back. */
  constructor(streamText: boolean) {
    this.#streams = streamText && process.stdout.isTTY;
  }

  show(event: TurnEvent): void {
    if (event.type === "status") this.#step = event.message;
    if (event.type === "tests") this.#tests = event.summary;
    if (event.type === "edit") this.#edited.add(event.path);
    if (event.type === "reset") this.#endText();
    if (event.type !== "text") this.#draw();
    else if (this.#streams) this.#print(event.delta);
  }

  /** Tidies up, and gives the text that is already on the screen. */
  finish(): string {
    const shown = this.#shown;
    this.#erase();
    this.#endText();
    this.#step = "";
    return shown;
  }

  #print(text: string): void {
    this.#erase();
    this.#shown += text;
    process.stdout.write(printable(text, process.stdout));
  }

  #endText(): void {
    if (this.#shown !== "" && !this.#shown.endsWith("\n")) process.stdout.write("\n");
    this.#shown = "";
  }

  #draw(): void {
    const { stderr } = process;
    if (!stderr.isTTY || this.#shown !== "" || this.#step === "") return;
    const seconds = Math.floor((performance.now() - this.#startedAt) / 1000);
    const time = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
    const [only = "", { size }] = [[...this.#edited][0], this.#edited];
    const files = size > 0 && `edited ${size === 1 ? posix.basename(only) : `${size} files`}`;
    // The step is last, since it is what may run long and be cut.
    const line = [time, files, this.#tests, `${this.#step}…`].filter(Boolean).join(" · ");
    const safe = printable(defuse(line.replace(/\s+/g, " ")), stderr).slice(0, (stderr.columns || 80) - 1);
    stderr.write(`${ERASE}${NO_WRAP}${safe}${WRAP}`);
    this.#clock ??= setInterval(() => this.#draw(), REDRAW_MS).unref();
  }

  #erase(): void {
    if (this.#clock) process.stderr.write(ERASE);
    clearInterval(this.#clock);
    this.#clock = undefined;
  }
}
