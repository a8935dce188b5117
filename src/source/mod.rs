//! From a source to its rows: listing it, opening its files and scanning them.

pub mod metadata_cache;
pub mod open;
pub mod scan;
pub mod worker_pool;
