//! Sets of lanes.

use alloc::vec::Vec;
use core::ops::{BitAnd, BitOr, BitXor, Range, Sub};

use crate::features;
use crate::scalar::BLOCK;

/// The most units in a cube.
pub const MAX_LANES: usize = 1024;
const WORDS: usize = MAX_LANES / 64;

/// A bit for each lane.
#[derive(Clone, Copy, Debug, Default, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
#[cfg_attr(feature = "simd", repr(align(64)))]
pub struct Mask(pub [u64; WORDS]);

impl Mask {
    pub const NONE: Mask = Mask([0; WORDS]);

    pub fn range(lanes: Range<usize>) -> Self {
        let below = |end: usize, word: usize| !u64::MAX.unbounded_shl(end.saturating_sub(64 * word) as u32);
        Self(core::array::from_fn(|word| below(lanes.end, word) & !below(lanes.start, word)))
    }

    pub fn from_lanes(lanes: impl IntoIterator<Item = usize>) -> Self {
        let mut mask = Self::NONE;
        lanes.into_iter().for_each(|lane| mask.insert(lane));
        mask
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn contains(&self, lane: usize) -> bool {
        self.0[lane / 64] >> (lane % 64) & 1 != 0
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn insert(&mut self, lane: usize) {
        self.0[lane / 64] |= 1 << (lane % 64);
    }

    pub fn remove(&mut self, lane: usize) {
        self.0[lane / 64] &= !(1 << (lane % 64));
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The lowest lane, or 0 if there is none.
    pub fn first(&self) -> usize {
        self.span().start
    }

    /// From the lowest lane to just past the highest.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn span(&self) -> Range<usize> {
        // A byte for each word, which takes a few vector instructions.
        let mut used = [0; WORDS];
        for (byte, &word) in used.iter_mut().zip(&self.0) {
            *byte = u8::from(word != 0);
        }
        let used = u128::from_le_bytes(used);
        let Some(last) = used.highest_one() else { return 0..0 };
        let (first, last) = (used.trailing_zeros() as usize / 8 % WORDS, last as usize / 8);
        64 * first + self.0[first].trailing_zeros() as usize
            ..64 * (last + 1) - self.0[last].leading_zeros() as usize
    }

    /// The bits of each block.
    #[inline(always)]
    pub fn blocks(&self) -> &[u16; MAX_LANES / BLOCK] {
        bytemuck::cast_ref(&self.0)
    }

    /// The bits of up to 64 consecutive lanes.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn window(&self, lanes: Range<usize>) -> u64 {
        let (word, shift) = (lanes.start / 64, lanes.start as u32 % 64);
        let upper = self.0.get(word + 1).map_or(0, |upper| upper.unbounded_shl(64 - shift));
        (self.0[word] >> shift | upper) & !u64::MAX.unbounded_shl(lanes.len() as u32)
    }

    pub fn lanes(self) -> impl Iterator<Item = usize> {
        (0..WORDS).flat_map(move |word| ones(self.0[word]).map(move |bit| 64 * word + bit))
    }

    /// Visits the lanes in rising order; faster than [`Self::lanes`].
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        let span = self.span();
        for word in span.start / 64..span.end.div_ceil(64) {
            match self.0[word % WORDS] {
                u64::MAX => (0..64).for_each(|bit| visit(64 * word + bit)),
                bits => ones(bits).for_each(|bit| visit(64 * word + bit)),
            }
        }
    }

    /// Visits each longest run of consecutive lanes within `lanes`, cut at 64.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn for_each_run(&self, lanes: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
        for start in lanes.clone().step_by(64) {
            let mut bits = self.window(start..lanes.end.min(start + 64));
            while bits != 0 {
                let first = bits.trailing_zeros();
                let end = first + (bits >> first).trailing_ones();
                visit(start + first as usize..start + end as usize);
                bits &= u64::MAX.unbounded_shl(end);
            }
        }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn zip(mut self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        for word in 0..WORDS {
            self.0[word] = combine(self.0[word], other.0[word]);
        }
        self
    }
}

/// The positions of the set bits, in rising order.
#[cfg_attr(feature = "simd", inline(always))]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> + Clone {
    core::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Without a call to `memcmp`.
impl PartialEq for Mask {
    #[cfg_attr(feature = "simd", inline(always))]
    fn eq(&self, other: &Self) -> bool {
        (*self ^ *other).is_empty()
    }
}

impl BitAnd for Mask {
    type Output = Self;

    #[cfg_attr(feature = "simd", inline(always))]
    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[cfg_attr(feature = "simd", inline(always))]
    fn bitor(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
}

impl BitXor for Mask {
    type Output = Self;

    #[cfg_attr(feature = "simd", inline(always))]
    fn bitxor(self, other: Self) -> Self {
        self.zip(other, |a, b| a ^ b)
    }
}

impl Sub for Mask {
    type Output = Self;

    #[cfg_attr(feature = "simd", inline(always))]
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}

/// The lanes that are running, with what steps want to know about them.
#[derive(Clone, Debug, Default)]
pub struct Active {
    pub span: Range<usize>,
    /// Whether every lane of the span is here.
    is_solid: bool,
    /// The blocks that hold the span.
    pub blocks: Range<usize>,
    pub mask: Mask,
    /// Room for a list of them, where the span has gaps.
    pub list: Vec<u16>,
    /// How many that holds: all, or none.
    pub listed: usize,
}

impl Active {
    /// The length of [`Self::list`], which is written a block at a time.
    pub fn room(lanes: usize) -> usize {
        if features::SIMD { lanes + BLOCK } else { 0 }
    }

    pub fn new(lanes: usize) -> Self {
        Self { list: alloc::vec![0; Self::room(lanes)], ..Self::default() }
    }

    /// With no room for a list, to be [copied](Self::copy) later.
    pub fn of(mask: Mask) -> Self {
        let mut active = Self::default();
        active.set(mask);
        active
    }

    #[inline(always)]
    pub fn copy(&mut self, Self { span, is_solid, blocks, mask, .. }: &Self) {
        (self.blocks, self.is_solid) = (blocks.clone(), *is_solid);
        (self.span, self.mask, self.listed) = (span.clone(), *mask, 0);
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn set(&mut self, mask: Mask) {
        let Lanes { span, mask: gaps } = Lanes::of(&mask);
        (self.blocks, self.is_solid) = (span.start / BLOCK..span.end.div_ceil(BLOCK), gaps.is_none());
        (self.span, self.mask, self.listed) = (span, mask, 0);
    }

    #[inline(always)]
    pub fn has_whole_blocks(&self) -> bool {
        self.is_solid && self.span == self.block_lanes()
    }

    /// Every lane of [`Self::blocks`].
    #[inline(always)]
    pub fn block_lanes(&self) -> Range<usize> {
        BLOCK * self.blocks.start..BLOCK * self.blocks.end
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn lanes(&self) -> Lanes<'_> {
        Lanes { span: self.span.clone(), mask: (!self.is_solid).then_some(&self.mask) }
    }
}

/// Some lanes. Most such sets are one run, and then need no mask.
#[derive(Clone)]
pub struct Lanes<'a> {
    pub span: Range<usize>,
    /// Only where the span has gaps.
    pub mask: Option<&'a Mask>,
}

impl<'a> Lanes<'a> {
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn of(mask: &'a Mask) -> Self {
        let span = mask.span();
        Self { mask: (mask.count() != span.len()).then_some(mask), span }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn for_each(&self, visit: impl FnMut(usize)) {
        match self.mask {
            Some(mask) => mask.for_each(visit),
            None => self.span.clone().for_each(visit),
        }
    }

    pub fn to_mask(&self) -> Mask {
        self.mask.copied().unwrap_or_else(|| Mask::range(self.span.clone()))
    }
}
