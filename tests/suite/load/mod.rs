//! The load: its columns, its values, its modes, its guards and its promises.

mod columns;
mod faults;
mod guards;
mod modes;
mod policies;
mod sources;
mod types;

/// The table of most tests.
const NOTES: &str = "CREATE TABLE t (id bigint, note varchar(5));";
