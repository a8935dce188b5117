//! Files to Arrow batches, and batches to exactly what a table can hold.

mod calendar;
pub mod conform;
mod decimal;
pub mod file;
mod json;
mod literals;
pub mod measure;
pub mod parquet;
pub mod text;
mod time;
pub mod value;
