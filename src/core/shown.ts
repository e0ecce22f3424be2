/** What a conversation's model has been shown, against which its citations are checked. It holds no text. */
export interface ShownRecord {
  files: ShownLines[];
  /** The places that the user's own text names, as `name:line`, or as `name` for any line. */
  mentions: string[];
  /** Why the model may have seen more than this. */
  gap?: string;
}

export interface ShownLines {
  path: string;
  start: number;
  end: number;
  /** Of the whole file as in a manifest, or for an excerpt of these lines alone. */
  digest: string;
  /** A view or a search gave them. */
  isExcerpt?: boolean;
  /** The file has no other lines. */
  isWhole?: boolean;
}
