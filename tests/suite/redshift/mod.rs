//! What is particular to Redshift, against the stand-in.

mod explaining;
mod loading;
mod rules;
mod statements;
mod text;

const NOTES: &str = "id bigint, note varchar(5)";
