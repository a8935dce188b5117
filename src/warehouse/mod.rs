//! The warehouse: reaching it, one session with it, and what its catalog and the ledger say.

pub mod catalog;
pub mod copy;
mod error;
pub mod journal;
pub mod ledger;
pub mod outcome;
mod password;
pub mod query;
mod row;
mod service;
mod session;
mod settings;
mod tls;

pub use error::{CONNECTION_LOST, LOCK_TIMEOUT, PERMISSION, TRY_AGAIN};
pub use row::Row;
pub use session::{Purpose, Session};
pub use settings::Endpoint;
