//! Looking at the values of files without a table: searching them, summing them up, and saying what
//! has changed between two summaries. Nothing here performs I/O.

pub mod bins;
pub mod changes;
pub mod condition;
mod distinct;
pub mod nested;
pub mod scalar;
pub mod summary;
