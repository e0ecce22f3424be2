import { type Expression, sql } from "kysely";

// Each is a subquery of run ids, and starts from another: `ids` selects one column of them.

/** The children of these runs, and theirs in turn. */
export function descendantsOf(ids: Expression<unknown>) {
  return sql<string>`(with recursive below(id) as (
    select id from runs where parent in ${ids}
    union select runs.id from runs join below on runs.parent = below.id
  ) select id from below)`;
}

/** These runs, their parents, and theirs in turn. */
export function withAncestors(ids: Expression<unknown>) {
  return sql<string>`(with recursive above(id, parent) as (
    select id, parent from runs where id in ${ids}
    union select runs.id, runs.parent from runs join above on runs.id = above.parent
  ) select id from above)`;
}
