//! One module for each job. An operation takes a request and a [`Job`], and returns a report that
//! both faces render. Nothing here prints, prompts or asks which warehouse it has.

pub mod adopt;
pub mod alter_script;
pub mod check;
mod columns;
pub mod ddl;
pub mod doctor;
pub mod explore;
pub mod export;
pub mod failed_copies;
mod feeds;
pub mod gap_decisions;
pub mod gaps;
pub mod handover;
pub mod history;
pub mod init;
pub mod load;
pub mod ls;
pub mod new_file;
pub mod overview;
pub mod preview;
pub mod profile;
pub mod query;
pub mod rejects;
pub mod runs;
pub mod schema_edit;
pub mod shape;
pub mod tables;
