//! The exact tier: for each granule, enough of its past accesses to find every race on it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use smallvec::SmallVec;

use super::Race;
use super::clocks::Clocks;
use crate::engine::{Mask, Region};
use crate::program::AccessKind;
use crate::room::{IS_GUARDED, Room, block};

/// The granules whose cells are allocated together.
const PAGE: usize = if IS_GUARDED { 16 } else { 256 };

/// One unit's access.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// The cube's turn.
    pub cube: u64,
    /// How many times the cube had synchronised.
    pub time: u64,
    access: u32,
    pub unit: u16,
    pub kind: AccessKind,
    /// A read of what the unit itself wrote, or a write that does not follow a read of something else. Only
    /// such accesses give the same bits in every order when their values agree.
    is_blind: bool,
}

impl Record {
    pub fn new(cube: u64, unit: usize, time: u64, access: usize, kind: AccessKind) -> Self {
        Self { cube, time, access: access as u32, unit: unit as u16, kind, is_blind: false }
    }

    /// A position in the table of accesses.
    pub fn access(&self) -> usize {
        self.access as usize
    }

    fn is_by(&self, other: &Record) -> bool {
        (self.cube, self.unit) == (other.cube, other.unit)
    }
}

type Records = SmallVec<Record, 1>;

#[derive(Clone, Default)]
struct Cell {
    generation: u64,
    /// What the last plain write wrote.
    value: u64,
    reads: Records,
    writes: Records,
    spill: Option<Box<Spill>>,
}

/// What few locations need.
#[derive(Clone, Default)]
struct Spill {
    atomic_reads: Records,
    atomic_writes: Records,
    /// A cube, and its units that have raced to write the current value.
    writers: (u64, Mask),
}

impl Cell {
    fn list(&mut self, kind: AccessKind) -> &mut Records {
        match kind {
            AccessKind::Read => &mut self.reads,
            AccessKind::Write => &mut self.writes,
            AccessKind::AtomicRead => &mut self.spill.get_or_insert_default().atomic_reads,
            AccessKind::AtomicWrite => &mut self.spill.get_or_insert_default().atomic_writes,
        }
    }

    /// The lists whose accesses conflict with one of `kind`.
    fn rivals(&mut self, kind: AccessKind) -> impl Iterator<Item = &mut Records> {
        let (atomic_reads, atomic_writes) =
            self.spill.as_deref_mut().map(|it| (&mut it.atomic_reads, &mut it.atomic_writes)).unzip();
        let reads = kind.is_write().then_some(&mut self.reads);
        let atomic_reads = atomic_reads.filter(|_| kind == AccessKind::Write);
        [Some(&mut self.writes), reads, atomic_writes.filter(|_| !kind.is_atomic()), atomic_reads]
            .into_iter()
            .flatten()
    }

    fn is_blind(&self, new: &Record) -> bool {
        let just_before = |earlier: &&Record| earlier.is_by(new) && earlier.time == new.time;
        match new.kind {
            AccessKind::Read => {
                self.writes.last().is_some_and(|write| write.is_by(new))
                    || self
                        .spill
                        .as_ref()
                        .is_some_and(|it| it.writers.0 == new.cube && it.writers.1.contains(new.unit.into()))
            }
            AccessKind::Write => [&self.reads, &self.writes]
                .iter()
                .all(|list| list.iter().rev().take(2).filter(just_before).all(|it| it.is_blind)),
            _ => false,
        }
    }

    /// Returns the access that `new` races with, if any, and whether every order gives the same bits.
    fn access(
        &mut self,
        mut new: Record,
        value: u64,
        clocks: &mut Clocks,
        room: &mut Room,
    ) -> Option<(Record, bool)> {
        new.is_blind = self.is_blind(&new);
        let agrees = new.is_blind && (new.kind == AccessKind::Read || value == self.value);
        let mut worst: Option<(Record, bool)> = None;
        for list in self.rivals(new.kind) {
            let mut unordered = list
                .iter()
                .rev()
                .filter(|earlier| !clocks.orders(earlier, new.unit.into()))
                .copied()
                .peekable();
            let Some(&latest) = unordered.peek() else { continue };
            let harmful = unordered.take(2).find(|earlier| !(agrees && earlier.is_blind));
            if worst.is_none_or(|(_, is_harmless)| is_harmless && harmful.is_some()) {
                worst = Some((harmful.unwrap_or(latest), harmful.is_none()));
            }
        }
        // Either of the next two may need the spill.
        if self.spill.is_none() && !room.has(block::<Spill>(1)) {
            return None;
        }
        if new.kind == AccessKind::Write {
            self.overwrite(&new, value, worst.map(|(_, is_harmless)| is_harmless));
        }
        remember(self.list(new.kind), new, clocks.has_fences(), clocks.group_size(), room, |earlier| {
            clocks.orders(earlier, new.unit.into())
        });
        worst
    }

    /// `race` says whether the write raced, and if so whether harmlessly.
    fn overwrite(&mut self, new: &Record, value: u64, race: Option<bool>) {
        match race {
            // Whatever races with an access before this write races with this write too.
            None => *self = Self { generation: self.generation, ..Self::default() },
            Some(true) => {
                let racers =
                    self.writes.iter().rev().take(2).chain([new]).filter(|write| write.cube == new.cube);
                let racers = Mask::from_lanes(racers.map(|write| write.unit.into()));
                let (cube, units) = &mut self.spill.get_or_insert_default().writers;
                (*cube, *units) = (new.cube, if *cube == new.cube { *units | racers } else { racers });
            }
            Some(false) => self.spill.iter_mut().for_each(|spill| spill.writers.1 = Mask::NONE),
        }
        self.value = value;
    }
}

/// Adds `new`, and drops each record whose every future race some other record will show.
fn remember(
    list: &mut Records,
    new: Record,
    has_fences: bool,
    group_size: u16,
    room: &mut Room,
    mut is_before: impl FnMut(&Record) -> bool,
) {
    while list.last().is_some_and(&mut is_before) {
        list.pop();
    }
    // Without fences, nothing short of a barrier orders two groups, so two groups are witnesses enough.
    let is_outsider =
        |other: &Record| other.cube != new.cube || other.unit / group_size != new.unit / group_size;
    match list.iter().position(is_outsider).filter(|_| !has_fences) {
        Some(outsider) => {
            list.swap(0, outsider);
            list.truncate(1);
        }
        // The room is for the set, and for a list of twice the length.
        None if list.len() == list.capacity()
            && list.len() >= 64
            && room.has(8 * block::<Record>(list.len())) =>
        {
            let mut seen = hashbrown::HashSet::new();
            list.reverse();
            list.retain(|record| seen.insert((record.cube, record.unit)));
            list.reverse();
            list.reserve(list.len());
        }
        None => {}
    }
    if room.grants(|| list.try_reserve(1)) {
        list.push(new);
    }
}

pub struct Cells {
    granule: usize,
    pages: Vec<Option<Box<[Cell]>>>,
    /// A cell of another generation is empty.
    generation: u64,
}

impl Cells {
    pub fn new(granule: usize) -> Self {
        Self { granule, pages: Vec::new(), generation: 0 }
    }

    pub fn clear(&mut self) {
        self.generation += 1;
    }

    fn cell(&mut self, address: usize, room: &mut Room) -> Option<&mut Cell> {
        let index = address >> self.granule.trailing_zeros();
        let page = room.reach(&mut self.pages, index / PAGE, None)?;
        if page.is_none() && !room.has(block::<Cell>(PAGE)) {
            return None;
        }
        let cell = &mut page.get_or_insert_with(|| alloc::vec![Cell::default(); PAGE].into())[index % PAGE];
        if cell.generation != self.generation {
            *cell = Cell { generation: self.generation, ..Cell::default() };
        }
        Some(cell)
    }

    /// Judges one lane's access. `written` gives its new bits from a byte of its item on.
    pub fn access(
        &mut self,
        new: Record,
        bytes: Range<usize>,
        written: impl Fn(usize) -> u64,
        clocks: &mut Clocks,
        room: &mut Room,
    ) -> Option<Race> {
        let (granule, mut race) = (self.granule, None::<Race>);
        for address in bytes.clone().step_by(granule) {
            let value = if new.kind == AccessKind::Write {
                written(address - bytes.start) & u64::MAX >> (64 - 8 * granule)
            } else {
                0
            };
            let Some((other, is_same_value)) = self.cell(address, room)?.access(new, value, clocks, room)
            else {
                continue;
            };
            let race = race.get_or_insert(Race {
                lane: new.unit.into(),
                address,
                bytes: SmallVec::new(),
                other,
                is_same_value,
            });
            if race.is_same_value && !is_same_value {
                (race.address, race.other, race.is_same_value) = (address, other, false);
            }
            room.grants(|| race.bytes.try_reserve(granule)).then_some(())?;
            race.bytes.extend(address..address + granule);
        }
        race
    }

    /// Enters an access that the ledger admitted, so that it raced with nothing.
    pub fn restore(
        &mut self,
        mut old: Record,
        bytes: Range<usize>,
        region: &Region<'_>,
        clocks: &Clocks,
        room: &mut Room,
    ) {
        let granule = self.granule;
        for address in bytes.step_by(granule) {
            let Some(cell) = self.cell(address, room) else { return };
            old.is_blind = cell.is_blind(&old);
            if old.kind == AccessKind::Write {
                cell.overwrite(&old, region.read(address, granule), None);
            }
            remember(cell.list(old.kind), old, clocks.has_fences(), clocks.group_size(), room, |earlier| {
                earlier.is_by(&old) || clocks.barrier_between(earlier, &old)
            });
        }
    }
}
