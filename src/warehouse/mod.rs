//! The warehouse: reaching it, one session with it, and what its catalog and the ledger say.

mod case;
pub mod catalog;
pub mod connect;
pub mod copy;
pub mod details;
mod error;
pub mod kept;
pub mod ledger;
mod migration;
pub mod outcome;
pub mod query;
mod rejects;
pub mod runs;
mod turnstile;
pub mod upstream;
mod watch;

mod session;
pub mod sql_log;

pub use self::connect::settings::Endpoint;

pub use self::session::{Purpose, Session};
