//! The decoder can panic on a damaged file. To us that is bad input, and has to become an error.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread is about to become an error, so that a panic hook should keep
/// quiet.
pub fn is_contained() -> bool {
    CONTAINED.get()
}

pub fn contain<T, E: Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let outer = CONTAINED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    CONTAINED.set(outer);
    match outcome {
        Ok(decoded) => decoded.map_err(|cause| {
            cause
                .to_string()
                .replace("Parquet argument error: ", "")
                .replace("Parquet error: ", "")
        }),
        Err(_) => Err("its contents contradict each other".into()),
    }
}
