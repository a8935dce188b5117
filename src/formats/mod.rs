//! Files to Arrow batches, and batches to exactly what a table can hold.

pub mod conform;
mod decimal;
mod json;
pub mod measure;
pub mod parquet;
mod time;
pub mod value;
