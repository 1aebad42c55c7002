//! The fast tier. It admits an access only if afterwards each written location still belongs to one unit,
//! and logs it compactly in case a later one cannot be admitted.

use alloc::boxed::Box;
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::ops::Range;

use refcube_ir::BitSet;

use super::Touch;
use super::cells::Record;
use crate::engine::{Geometry, Grid, Lanes, Mask};
use crate::features;
use crate::program::{AccessKind, Tables};
use crate::room::{Room, block};
use crate::step::Footprint;

/// How far back in a cube's log to look for an access by the same lanes to the same places.
const TWIN_REACH: usize = 64;

struct Entry {
    id: usize,
    is_write: bool,
    /// Whether an earlier entry is just like it, so that a later one may take its place.
    is_repeat: bool,
    size: usize,
    time: u64,
    span: Range<usize>,
    /// Only where the span has gaps.
    mask: Option<Box<Mask>>,
    grid: Option<Grid>,
    /// Up to the span's end, where there is no grid.
    addresses: Box<[usize]>,
}

impl Entry {
    #[cfg_attr(feature = "simd", inline(always))]
    fn new(Touch { id, kind, footprint }: &Touch<'_>, time: u64) -> Self {
        let Lanes { span, mask } = &footprint.lanes;
        Self {
            id: *id,
            is_write: kind.is_write(),
            is_repeat: false,
            size: footprint.size,
            time,
            span: span.clone(),
            mask: mask.map(|mask| Box::new(*mask)),
            grid: footprint.grid().copied(),
            addresses: if footprint.grid().is_some() {
                Box::default()
            } else {
                footprint.addresses[..span.end].into()
            },
        }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn footprint(&self) -> Footprint<'_> {
        let lanes = Lanes { span: self.span.clone(), mask: self.mask.as_deref() };
        Footprint { lanes, grid: self.grid.as_ref(), addresses: &self.addresses, size: self.size }
    }

    /// Whether no item is touched here by one unit and in `other` by another, if either's grid is injective.
    #[cfg_attr(feature = "simd", inline(always))]
    fn is_apart(&self, other: &Footprint<'_>, geometry: &Geometry) -> bool {
        let (Some(own), Some(grid)) = (&self.grid, other.grid()) else { return false };
        let ((start, last), (other_start, other_last)) =
            (own.extremes(&self.span, geometry), grid.extremes(&other.lanes.span, geometry));
        (own == grid && self.size == other.size)
            || last + self.size as isize <= other_start
            || other_last + other.size as isize <= start
    }

    /// Whether each lane of `other` touched the same item here.
    #[cfg_attr(feature = "simd", inline(always))]
    fn covers(&self, other: &Footprint<'_>, geometry: &Geometry) -> bool {
        let span = &other.lanes.span;
        let has_lanes = || match &self.mask {
            None => self.span.start <= span.start && span.end <= self.span.end,
            Some(own) => (other.lanes.to_mask() - **own).is_empty(),
        };
        self.size == other.size
            && match (&self.grid, other.grid()) {
                (Some(own), Some(grid)) => own == grid && has_lanes(),
                _ => {
                    has_lanes()
                        && other
                            .lanes
                            .to_mask()
                            .lanes()
                            .all(|lane| self.address(lane, geometry) == other.address(lane, geometry))
                }
            }
    }

    fn address(&self, lane: usize, geometry: &Geometry) -> usize {
        self.footprint().address(lane, geometry)
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn is_like(&self, other: &Self) -> bool {
        self.id == other.id && self.span == other.span && self.mask == other.mask
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn memory(&self) -> usize {
        size_of::<Series>() + size_of_val(&*self.addresses) + self.mask.iter().len() * size_of::<Mask>()
    }
}

/// The same access in consecutive cubes, each time `advance` bytes further on.
struct Series {
    entry: Entry,
    /// Its place in each of those cubes' logs.
    position: usize,
    cubes: Range<u64>,
    advance: isize,
}

impl Series {
    #[cfg_attr(feature = "simd", inline(always))]
    fn extend(&mut self, next: &Entry, cube: u64) -> bool {
        let (Some(first), Some(grid)) = (self.entry.grid, next.grid.filter(|_| features::SIMD)) else {
            return false;
        };
        let count = (self.cubes.end - self.cubes.start) as isize;
        let advance = if count == 1 { grid.base - first.base } else { self.advance };
        let continues = self.cubes.end == cube
            && self.entry.time == next.time
            && self.entry.is_like(next)
            && first.strides == grid.strides
            && advance.checked_mul(count) == Some(grid.base - first.base);
        if continues {
            (self.cubes.end, self.advance) = (cube + 1, advance);
        }
        continues
    }
}

/// A bit for each granule.
struct Marks {
    shift: u32,
    written: BitSet,
    read: BitSet,
    /// Perhaps by more than one unit.
    reread: BitSet,
}

impl Marks {
    /// Turns bytes into granules.
    #[cfg_attr(feature = "simd", inline(always))]
    fn granules(&self) -> impl Fn(Range<usize>) -> Range<usize> + use<> {
        let shift = self.shift;
        move |bytes| bytes.start >> shift..bytes.end >> shift
    }

    /// Marks an access, and says whether that keeps the rule. `earlier` is this cube's log before it.
    #[cfg_attr(feature = "simd", inline(always))]
    fn mark(
        &mut self,
        footprint: &Footprint<'_>,
        is_write: bool,
        earlier: &[Entry],
        geometry: &Geometry,
    ) -> bool {
        let granules = self.granules();
        let (own, other) =
            if is_write { (&mut self.written, &self.read) } else { (&mut self.read, &self.written) };
        let (mut in_own, mut in_other, has_other) = (false, false, !other.is_pristine());
        footprint.for_each_range(
            geometry,
            #[inline(always)]
            |bytes| {
                in_other |= has_other && other.intersects(granules(bytes.clone()));
                in_own |= own.insert(granules(bytes));
            },
        );
        if !in_own && !in_other {
            return true;
        }
        let twins = earlier.iter().rev().take(TWIN_REACH).filter(|entry| entry.covers(footprint, geometry));
        let twin_wrote = twins.map(|entry| entry.is_write).reduce(|any, wrote| any | wrote);
        match (is_write, twin_wrote) {
            (true, Some(false)) if !in_own => {
                let mut is_shared = false;
                footprint
                    .for_each_range(geometry, |bytes| is_shared |= self.reread.intersects(granules(bytes)));
                !is_shared
            }
            (false, None) => {
                footprint.for_each_range(geometry, |bytes| _ = self.reread.insert(granules(bytes)));
                !in_other
            }
            (_, twin_wrote) => twin_wrote.is_some_and(|wrote| wrote || !is_write),
        }
    }
}

pub struct Ledger {
    marks: Marks,
    /// In shared memory since the last barrier; in a buffer since the cube started.
    log: Vec<Entry>,
    /// How many of the log's entries the marks hold.
    marked: usize,
    is_global: bool,
    /// Whether the log holds a write.
    has_write: bool,
    cube: u64,
    history: Vec<Series>,
    /// The series of each place in the last cube's log.
    recent: Vec<usize>,
    memory: usize,
    /// Past this the cells would take less memory than the log.
    most_memory: usize,
}

impl Ledger {
    pub fn new(size: usize, granule: usize, is_global: bool) -> Self {
        let set = || BitSet::new(size / granule);
        let marks = Marks { shift: granule.ilog2(), written: set(), read: set(), reread: set() };
        let (log, marked, cube, history, recent, memory) = Default::default();
        let most_memory = size.saturating_mul(16).saturating_add(1 << 20);
        Self { marks, log, marked, is_global, has_write: false, cube, history, recent, memory, most_memory }
    }

    /// Whether [`Self::admit`] can log and mark `touch`.
    #[inline(always)]
    pub fn has_room(&mut self, touch: &Touch<'_>, room: &mut Room) -> bool {
        let entry = block::<Mask>(1) + block::<usize>(touch.footprint.lanes.span.end);
        // A set that has grown once has all its bits.
        let marks =
            [&self.marks.written, &self.marks.read, &self.marks.reread].map(|set| block::<u8>(set.growth(1)));
        room.grants(|| self.log.try_reserve(1)) && room.has(entry + marks.iter().sum::<usize>())
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn admit(&mut self, touch: &Touch<'_>, cube: u64, time: u64, geometry: &Geometry) -> bool {
        let (footprint, is_write) = (&touch.footprint, touch.kind.is_write());
        let can_wait = self.can_wait(footprint, is_write, geometry);
        if self.memory > self.most_memory || !(can_wait || self.mark(footprint, is_write, geometry)) {
            return false;
        }
        let mut entry = Entry::new(touch, time);
        if !can_wait {
            self.drop_repeat(&mut entry, footprint, geometry);
            self.marked = self.log.len() + 1;
        }
        (self.cube, self.has_write, self.memory) =
            (cube, self.has_write | is_write, self.memory + entry.memory());
        self.log.push(entry);
        true
    }

    /// Whether the log alone shows that an access keeps the rule, so that marking it can wait for one that needs
    /// the marks. Between two barriers, that is often never.
    #[cfg_attr(feature = "simd", inline(always))]
    fn can_wait(&self, footprint: &Footprint<'_>, is_write: bool, geometry: &Geometry) -> bool {
        const MOST_COMPARED: usize = 8;
        let is_injective =
            || footprint.grid().is_some_and(|grid| grid.is_injective(footprint.size, geometry));
        let is_apart = |entry: &Entry| !(is_write || entry.is_write) || entry.is_apart(footprint, geometry);
        !self.is_global
            && self.marked == 0
            && (!(is_write || self.has_write)
                || (self.log.len() <= MOST_COMPARED
                    && (!is_write || is_injective())
                    && self.log.iter().all(is_apart)))
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn mark(&mut self, footprint: &Footprint<'_>, is_write: bool, geometry: &Geometry) -> bool {
        // What waited is known to keep the rule.
        for (position, entry) in self.log.iter().enumerate().skip(self.marked) {
            self.marks.mark(&entry.footprint(), entry.is_write, &self.log[..position], geometry);
        }
        self.marked = self.log.len().max(1);
        self.marks.mark(footprint, is_write, &self.log, geometry)
    }

    /// Of a run of like accesses, the first and the last say all that the cells need.
    #[cfg_attr(feature = "simd", inline(always))]
    fn drop_repeat(&mut self, entry: &mut Entry, footprint: &Footprint<'_>, geometry: &Geometry) {
        let nearby = self.log.len().saturating_sub(TWIN_REACH);
        let Some(found) =
            self.log[nearby..].iter().rposition(|it| it.is_like(entry) && it.covers(footprint, geometry))
        else {
            return;
        };
        entry.is_repeat = true;
        if self.log[nearby + found].is_repeat {
            self.memory -= self.log.remove(nearby + found).memory();
        }
    }

    /// Marks an access that was not admitted, for [`Self::touched`].
    pub fn note(&mut self, touch: &Touch<'_>, geometry: &Geometry) {
        let granules = self.marks.granules();
        let own = if touch.kind.is_write() { &mut self.marks.written } else { &mut self.marks.read };
        touch.footprint.for_each_range(geometry, |bytes| _ = own.insert(granules(bytes)));
    }

    /// The granules that have been read, and those written.
    #[cfg(feature = "std")]
    pub fn touched(&self) -> [&BitSet; 2] {
        [&self.marks.read, &self.marks.written]
    }

    /// For shared memory, at a barrier.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn clear(&mut self) {
        if self.marked > 0 {
            [&mut self.marks.written, &mut self.marks.read, &mut self.marks.reread]
                .into_iter()
                .for_each(BitSet::clear);
        }
        self.log.clear();
        (self.marked, self.has_write, self.memory) = (0, false, 0);
    }

    /// For a buffer: moves the cube's log into the history.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn end_cube(&mut self, room: &mut Room) {
        let count = self.log.len();
        if !room.grants(|| self.recent.try_reserve(count).and_then(|()| self.history.try_reserve(count))) {
            return;
        }
        self.recent.resize(self.log.len(), usize::MAX);
        for (position, entry) in self.log.drain(..).enumerate() {
            if self
                .history
                .get_mut(self.recent[position])
                .is_some_and(|series| series.extend(&entry, self.cube))
            {
                self.memory -= entry.memory();
            } else {
                self.recent[position] = self.history.len();
                self.history.push(Series { entry, position, cubes: self.cube..self.cube + 1, advance: 0 });
            }
        }
        self.marked = 0;
    }

    pub fn memory_to_replay(&self) -> usize {
        block::<(u64, usize, usize)>(self.history.len())
    }

    /// Hands over every lane's part of every logged access, in the order in which they happened.
    pub fn replay(
        &mut self,
        geometry: &Geometry,
        tables: &Tables,
        mut restore: impl FnMut(Record, Range<usize>),
    ) {
        let mut visit = |entry: &Entry, cube: u64, shift: isize| {
            let kind: AccessKind = tables.accesses[entry.id].kind;
            entry.footprint().lanes.for_each(|lane| {
                let start = entry.address(lane, geometry).wrapping_add_signed(shift);
                restore(Record::new(cube, lane, entry.time, entry.id, kind), start..start + entry.size);
            });
        };
        let history = core::mem::take(&mut self.history);
        let first = |(at, series): (usize, &Series)| Reverse((series.cubes.start, series.position, at));
        let mut due: BinaryHeap<_> = history.iter().enumerate().map(first).collect();
        while let Some(Reverse((cube, position, at))) = due.pop() {
            let Series { entry, cubes, advance, .. } = &history[at];
            visit(entry, cube, advance * (cube - cubes.start) as isize);
            if cube + 1 < cubes.end {
                due.push(Reverse((cube + 1, position, at)));
            }
        }
        self.log.drain(..).for_each(|entry| visit(&entry, self.cube, 0));
    }
}
