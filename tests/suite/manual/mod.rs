//! The manual is held to the program: its links, the commands and flags that it shows, and what
//! it says that they print. Its limits are in `promises::limits`, and its recipes in `feeds`.

mod flags;
mod links;
mod masks;
mod transcripts;
