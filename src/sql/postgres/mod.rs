//! PostgreSQL 12 and later.

mod catalog;
mod ledger;
mod load;
mod publish;
mod quote;
mod session;
mod stage;
mod verify;

#[derive(Debug, Clone, Copy)]
pub struct Postgres;

impl super::Dialect for Postgres {}
