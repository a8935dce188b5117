//! The real binary against a real PostgreSQL and a real S3 server, which `scripts/test` starts.
//! One test program, because each would take long to link.

mod browsing;
mod check;
mod configuration;
mod connecting;
mod console;
mod ddl;
mod demo;
mod gaps;
mod incident;
mod load;
mod notify;
mod profile;
mod redshift;
mod replay;
mod stand_in;
mod support;
mod warehouses;
