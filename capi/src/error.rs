//! Errors and panics, as C gets them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use refcube_ir::{Error, ErrorKind};

use crate::foreign::Text;

/// The library itself failed.
pub const REFCUBE_FAILED: u32 = 1;
/// The input is wrong, or past a limit.
pub const REFCUBE_INVALID: u32 = 2;
/// The input is right, but the device is absent or lacks something.
pub const REFCUBE_UNSUPPORTED: u32 = 3;

/// Why a call did nothing. A call that succeeds returns NULL. Free it with `refcube_error_free`.
#[repr(C)]
pub struct Failure {
    /// `REFCUBE_INVALID`, `REFCUBE_UNSUPPORTED` or `REFCUBE_FAILED`.
    pub kind: u32,
    /// The cause, with the source line where there is one.
    pub message: Text,
}

/// Runs the body of an exported function. A panic becomes an error, and does not unwind into C.
pub fn guard(body: impl FnOnce() -> Result<(), Error>) -> Option<Box<Failure>> {
    let describe = |error: Error| {
        let kind = match error.kind() {
            ErrorKind::Invalid => REFCUBE_INVALID,
            ErrorKind::Unsupported => REFCUBE_UNSUPPORTED,
            _ => REFCUBE_FAILED,
        };
        (kind, error.to_string())
    };
    // A kernel does not change once it is loaded, so a panic leaves none half-changed.
    let (kind, message) =
        catch_unwind(AssertUnwindSafe(|| body().err().map(describe))).unwrap_or_else(|panic| {
            let cause =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Some((
                REFCUBE_FAILED,
                format!("error: refcube panicked: {}", cause.unwrap_or("for no stated cause")),
            ))
        })?;
    Some(Box::new(Failure { kind, message: Text::new(&message) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        assert_eq!(guard(|| panic!("on purpose")).map(|failure| failure.kind), Some(REFCUBE_FAILED));
    }
}
