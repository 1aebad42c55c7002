//! The ops that are waiting to be one chain of a tape.

use alloc::vec::Vec;
use core::ops::Range;

use crate::step::chain::{ChainOp, Site};

/// Each access is compared with those before it.
const MOST_ACCESSES: usize = 256;

/// The memory that one op of a chain touches.
pub struct Touched {
    pub site: Site,
    pub motion: usize,
    pub bytes: Range<isize>,
    pub is_write: bool,
}

impl Touched {
    /// Whether the order of two accesses could matter between two lanes.
    fn crosses(&self, other: &Self) -> bool {
        let is_apart = self.bytes.end <= other.bytes.start || other.bytes.end <= self.bytes.start;
        (self.is_write || other.is_write)
            && self.site.region == other.site.region
            && !(self.motion == other.motion && (is_apart || self.site.rows == other.site.rows))
    }

    /// Whether asking for one's cache lines gets the other's too, soon enough.
    fn is_beside(&self, other: &Self) -> bool {
        let (own, rows) = (self.site.rows, other.site.rows);
        let distance = own.address.abs_diff(rows.address);
        (self.site.region, self.motion, own.step) == (other.site.region, other.motion, rows.step)
            && distance < 64
    }
}

#[derive(Default)]
pub struct Segment {
    pub ops: Vec<ChainOp>,
    pub blocks: Range<usize>,
    pub touched: Vec<Touched>,
}

impl Segment {
    /// Whether an op can come next. A chain runs to its end for some lanes before it starts for others.
    pub fn admits(&self, blocks: &Range<usize>, is_wide: bool, touched: Option<&Touched>) -> bool {
        let has_room = |new: &Touched| {
            self.touched.len() < MOST_ACCESSES && !self.touched.iter().any(|earlier| earlier.crosses(new))
        };
        self.blocks == *blocks
            && self.ops.first().is_none_or(|first| first.is_wide == is_wide)
            && touched.is_none_or(has_room)
    }

    pub fn has_asked_for(&self, touched: &Touched) -> bool {
        self.touched.iter().any(|earlier| earlier.is_beside(touched))
    }
}
