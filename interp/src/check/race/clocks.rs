//! Happens-before within a cube: barriers and `sync_plane`. What fences add is in `knowledge`.

use alloc::vec::Vec;
use core::ops::Range;

use super::cells::Record;
use super::knowledge::{Fact, Fences, Site, Who};
use crate::engine::{Geometry, Mask, ones};
use crate::features;
use crate::program::Tables;
use crate::room::{Room, block};

/// Each time here is a bound: the accesses made before it are ordered before what comes now.
pub struct Clocks {
    /// The running cube's turn.
    pub cube: u64,
    /// Goes up at each barrier, `sync_plane` and fence.
    pub now: u64,
    barrier: u64,
    /// By plane: when all of it last synchronised.
    planes: Vec<u64>,
    /// By unit, then by unit of its plane. Empty until part of a plane synchronises.
    mates: Vec<u64>,
    units: usize,
    plane_dim: usize,
    has_sync_plane: bool,
    fences: Option<Fences>,
    room: Room,
}

/// A fence orders nothing without an atomic.
fn has_fences(tables: &Tables) -> bool {
    features::ATOMICS && tables.has_fence
}

impl Clocks {
    /// What [`Self::new`] allocates.
    pub fn memory_needed(tables: &Tables, units: usize) -> usize {
        block::<u64>(if tables.has_sync_plane { units } else { 0 })
            + if has_fences(tables) { Fences::memory_needed(units) } else { 0 }
    }

    pub fn is_starved(&self) -> bool {
        self.room.is_spent() || self.fences.as_ref().is_some_and(|fences| fences.room.is_spent())
    }

    pub fn new(tables: &Tables, geometry: &Geometry) -> Self {
        Self {
            cube: 0,
            now: 0,
            barrier: 0,
            planes: alloc::vec![0; if tables.has_sync_plane { geometry.plane_count() } else { 0 }],
            mates: Vec::new(),
            units: geometry.units,
            plane_dim: geometry.plane_dim,
            has_sync_plane: tables.has_sync_plane,
            fences: has_fences(tables).then(|| Fences::new(geometry.units, geometry.plane_dim)),
            room: Room::default(),
        }
    }

    #[inline(always)]
    pub fn has_fences(&self) -> bool {
        self.fences.is_some()
    }

    /// The size of the runs of units that can synchronise with neither a barrier nor a fence.
    pub fn group_size(&self) -> u16 {
        if self.has_sync_plane { self.plane_dim as u16 } else { 1 }
    }

    #[inline(always)]
    pub fn next_cube(&mut self) {
        (self.cube, self.now, self.barrier) = (self.cube + 1, 0, 0);
        // Filling nothing would still call `memset`, whose masked store to a dangling address takes 100 ns.
        if self.has_sync_plane {
            self.planes.fill(0);
        }
        self.mates.clear();
        self.fences.iter_mut().for_each(Fences::next_cube);
    }

    #[inline(always)]
    pub fn barrier(&mut self) {
        self.now += 1;
        self.barrier = self.now;
        if features::ATOMICS
            && let Some(fences) = &mut self.fences
        {
            fences.share_in_cube((self.cube, self.now));
        }
    }

    /// `present` has a bit for each of the plane's `lanes` that takes part.
    pub fn sync_plane(&mut self, lanes: Range<usize>, present: u64) {
        self.now += 1;
        let (size, members) = (self.plane_dim, || ones(present).map(|at| lanes.start + at));
        if present.count_ones() as usize == lanes.len() {
            self.planes[lanes.start / size] = self.now;
        } else if !self.mates.is_empty()
            || self.room.grants(|| self.mates.try_reserve_exact(self.units * size))
        {
            self.mates.resize(self.units * size, 0);
            for at in 0..lanes.len() {
                let known = members().map(|unit| self.mates[unit * size + at]).max().unwrap_or(0);
                let known = if present >> at & 1 != 0 { self.now } else { known };
                members().for_each(|unit| self.mates[unit * size + at] = known);
            }
        }
        if features::ATOMICS
            && let Some(fences) = &mut self.fences
        {
            fences.share(members(), (self.cube, self.now));
        }
    }

    pub fn fence(&mut self, lanes: &Mask) {
        self.now += 1;
        let (true, Some(fences)) = (features::ATOMICS, &mut self.fences) else { return };
        let (cube, size, stamp) = (self.cube, self.plane_dim, (self.cube, self.now));
        let fact = |who, time| (time > self.barrier).then_some(Fact { cube, who, time });
        let in_cube = fences
            .learn((self.barrier > 0).then_some(Fact { cube, who: Who::Cube, time: self.barrier }), stamp);
        let mut in_plane = (usize::MAX, in_cube);
        lanes.for_each(|unit| {
            let plane = unit / size;
            if in_plane.0 != plane {
                let own = fences.learn(
                    self.planes.get(plane).and_then(|&time| fact(Who::Plane(plane as u16), time)),
                    stamp,
                );
                in_plane = (plane, fences.join(in_cube, own, stamp));
            }
            let mates = self.mates.get(unit * size..(unit + 1) * size).unwrap_or_default();
            let seen = mates.iter().zip(plane * size..).fold(in_plane.1, |seen, (&time, mate)| {
                let own = fences.learn(fact(Who::Unit(mate as u16), time), stamp);
                fences.join(seen, own, stamp)
            });
            fences.fence(unit, seen, stamp);
        });
    }

    pub fn atomic(&mut self, site: Site, unit: usize, reads: bool, writes: bool) {
        if features::ATOMICS
            && let Some(fences) = &mut self.fences
        {
            fences.atomic(site, unit, reads, writes, (self.cube, self.now));
        }
    }

    /// Whether `earlier` happens before what `unit` of the running cube does now.
    pub fn orders(&mut self, earlier: &Record, unit: usize) -> bool {
        let (other, size) = (usize::from(earlier.unit), self.plane_dim);
        let in_plane = || {
            let bound = |times: &[u64], at: usize| times.get(at).copied().unwrap_or(0);
            earlier.time
                < bound(&self.planes, unit / size).max(bound(&self.mates, unit * size + other % size))
        };
        let is_local = earlier.cube == self.cube
            && (other == unit
                || earlier.time < self.barrier
                || (self.has_sync_plane && other / size == unit / size && in_plane()));
        is_local
            || (features::ATOMICS && self.fences.as_mut().is_some_and(|fences| fences.knows(unit, earlier)))
    }

    /// Whether the running cube's last barrier lies between two of its accesses.
    pub fn barrier_between(&self, earlier: &Record, later: &Record) -> bool {
        earlier.cube == self.cube && earlier.time < self.barrier && self.barrier <= later.time
    }
}
