//! The `.cube` text form.

#[cfg(feature = "text")]
mod document;
#[cfg(feature = "text")]
mod lex;
mod name;
#[cfg(feature = "text")]
mod parse;
#[cfg(feature = "text")]
mod print;

#[cfg(feature = "text")]
pub use document::{Document, parse};
pub(crate) use name::is_identifier;
