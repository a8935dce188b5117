//! Files to Arrow batches, and batches to exactly what a table can hold.

pub mod conform;
pub mod detect;
pub mod explore;
pub mod measure;
pub mod parquet;
pub mod reader;
pub mod renamed;
pub mod text;
pub mod value;
