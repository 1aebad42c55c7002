//! Buffers of 8- and 16-bit atomics, which refcube's IR lacks.
//!
//! For the length of a launch each element is the top of a 32-bit word, where sums wrap and numbers compare
//! just as they would in their own type.

use std::ops::Range;

use cubecl_core::server::BufferBinding;
use refcube_ir::{BitSet, Buffer, Bytes, ElemType, Error};

use crate::allocations::{Allocations, span};

const WORD: usize = 4;

pub struct Widened<'a> {
    binding: &'a BufferBinding,
    span: Range<usize>,
    /// Of an element.
    size: usize,
    words: Vec<u8>,
    unwritten: BitSet,
}

/// `set` for elements of `to` bytes in place of `from`.
fn rescale(set: &BitSet, from: usize, to: usize) -> BitSet {
    let mut scaled = BitSet::default();
    set.runs()
        .into_iter()
        .for_each(|run| _ = scaled.insert(run.start / from * to..run.end.div_ceil(from) * to));
    scaled
}

impl<'a> Widened<'a> {
    pub fn new(
        binding: &'a BufferBinding,
        size: usize,
        allocations: &mut Allocations,
    ) -> Result<Self, Error> {
        let (span, allocation) = (span(binding, size)?, allocations.get(binding)?);
        let elements = allocation.bytes.bytes()[span.clone()].chunks(size);
        let words = elements.flat_map(|element| [&[0; WORD][size..], element].concat()).collect();
        let unwritten = rescale(&allocation.unwritten.within(&span), size, WORD);
        Ok(Self { binding, span, size, words, unwritten })
    }

    pub fn buffer(&mut self, word: ElemType) -> Buffer<'_> {
        Buffer { unwritten: Some(&mut self.unwritten), ..Buffer::new(word, Bytes::Writable(&mut self.words)) }
    }

    pub fn write_back(self, allocations: &mut Allocations) -> Result<(), Error> {
        let elements: Vec<u8> =
            self.words.chunks(WORD).flat_map(|word| &word[WORD - self.size..]).copied().collect();
        allocations.write(self.binding, &elements)?;
        allocations
            .get(self.binding)?
            .unwritten
            .replace(&self.span, &rescale(&self.unwritten, WORD, self.size));
        Ok(())
    }
}
