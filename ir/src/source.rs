//! Where an op came from.

use alloc::string::String;

use serde::{Deserialize, Serialize};

/// A file that ops came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// Its path or name.
    pub name: String,
    /// Its text; empty where only the name is known.
    pub text: String,
}

/// A span within one line of a [`Source`]. The default is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// A position in [`Module::sources`](crate::Module::sources).
    pub file: u32,
    /// From 1.
    pub line: u32,
    /// From 1, in bytes.
    pub column: u32,
    /// In bytes.
    pub length: u32,
}

/// A labelled place in a report, with all that showing it takes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spot {
    /// The file's name.
    pub file: String,
    /// From 1; 0 if unknown.
    pub line: u32,
    /// From 1, in bytes.
    pub column: u32,
    /// In bytes.
    pub length: u32,
    /// The text of the line, if known.
    pub text: Option<String>,
    /// What happened here.
    pub label: String,
}

impl Spot {
    /// Looks `location` up in `sources`.
    pub fn new(sources: &[Source], location: Location, label: impl Into<String>) -> Self {
        let source = sources.get(location.file as usize);
        let text =
            source.zip(location.line.checked_sub(1)).and_then(|(s, line)| s.text.lines().nth(line as usize));
        Self {
            file: source.map(|source| source.name.clone()).unwrap_or_default(),
            line: location.line,
            column: location.column,
            length: location.length,
            text: text.map(String::from),
            label: label.into(),
        }
    }
}
