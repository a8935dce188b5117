//! The promises, under faults, races and hostile input. docs/promises.md says which test holds
//! which.

mod crash;
mod damage;
mod histories;
mod hostile;
mod limits;
mod matrix;
mod races;
mod round_trips;
mod searches;
mod stored;
