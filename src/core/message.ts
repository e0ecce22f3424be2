/** An image or a PDF, sent beside the text. */
export interface Media {
  /** Relative to the workspace. */
  path: string;
  mimeType: string;
  bytes: Uint8Array;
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
