//! A backend as a child process: one JSON request a line on its input, one answer a line on its output.
//! `docs/backends.md` has the schema.

mod client;
mod encoding;
mod server;
mod wire;

pub use client::ChildBackend;
pub use server::serve;
pub(crate) use wire::{Job, Results};

/// The version that every request and a child's description carry.
pub const VERSION: u32 = 1;
