//! From a source to its rows: listing it, opening its files and scanning them.

pub mod commits;
pub mod costs;
mod files;
pub mod metadata_cache;
pub mod open;
pub mod recorded;
pub mod sample;
pub mod scan;
pub mod snapshot;
pub mod worker_pool;
