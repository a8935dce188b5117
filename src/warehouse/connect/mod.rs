//! How to reach the warehouse: its address, TLS and the password.

pub mod password;
pub mod service;
pub mod settings;
pub mod tls;
