import { sql } from "kysely";

/** The place after a table's last row. It needs no sequence, since writers take turns. */
export function nextPlace(table: "sessions" | "queue" | "locks") {
  return sql<number>`(select coalesce(max(place), 0) + 1 from ${sql.table(table)})`;
}
