/** A file that is not text, sent beside the text. */
export interface Media {
  /** Relative to the workspace. */
  path: string;
  mimeType: string;
  /** A buffer, or a large file that is read from disk a piece at a time. */
  bytes: { readonly length: number; subarray(start?: number, end?: number): Uint8Array };
  /** Of a file on disk, which has no digest to tell its versions apart. */
  modifiedAt?: number;
  /** It was asked for by its own path, so a backend that cannot take it must refuse the message. */
  isNamed?: boolean;
}

const OFFICE = "application/vnd.openxmlformats-officedocument";
const OPEN_DOCUMENT = "application/vnd.oasis.opendocument";

/** By the ending of a file's name. These are sent only when named. */
export const RECORDING_AND_OFFICE_TYPES: Readonly<Record<string, string>> = {
  ".mp4": "video/mp4",
  ".m4v": "video/mp4",
  ".mov": "video/mov",
  ".mpeg": "video/mpeg",
  ".mpg": "video/mpg",
  ".avi": "video/avi",
  ".flv": "video/x-flv",
  ".webm": "video/webm",
  ".wmv": "video/wmv",
  ".3gp": "video/3gpp",
  ".wav": "audio/wav",
  ".mp3": "audio/mp3",
  ".aiff": "audio/aiff",
  ".aac": "audio/aac",
  ".ogg": "audio/ogg",
  ".flac": "audio/flac",
  ".m4a": "audio/m4a",
  ".opus": "audio/opus",
  ".doc": "application/msword",
  ".xls": "application/vnd.ms-excel",
  ".ppt": "application/vnd.ms-powerpoint",
  ".docx": `${OFFICE}.wordprocessingml.document`,
  ".xlsx": `${OFFICE}.spreadsheetml.sheet`,
  ".pptx": `${OFFICE}.presentationml.presentation`,
  ".odt": `${OPEN_DOCUMENT}.text`,
  ".ods": `${OPEN_DOCUMENT}.spreadsheet`,
  ".odp": `${OPEN_DOCUMENT}.presentation`,
};

/** What a model took from the web for its answer. */
export interface WebReport {
  /** Each with the words of the answer that rest on it. */
  sources: { url: string; title: string | null; passages: string[] }[];
  /** Each with the address of its results. */
  searches: { query: string; url: string }[];
  /** The provider's own rendering of the searches, which its terms want shown unaltered beside the answer. */
  suggestionsHtml: string[];
}

/** A file that a conversation has been sent. */
export interface HeldFile {
  path: string;
  /** As in a manifest. */
  digest: string;
  /** Absent for the whole file. */
  lines?: { start: number; end: number }[];
  /** `notes` is for one that was read in parts, or that the provider may have summarized since. */
  as: "numbered" | "plain" | "notes";
}

/** The largest `maxTextBytes` of any backend. More can be refused before one is chosen, or a file is read. */
export const MAX_TEXT_BYTES = 4_000_000;

/** What one message to a backend can hold. */
export interface MessageLimits {
  /** In UTF-8. */
  maxTextBytes: number;
  /** Empty when it takes text only. */
  mediaTypes: readonly string[];
  /** For all media together, before any encoding. */
  maxMediaBytes: number;
}

/** How a run is getting on, for a person who watches it. */
export type WorkEvent =
  /** What is happening, in a few words. */
  | { type: "status"; message: string }
  | { type: "edit"; path: string }
  /** How the check's latest whole run came out. */
  | { type: "tests"; summary: string };
