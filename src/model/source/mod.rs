//! Where data lies in the lake, and which of it is wanted.

pub mod location;
pub mod object;
pub mod selection;
pub mod snapshot;
pub mod tables;
pub mod upstream;
pub mod writers;
