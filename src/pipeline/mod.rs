//! The guarded write that every operation goes through: Inspect makes a plan, and the executor runs
//! it.

pub mod commit_status;
pub mod execute;
pub mod inspect;
pub mod loaded_files;
pub mod local_runs;
pub mod plan;
pub mod recording;
pub mod report;
pub mod request;
pub mod rows;
pub mod waiting;
