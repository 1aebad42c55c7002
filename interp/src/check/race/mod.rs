//! Finds accesses that nothing orders, in two tiers.
//!
//! The `ledger` proves a row at a time that no two units share a written location, which is how nearly all
//! memory is used. Where it cannot, it replays what it has logged into `cells`, which judge each location
//! by happens-before, as `clocks` and `knowledge` keep it.

mod cells;
mod clocks;
mod knowledge;
mod ledger;

use alloc::vec::Vec;

use smallvec::SmallVec;

use self::cells::{Cells, Record};
use self::clocks::Clocks;
pub use self::knowledge::Site;
use self::ledger::Ledger;
use crate::engine::{Geometry, Memory, Region};
use crate::program::{Access, AccessKind, Space, Tables};
use crate::room::{Room, block};
use crate::step::Footprint;

/// One access by some lanes.
pub struct Touch<'a> {
    /// A position in the table of accesses.
    pub id: usize,
    pub kind: AccessKind,
    pub footprint: Footprint<'a>,
}

/// One lane's part of an access, and the earlier access that it races with.
pub struct Race {
    pub lane: usize,
    /// The first byte on which those two race.
    pub address: usize,
    /// Every byte on which the lane races with something.
    pub bytes: SmallVec<usize, 8>,
    pub other: Record,
    pub is_same_value: bool,
}

struct Shadow {
    is_global: bool,
    ledger: Ledger,
    cells: Cells,
    /// Whether the cells have taken over: in shared memory until the next barrier, in a buffer for good.
    is_exact: bool,
}

pub struct Races {
    pub clocks: Clocks,
    /// By region; none for one that cannot race.
    shadows: Vec<Option<Shadow>>,
    room: Room,
}

#[derive(Clone, Copy)]
struct Usage {
    has_kind: [bool; 4],
    /// The largest power of two that divides every address and size.
    granule: usize,
    is_seen_by_others: bool,
}

impl Races {
    /// What [`Self::new`] allocates.
    pub fn memory_needed(tables: &Tables, regions: usize, units: usize) -> usize {
        block::<Usage>(regions) + block::<Option<Shadow>>(regions) + Clocks::memory_needed(tables, units)
    }

    pub fn is_starved(&self) -> bool {
        self.room.is_spent() || self.clocks.is_starved()
    }

    /// `None` if the kernel has no memory that can race.
    pub fn new(tables: &Tables, memory: &Memory<'_>, geometry: &Geometry) -> Option<Self> {
        let mut usages = alloc::vec![Usage { has_kind: [false; 4], granule: 8, is_seen_by_others: false }; memory.regions.len()];
        for access in tables.accesses.iter().filter(|access| !access.is_intended_race) {
            let view = memory.views[access.array];
            let usage = &mut usages[view.region];
            usage.has_kind[access.kind as usize] = true;
            usage.granule = 1 << (usage.granule | access.elem.size() | view.start).trailing_zeros();
            usage.is_seen_by_others |=
                matches!(tables.arrays[access.array].space, Space::Global(_) | Space::Shared);
        }
        let shadow = |(usage, region): (&Usage, &Region<'_>)| {
            let [read, write, _, atomic_write] = usage.has_kind;
            let (size, is_global) = (region.bytes().len(), region.is_global);
            (usage.is_seen_by_others && (write || (atomic_write && read))).then(|| Shadow {
                is_global,
                ledger: Ledger::new(size, usage.granule, is_global),
                cells: Cells::new(usage.granule),
                is_exact: false,
            })
        };
        let shadows: Vec<_> = usages.iter().zip(&memory.regions).map(shadow).collect();
        shadows.iter().any(Option::is_some).then(|| Self {
            clocks: Clocks::new(tables, geometry),
            shadows,
            room: Room::default(),
        })
    }

    /// Whether an access can race, or can order others that can.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn watches(&self, region: usize, access: &Access) -> bool {
        (self.shadows[region].is_some() && !access.is_intended_race)
            || (access.kind.is_atomic() && self.clocks.has_fences())
    }

    /// The granules that have been read, and those written, of each buffer that can race.
    #[cfg(feature = "std")]
    pub fn touched(&self) -> impl Iterator<Item = [&refcube_ir::BitSet; 2]> {
        self.shadows.iter().flatten().filter(|shadow| shadow.is_global).map(|shadow| shadow.ledger.touched())
    }

    /// Whether each location of `region` is being judged on its own.
    pub fn is_exact(&self, region: usize) -> bool {
        self.shadows[region].as_ref().is_some_and(|shadow| shadow.is_exact)
    }

    /// True if `touch` is proved to race with nothing, and needs no [`Self::examine`].
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn admit(&mut self, region: usize, touch: &Touch<'_>, geometry: &Geometry) -> bool {
        let Some(shadow) = &mut self.shadows[region] else { return true };
        !shadow.is_exact
            && !touch.kind.is_atomic()
            && shadow.ledger.has_room(touch, &mut self.room)
            && shadow.ledger.admit(touch, self.clocks.cube, self.clocks.now, geometry)
    }

    /// Judges each location of `touch`. `written` gives a lane's new bits from a byte of its item on.
    #[inline(never)]
    pub fn examine(
        &mut self,
        region: usize,
        touch: &Touch<'_>,
        written: &dyn Fn(usize, usize) -> u64,
        memory: &Memory<'_>,
        geometry: &Geometry,
        tables: &Tables,
    ) -> Vec<Race> {
        let Some(shadow) = &mut self.shadows[region] else { return Vec::new() };
        if !core::mem::replace(&mut shadow.is_exact, true) {
            let (cells, region) = (&mut shadow.cells, &memory.regions[region]);
            if self.room.has(shadow.ledger.memory_to_replay()) {
                shadow.ledger.replay(geometry, tables, |record, bytes| {
                    cells.restore(record, bytes, region, &self.clocks, &mut self.room)
                });
            }
        }
        if cfg!(feature = "std") && shadow.is_global {
            shadow.ledger.note(touch, geometry);
        }
        let mut races = Vec::new();
        touch.footprint.lanes.for_each(|lane| {
            let record = Record::new(self.clocks.cube, lane, self.clocks.now, touch.id, touch.kind);
            let start = touch.footprint.address(lane, geometry);
            let race = shadow.cells.access(
                record,
                start..start + touch.footprint.size,
                |byte| written(lane, byte),
                &mut self.clocks,
                &mut self.room,
            );
            if race.is_some() && self.room.grants(|| races.try_reserve(1)) {
                races.extend(race);
            }
        });
        races
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn barrier(&mut self) {
        self.clocks.barrier();
        self.clear_shared();
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn clear_shared(&mut self) {
        for shadow in self.shadows.iter_mut().flatten().filter(|shadow| !shadow.is_global) {
            shadow.ledger.clear();
            if core::mem::take(&mut shadow.is_exact) {
                shadow.cells.clear();
            }
        }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn end_cube(&mut self) {
        self.clear_shared();
        for shadow in self.shadows.iter_mut().flatten().filter(|shadow| shadow.is_global) {
            shadow.ledger.end_cube(&mut self.room);
        }
        self.clocks.next_cube();
    }
}
