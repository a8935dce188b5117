//! What `gaps` and `check` reason with: runs of IDs, sequences, periods and time windows.

pub mod clock;
pub mod gaps;
pub mod ids;
pub mod periods;
pub mod search;
pub mod sequence;
pub mod window;
