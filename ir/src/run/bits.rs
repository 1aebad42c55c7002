//! A set of small numbers that is tested and changed a range at a time.

use alloc::vec::Vec;
use core::ops::Range;

/// A set of positions, such as the unwritten bytes of a buffer. It takes no memory until something is
/// inserted, and then a bit for each position up to its capacity.
#[derive(Clone, Debug, Default)]
pub struct BitSet {
    words: Vec<u64>,
    capacity: usize,
}

/// Visits the words that a range which is not empty touches, until `visit` gives true.
#[inline(always)]
fn any_word(range: Range<usize>, mut visit: impl FnMut(usize, u64) -> bool) -> bool {
    let (first, last) = (range.start / 64, (range.end - 1) / 64);
    let (head, tail) = (u64::MAX << (range.start % 64), u64::MAX >> (63 - (range.end - 1) % 64));
    if first == last {
        return visit(first, head & tail);
    }
    visit(first, head) || (first + 1..last).any(|word| visit(word, u64::MAX)) || visit(last, tail)
}

impl BitSet {
    /// An empty set for positions below `capacity`. It grows if it must.
    pub fn new(capacity: usize) -> Self {
        Self { words: Vec::new(), capacity }
    }

    /// The positions below `capacity`.
    pub fn full(capacity: usize) -> Self {
        let mut set = Self::new(capacity);
        set.insert(0..capacity);
        set
    }

    /// Whether nothing was ever inserted. It is quick, and implies that the set is empty.
    #[inline]
    pub fn is_pristine(&self) -> bool {
        self.words.is_empty()
    }

    /// The most bytes that inserting positions below `end` would allocate.
    pub fn growth(&self, end: usize) -> usize {
        if end <= self.words.len() * 64 { 0 } else { 16 * end.max(self.capacity).div_ceil(64) }
    }

    /// Whether some position of `range` is in the set.
    #[inline]
    pub fn intersects(&self, range: Range<usize>) -> bool {
        let range = self.stored(range);
        !range.is_empty() && any_word(range, |word, bits| self.words[word] & bits != 0)
    }

    /// Adds `range`, and says whether some of it was in the set already.
    #[inline]
    pub fn insert(&mut self, range: Range<usize>) -> bool {
        match self.words.get_mut(range.start / 64) {
            _ if range.is_empty() => false,
            Some(word) if range.start / 64 == (range.end - 1) / 64 => {
                any_word(range, |_, bits| core::mem::replace(word, *word | bits) & bits != 0)
            }
            _ => self.insert_any(range),
        }
    }

    #[inline(never)]
    fn insert_any(&mut self, range: Range<usize>) -> bool {
        if range.end > self.words.len() * 64 {
            self.grow(range.end);
        }
        let mut overlap = 0;
        any_word(range, |word, bits| {
            overlap |= self.words[word] & bits;
            self.words[word] |= bits;
            false
        });
        overlap != 0
    }

    /// Takes `range` out.
    #[inline]
    pub fn remove(&mut self, range: Range<usize>) {
        let range = self.stored(range);
        if !range.is_empty() {
            any_word(range, |word, bits| {
                self.words[word] &= !bits;
                false
            });
        }
    }

    /// Takes everything out, and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.words.fill(0);
    }

    /// Each longest run of the set's positions, in rising order.
    pub fn runs(&self) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for (start, mut word) in (0..).step_by(64).zip(self.words.iter().copied()) {
            while word != 0 {
                let first = word.trailing_zeros();
                let end = first + (word >> first).trailing_ones();
                match runs.last_mut() {
                    Some(run) if run.end == start + first as usize => run.end = start + end as usize,
                    _ => runs.push(start + first as usize..start + end as usize),
                }
                word &= u64::MAX.unbounded_shl(end);
            }
        }
        runs
    }

    #[inline(always)]
    fn stored(&self, range: Range<usize>) -> Range<usize> {
        range.start..range.end.min(self.words.len() * 64)
    }

    #[cold]
    fn grow(&mut self, end: usize) {
        let words = end.max(self.capacity).div_ceil(64);
        match self.words.is_empty() {
            // Zeroed by the allocator, which for a large set touches no page.
            true => self.words = alloc::vec![0; words],
            false => self.words.resize(words, 0),
        }
    }
}
