//! Files to Arrow batches, and batches to exactly what a table can hold.

mod avro;
pub mod conform;
mod contain;
pub mod detect;
pub mod explore;
pub mod measure;
mod orc;
pub mod parquet;
mod ranges;
pub mod reader;
pub mod records;
pub mod renamed;
mod table_part;
pub mod text;
pub mod typed;
pub mod value;

pub use self::contain::is_contained;
