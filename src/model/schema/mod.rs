//! Tables and their columns, as the catalog, a schema file or a data file describes them.

pub mod assignment;
pub mod details;
pub mod drift;
pub mod engine;
pub mod format;
pub mod guess;
pub mod names;
pub mod reading;
pub mod repertoire;
pub mod source_type;
pub mod spec;
pub mod table;
pub mod types;
