//! The rows that queries give, which both dialects fill under the same aliases.

pub mod catalog;
pub mod ledger;
pub mod load;
pub mod scans;
