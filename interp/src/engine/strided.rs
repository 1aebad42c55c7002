//! Values at a fixed distance from each other, with one bounds check for them all.

#![allow(unsafe_code)]

use core::marker::PhantomData;

use bytemuck::Pod;

#[derive(Clone, Copy)]
pub struct Strided<'a, T> {
    /// Invariant: a `T` lies inside the borrowed bytes at `first + at * step`, for each `at` below `count`.
    first: *const u8,
    step: isize,
    count: usize,
    bytes: PhantomData<&'a [T]>,
}

impl<'a, T: Pod> Strided<'a, T> {
    /// `None` unless there are some, and all lie inside `bytes`.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], first: usize, step: isize, count: usize) -> Option<Self> {
        // If this wraps, it is past `isize::MAX`, or else `first` is.
        let last = first.wrapping_add_signed(step.checked_mul(isize::try_from(count.checked_sub(1)?).ok()?)?);
        let fits = first.max(last) <= bytes.len().checked_sub(size_of::<T>())?;
        fits.then_some(Self { first: bytes.as_ptr().wrapping_add(first), step, count, bytes: PhantomData })
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> T {
        assert!(at < self.count);
        // SAFETY: by the invariant these bytes are borrowed, and any bytes are a `T`.
        unsafe { self.first.offset(at as isize * self.step).cast::<T>().read_unaligned() }
    }
}
