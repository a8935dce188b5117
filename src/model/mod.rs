//! Values and decisions. Nothing here performs I/O or imports another layer.

pub mod copy_error;
pub mod drift;
pub mod engine;
pub mod error;
pub mod finding;
pub mod format;
#[cfg(test)]
mod fuzz;
pub mod gaps;
pub mod guards;
pub mod guess;
pub mod ids;
pub mod ledger;
pub mod lengths;
pub mod load_id;
pub mod location;
pub mod mapping;
pub mod mode;
pub mod names;
pub mod object;
pub mod periods;
pub mod plan;
pub mod privacy;
pub mod restore;
pub mod rewrites;
pub mod rules;
pub mod selection;
pub mod sequence;
pub mod shipment;
pub mod source_type;
pub mod spec;
pub mod table;
pub mod tally;
pub mod text;
pub mod types;
pub mod window;
pub mod writers;
