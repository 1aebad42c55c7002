//! Tensor maps: how tiles of a tensor are copied to and from shared memory. Axes stand outermost first.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{Attribute, Instruction, Variable};

/// The part of a tensor map that the text fixes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapFormat {
    /// The elements that a tile spans along each axis. For im2col: its pixels, and the channels of each.
    pub tile: Vec<u32>,
    /// Along each axis, the distance between the elements that are copied. All 1 if empty.
    pub steps: Vec<u32>,
    /// For im2col, along each axis but the first and last: where the pixels start. Else empty.
    pub lower: Vec<i32>,
    /// Likewise: where they end, counted from the extent.
    pub upper: Vec<i32>,
    /// The 32, 64 or 128 bytes within which chunks of 16 change places, or 0.
    pub swizzle: u32,
    /// Whether a load gives NaN outside the tensor, and not zero.
    pub fills_nan: bool,
}

impl MapFormat {
    /// Whether a tile is a run of pixels, and not a box.
    pub fn is_im2col(&self) -> bool {
        !self.lower.is_empty()
    }

    /// The distance between the elements that are copied along `axis`.
    pub fn step(&self, axis: usize) -> u32 {
        self.steps.get(axis).copied().unwrap_or(1)
    }

    /// How many elements a copy moves along each axis of its tile.
    pub fn counts(&self) -> impl Iterator<Item = u32> {
        let count = |(axis, &size): (usize, &u32)| {
            if self.is_im2col() { size } else { size.div_ceil(self.step(axis)) }
        };
        self.tile.iter().enumerate().map(count)
    }
}

/// The parts of a `tensor_map` instruction. Extents and strides are literals or scalar parameters.
#[derive(Clone, Copy, Debug)]
pub struct TensorMap<'a> {
    /// The buffer that holds the tensor.
    pub buffer: Variable,
    /// In elements.
    pub extents: &'a [Variable],
    /// In elements, for all axes but the last, whose stride is 1.
    pub strides: &'a [Variable],
    /// What a copy moves.
    pub format: &'a MapFormat,
}

impl<'a> TensorMap<'a> {
    /// `None` for any other instruction.
    pub fn of(Instruction { operands, attribute, .. }: &'a Instruction) -> Option<Self> {
        let (Attribute::Map(format), [buffer, numbers @ ..]) = (attribute, &operands[..]) else {
            return None;
        };
        let (extents, strides) = numbers.split_at(numbers.len().div_ceil(2));
        Some(Self { buffer: *buffer, extents, strides, format })
    }
}
