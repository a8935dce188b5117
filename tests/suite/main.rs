//! The real binary against a real PostgreSQL and a real S3 server, which `scripts/test` starts.
//! One test program, because each would take long to link.

mod afterwards;
mod browsing;
mod check;
mod configuration;
mod connecting;
mod console;
mod corpus;
mod create;
mod ddl;
mod demo;
mod gaps;
mod history;
mod incident;
mod late;
mod load;
mod nightly;
mod notify;
mod permissions;
mod preferences;
mod profile;
mod promises;
mod redshift;
mod replay;
mod restore;
mod schema;
mod services;
mod sql_tab;
mod stand_in;
mod support;
mod text;
mod times;
mod warehouses;
mod watched;
