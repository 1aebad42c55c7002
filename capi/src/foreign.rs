//! Strings and arrays as C has them.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};

use refcube_ir::Error;

pub fn is_null(what: &str) -> Error {
    Error::invalid(format!("{what} is NULL"))
}

/// `None` for NULL.
///
/// # Safety
/// Any other `text` ends with a zero byte, and does not change for `'a`.
pub unsafe fn text<'a>(text: *const c_char, what: &str) -> Result<Option<&'a str>, Error> {
    // SAFETY: it is not NULL, and the caller promises the rest.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str());
    text.transpose().map_err(|_| Error::invalid(format!("{what} is not UTF-8")))
}

/// Refuses what cannot be `count` items, of which there are some.
fn check<T>(items: *const T, count: usize, what: &str) -> Result<(), Error> {
    match () {
        () if items.is_null() => Err(is_null(what)),
        () if !items.is_aligned() => Err(Error::invalid(format!("{what} is not aligned"))),
        () if count > isize::MAX as usize / size_of::<T>() => {
            Err(Error::invalid(format!("{what} cannot have a length of {count}")))
        }
        () => Ok(()),
    }
}

/// # Safety
/// Unless `items` is NULL, it points to `count` of them that do not change for `'a`.
pub unsafe fn items<'a, T>(items: *const T, count: usize, what: &str) -> Result<&'a [T], Error> {
    // SAFETY: `check` has seen to all that the caller does not promise.
    if count == 0 {
        Ok(&[])
    } else {
        check(items, count, what).map(|()| unsafe { std::slice::from_raw_parts(items, count) })
    }
}

/// # Safety
/// Unless `bytes` is NULL, it points to `count` of them that nothing else touches for `'a`.
pub unsafe fn bytes_mut<'a>(bytes: *mut u8, count: usize, what: &str) -> Result<&'a mut [u8], Error> {
    // SAFETY: as in `items`.
    if count == 0 {
        Ok(&mut [])
    } else {
        check(bytes, count, what).map(|()| unsafe { std::slice::from_raw_parts_mut(bytes, count) })
    }
}

/// A string that C reads and this library frees.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    /// It ends at the first zero byte.
    pub(crate) fn new(text: &str) -> Self {
        Self(CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default().into_raw())
    }

    pub(crate) fn as_ptr(&self) -> *const c_char {
        self.0
    }
}

impl Drop for Text {
    fn drop(&mut self) {
        // SAFETY: it came from `into_raw`, and C has only read it.
        drop(unsafe { CString::from_raw(self.0.cast_mut()) });
    }
}
