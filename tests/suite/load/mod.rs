//! The load: its columns, its values, its modes, its guards and its promises.

mod columns;
mod encodings;
mod faults;
mod folders;
mod guards;
mod merges;
mod modes;
mod partitions;
mod policies;
mod rewrites;
mod sources;
mod types;

/// The table of most tests.
const NOTES: &str = "CREATE TABLE t (id bigint, note varchar(5));";
