//! Values and decisions. Nothing here performs I/O or imports another layer.

pub mod checks;
pub mod choice;
pub mod collisions;
pub mod error;
#[cfg(test)]
mod fuzz;
pub mod guards;
pub mod lengths;
pub mod load;
pub mod schema;
pub mod source;
pub mod text;
