//! Holds every target and every build of the interpreter to one digest of the conformance suite.
//!
//! The suite needs `std`, so `pack` writes its cases to a file, which `digest` runs on any target.
#![no_std]

extern crate alloc;

mod case;
mod digest;

pub use case::PackedCase;
pub use digest::write_digest;
