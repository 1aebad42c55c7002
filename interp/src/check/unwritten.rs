//! Undefined bytes in memory.

use core::ops::Range;

use hashbrown::HashMap;
use refcube_ir::BitSet;

use super::Origin;
use crate::room::{Room, block};

#[derive(Clone, Default)]
pub struct Unwritten {
    /// The bytes that nothing wrote, or that hold an undefined value.
    pub bytes: BitSet,
    /// By address, for the latter.
    origins: HashMap<usize, Origin>,
    /// False only if `bytes` is empty.
    may_have_any: bool,
    /// Whether bytes were defined since `may_have_any` was last worked out.
    is_stale: bool,
    pub room: Room,
}

impl Unwritten {
    pub fn new(bytes: BitSet) -> Self {
        Self { may_have_any: !bytes.is_pristine(), bytes, ..Self::default() }
    }

    /// Whether it is known that no byte is undefined.
    #[inline(always)]
    pub fn is_clean(&self) -> bool {
        !self.may_have_any
    }

    /// Finds out whether the last undefined byte has gone, so that later accesses need not look.
    #[inline(always)]
    pub fn refresh(&mut self) {
        if core::mem::take(&mut self.is_stale) {
            self.may_have_any = self.bytes.intersects(0..usize::MAX);
        }
    }

    #[inline(always)]
    pub fn define(&mut self, range: Range<usize>) {
        self.bytes.remove(range);
        self.is_stale = true;
    }

    /// Makes `range` as if nothing had written it.
    pub fn forget(&mut self, range: Range<usize>) {
        if self.origins.len() < range.len() {
            self.origins.retain(|address, _| !range.contains(address));
        } else {
            range.clone().for_each(|address| _ = self.origins.remove(&address));
        }
        self.insert(range);
    }

    fn insert(&mut self, range: Range<usize>) {
        if self.room.has(block::<u8>(self.bytes.growth(range.end))) {
            self.bytes.insert(range);
            self.may_have_any = true;
        }
    }

    pub fn set(&mut self, range: Range<usize>, origin: Option<Origin>) {
        let Some(origin) = origin else { return self.define(range) };
        if self.room.grants(|| self.origins.try_reserve(range.len())) {
            range.clone().for_each(|address| _ = self.origins.insert(address, origin));
            self.insert(range);
        }
    }

    /// If some byte of `range` is undefined: why, or else `unwritten`.
    pub fn origin(&self, mut range: Range<usize>, unwritten: impl FnOnce() -> Origin) -> Option<Origin> {
        if !self.bytes.intersects(range.clone()) {
            return None;
        }
        let first = range.find(|&address| self.bytes.intersects(address..address + 1))?;
        Some(self.origins.get(&first).copied().unwrap_or_else(unwritten))
    }
}
