//! Asks the heap before taking from it, since a failed allocation would abort the program.
//!
//! A launch asks once for all that it needs to start. What grows after that depends on what the kernel does:
//! findings, printed text and shadow state. Each of those asks through a [`Room`] just before it grows.

use alloc::vec::Vec;

/// Under `std` nothing asks while it grows: an operating system promises memory that it may not have.
pub const IS_GUARDED: bool = !cfg!(feature = "std");

/// What an allocator may add to a block, for its header and for alignment to a cache line.
pub const OVERHEAD: usize = 64;

/// The heap that `count` of `T` take in one block.
pub fn block<T>(count: usize) -> usize {
    size_of::<T>().saturating_mul(count).saturating_add(if count == 0 { 0 } else { OVERHEAD })
}

pub fn total(sizes: impl IntoIterator<Item = usize>) -> usize {
    sizes.into_iter().fold(0, usize::saturating_add)
}

/// Holds `bytes` of the heap in one piece, if there is such a piece.
pub fn hold(bytes: usize) -> Option<Vec<u8>> {
    let mut held = Vec::new();
    held.try_reserve_exact(bytes).ok()?;
    // The compiler would drop an allocation that nothing uses, and take it to have worked.
    Some(core::hint::black_box(held))
}

/// Remembers a refusal, after which the launch ends.
#[derive(Clone, Default)]
pub struct Room {
    is_spent: bool,
}

impl Room {
    #[inline(always)]
    pub fn is_spent(&self) -> bool {
        IS_GUARDED && self.is_spent
    }

    /// Whether blocks that come to `bytes` can be allocated now.
    #[inline(always)]
    pub fn has(&mut self, bytes: usize) -> bool {
        self.grants(|| hold(bytes).ok_or(()))
    }

    /// Position `at` of `items`, which is lengthened with `filler` if it has to be.
    #[inline(always)]
    pub fn reach<'a, T: Clone>(&mut self, items: &'a mut Vec<T>, at: usize, filler: T) -> Option<&'a mut T> {
        if at >= items.len() && self.grants(|| items.try_reserve(at + 1 - items.len())) {
            items.resize(at + 1, filler);
        }
        items.get_mut(at)
    }

    /// Whether a collection's `try_reserve` has worked.
    #[inline(always)]
    pub fn grants<T, E>(&mut self, reserve: impl FnOnce() -> Result<T, E>) -> bool {
        if IS_GUARDED && !self.is_spent {
            self.is_spent = reserve().is_err();
        }
        !self.is_spent()
    }
}
