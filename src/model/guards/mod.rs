//! The guards: pure functions from what is known about a load to findings.

pub mod columns;
pub mod replacing;
pub mod state;
pub mod values;
