//! Why something could not be read, verified, prepared or launched.

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;

use crate::report::Report;
use crate::{Location, Source, Spot};

/// Whose problem an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is wrong, or past a limit.
    Invalid,
    /// The input is right, but the backend is absent or lacks something that it needs.
    Unsupported,
    /// The backend took the input, and then crashed, hung or broke its contract.
    Failed,
}

/// A refusal. A fault of a kernel that ran is a [`Finding`](crate::Finding) instead.
///
/// It displays as on the command line, with the source line where there is one.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    spot: Option<Spot>,
}

impl Error {
    /// Wrong input.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind: ErrorKind::Invalid, message: message.into(), spot: None }))
    }

    /// Something that a backend lacks.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind: ErrorKind::Unsupported, message: message.into(), spot: None }))
    }

    /// A backend's own failure.
    pub fn failed(message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind: ErrorKind::Failed, message: message.into(), spot: None }))
    }

    /// Points the error at `location`, unless it points somewhere already.
    pub fn at(mut self, sources: &[Source], location: Location) -> Self {
        if self.0.spot.is_none() && location.line != 0 {
            self.0.spot = Some(Spot::new(sources, location, ""));
        }
        self
    }

    /// Whose problem it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The place in the source, if there is one.
    pub fn spot(&self) -> Option<&Spot> {
        self.0.spot.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spots = self.0.spot.iter().collect();
        let report =
            Report { is_error: true, id: None, title: self.message(), spots, note: None, help: None };
        write!(f, "{report}")
    }
}

/// The same as `Display`, so that `?` in `main` and `unwrap` show the source line.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for Error {}
