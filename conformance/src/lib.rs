//! Holds any backend to refcube's reference semantics.
//!
//! ```
//! use refcube_conformance::{Verdict, judge, suite};
//!
//! let backend = refcube_interp::Interpreter::default();
//! let entry = suite::entries().into_iter().find(|entry| entry.name == "numbers/division").unwrap();
//! assert_eq!(judge(&backend, &entry), Verdict::Passed);
//! ```
//!
//! [`cargo_test`] makes a test of each case for any [`Backend`](refcube_ir::Backend). One in another language
//! joins through [`protocol`]. [`agreement`] says when two results are the same.
//!
//! To fuzz one, [`generate`] makes programs, [`trial`] runs them, [`shrink`] makes those that fail small, and a
//! [`campaign`] does all that for days.

pub mod agreement;
pub mod artifact;
pub mod campaign;
pub mod generate;
mod guard;
mod harness;
mod program;
pub mod protocol;
pub mod recorded;
pub mod report;
pub mod shrink;
#[cfg(feature = "proptest")]
pub mod strategy;
pub mod suite;
pub mod targets;
pub mod trial;
mod verdict;

/// The examples of the page on the library.
#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
mod library_page {}

pub use guard::launch_guarded;
pub use harness::cargo_test;
pub use program::Program;
pub use verdict::{Verdict, judge, judge_case};
