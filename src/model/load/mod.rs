//! A load as values: its options and rules, its plan, its counts, and what the ledger keeps of it.

pub mod breach;
pub mod changes;
pub mod compare;
pub mod copy_plan;
pub mod ledger;
pub mod load_id;
pub mod mapping;
pub mod mode;
pub mod night;
pub mod plan;
pub mod rejects;
pub mod restore;
pub mod rewrites;
pub mod row_stats;
pub mod rules;
pub mod run;
pub mod undo;
