//! dunnage: a terminal console for the engineer whose morning warehouse load has failed.
//!
//! The modules are private: the public surface is the commands, the YAML files and the ledger.
//! docs/architecture.md has the map.

mod aws;
mod backoff;
mod cli;
mod config;
mod context;
mod demo;
mod formats;
mod lake;
mod log;
mod model;
mod ops;
mod pipeline;
mod slack;
mod source;
mod sql;
mod tui;
mod warehouse;

/// Buffers are made on one thread and freed on another, which glibc's arenas hold on to.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !formats::is_contained() {
            report_panic(panic);
        }
    }));
    let runtime = runtime();
    // Exiting outright spares the wait for workers whose results nobody wants any more.
    std::process::exit(runtime.block_on(cli::run()) as i32);
}

fn runtime() -> tokio::runtime::Runtime {
    // A load's nested futures take deep frames in an unoptimised build. Only what is used is ever
    // resident.
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(16 << 20)
        // Twice as many as may wait for S3 at once, whose requests need such threads too.
        .max_blocking_threads(64)
        .build()
        .expect("the operating system provides threads")
}

/// Property tests are the same on every run, and quick unless DUNNAGE_THOROUGH is set.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let cases = if std::env::var_os("DUNNAGE_THOROUGH").is_some() {
        20_000
    } else {
        256
    };
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Text made of a parser's own tokens, which reaches further into it than random characters would.
#[cfg(test)]
fn pieced(pieces: &'static [&'static str]) -> impl proptest::strategy::Strategy<Value = String> {
    use proptest::prelude::*;
    prop::collection::vec(prop::sample::select(pieces), 0..8).prop_map(|pieces| pieces.concat())
}
