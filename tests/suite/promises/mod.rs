//! The promises, under faults, races and hostile input. docs/promises.md says which test holds which.

mod damage;
mod hostile;
mod limits;
mod matrix;
mod races;
mod stored;

/// Whether DUNNAGE_THOROUGH asks for every combination, which takes long.
fn is_thorough() -> bool {
    std::env::var_os("DUNNAGE_THOROUGH").is_some()
}
