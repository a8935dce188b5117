//! How to reach the warehouse: its address, the way there, TLS and the password.

mod aws_login;
mod cancel;
pub mod failure;
pub mod link;
mod password;
pub mod service;
pub mod settings;
mod ssh;
pub mod tls;
