//! A whole `.cube` file.

use alloc::vec::Vec;

use crate::{Case, Error, Verified};

/// A `.cube` file: a module, and launches of its kernels. It displays as text that parses to the same.
#[derive(Clone, Debug)]
pub struct Document {
    /// The kernels and constants.
    pub module: Verified,
    /// The `launch` blocks, in order.
    pub cases: Vec<Case>,
}

impl Document {
    /// Parses and verifies `text`. Reports call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        super::parse::document(name, text)
    }
}

/// Parses and verifies the kernels of a `.cube` text.
pub fn parse(text: &str) -> Result<Verified, Error> {
    Ok(Document::parse("kernel.cube", text)?.module)
}
