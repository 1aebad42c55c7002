//! How errors and findings are shown to people.

#[cfg(not(feature = "snippets"))]
mod brief;
#[cfg(feature = "snippets")]
mod snippets;

use alloc::string::String;
use alloc::vec::Vec;

use crate::Spot;

/// A message in rustc's form.
pub(crate) struct Report<'a> {
    pub is_error: bool,
    pub id: Option<&'a str>,
    pub title: &'a str,
    /// The first is the primary one.
    pub spots: Vec<&'a Spot>,
    pub note: Option<String>,
    pub help: Option<&'a str>,
}
