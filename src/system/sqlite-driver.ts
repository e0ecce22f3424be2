export type SqlValue = null | number | string | Uint8Array;

/** What sqlite.ts needs of node:sqlite or libsql. */
export interface Driver {
  prepare(sql: string): Statement;
  exec(sql: string): void;
  close(): void;
}

export interface Statement {
  all(parameters: readonly SqlValue[]): unknown[];
  run(parameters: readonly SqlValue[]): number;
}
