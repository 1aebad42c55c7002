//! Decisions, read from bytes. Past their end every decision is the first, and the plainest.

use arbitrary::Unstructured;

pub struct Choices<'a>(Unstructured<'a>);

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Unstructured::new(bytes))
    }

    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    pub fn below(&mut self, count: u32) -> u32 {
        self.0.int_in_range(0..=count.max(1) - 1).unwrap_or(0)
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn among<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len() as u32) as usize).copied()
    }

    pub fn of<T: Copy, const N: usize>(&mut self, items: [T; N]) -> T {
        items[self.below(N as u32) as usize]
    }

    /// For data, which would otherwise take most of the bytes.
    pub fn rng(&mut self) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.0.arbitrary::<u32>().unwrap_or(0).into())
    }
}
