//! Happens-before through fences and atomics.
//!
//! A vector clock over all units of a launch would make each atomic cost as much as the grid is large. So
//! what a unit or a location knows is a node of one growing graph: joining is one new node, and a question
//! searches back only as far as the access that it asks about.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;

use hashbrown::{HashMap, HashSet};

use super::cells::Record;
use crate::room::{IS_GUARDED, Room, block};

/// A cube's turn and a time in it.
pub type Stamp = (u64, u64);
/// Where an atomic lies.
#[derive(Clone, Copy)]
pub struct Site {
    pub region: usize,
    pub address: usize,
    pub is_global: bool,
}

/// A set of facts: a position in the graph.
pub type Known = usize;

const NOTHING: Known = 0;
/// The most nodes that searches keep between them, but for the latest.
const MOST_VISITED: usize = if IS_GUARDED { 0 } else { 1 << 20 };

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Who {
    Cube,
    Plane(u16),
    Unit(u16),
}

/// The accesses that `who` in `cube` made before `time` have happened.
#[derive(Clone, Copy)]
pub struct Fact {
    pub cube: u64,
    pub who: Who,
    pub time: u64,
}

enum Node {
    Fact(Fact),
    Join(Known, Known),
}

#[derive(Clone, Copy, Default)]
struct Unit {
    known: Known,
    /// What its atomic reads have found, which its next fence acquires.
    pending: Known,
    last_found: Known,
    /// What its atomic writes release, but for its own accesses before `fenced_at`.
    released: Known,
    fenced_at: u64,
}

/// A search that later questions about the same set go on with.
#[derive(Default)]
struct Search {
    frontier: BinaryHeap<Known>,
    visited: HashSet<Known>,
    times: HashMap<(u64, Who), u64>,
}

impl Search {
    /// For what one node adds.
    #[inline(always)]
    fn has_room(&mut self, room: &mut Room) -> bool {
        room.grants(|| self.frontier.try_reserve(2))
            && room.grants(|| self.visited.try_reserve(2).and_then(|()| self.times.try_reserve(1)))
    }
}

pub struct Fences {
    /// Each with when it was made; it holds no fact later than that.
    nodes: Vec<(Node, Stamp)>,
    /// The last few joins, since neighbouring units mostly make the same ones.
    recent_joins: [(Known, Known, Known); 4],
    units: Vec<Unit>,
    /// Whether any unit's state has changed since the last barrier.
    is_dirty: bool,
    /// What an atomic read of each location finds: in shared memory, and in buffers.
    locations: [HashMap<(usize, usize), Known>; 2],
    /// By set. The units of one access take turns to ask, and each may know another.
    searches: HashMap<Known, Search>,
    visited: usize,
    plane_dim: usize,
    pub room: Room,
}

impl Fences {
    /// What [`Self::new`] allocates.
    pub fn memory_needed(units: usize) -> usize {
        block::<(Node, Stamp)>(1) + block::<Unit>(units)
    }

    pub fn new(units: usize, plane_dim: usize) -> Self {
        let (recent_joins, is_dirty, locations, searches, visited) = Default::default();
        let nodes = [(Node::Join(NOTHING, NOTHING), (0, 0))].into();
        Self {
            nodes,
            recent_joins,
            units: alloc::vec![Unit::default(); units],
            is_dirty,
            locations,
            searches,
            visited,
            plane_dim,
            room: Room::default(),
        }
    }

    pub fn next_cube(&mut self) {
        self.units.fill(Unit::default());
        self.locations[0].clear();
        self.forget_searches();
    }

    fn forget_searches(&mut self) {
        self.searches.clear();
        self.visited = 0;
    }

    pub fn learn(&mut self, fact: Option<Fact>, stamp: Stamp) -> Known {
        fact.map_or(NOTHING, |fact| self.push(Node::Fact(fact), stamp))
    }

    fn push(&mut self, node: Node, stamp: Stamp) -> Known {
        if !self.room.grants(|| self.nodes.try_reserve(1)) {
            return NOTHING;
        }
        self.nodes.push((node, stamp));
        self.nodes.len() - 1
    }

    pub fn join(&mut self, a: Known, b: Known, stamp: Stamp) -> Known {
        let (older, newer) = (a.min(b), a.max(b));
        if older == NOTHING
            || older == newer
            || matches!(self.nodes[newer].0, Node::Join(x, y) if x == older || y == older)
        {
            return newer;
        }
        if let Some(&(.., joined)) = self.recent_joins.iter().find(|&&(x, y, _)| (x, y) == (older, newer)) {
            return joined;
        }
        let joined = self.push(Node::Join(older, newer), stamp);
        self.recent_joins[self.nodes.len() % 4] = (older, newer, joined);
        joined
    }

    /// `seen` is what barriers have ordered before the unit.
    pub fn fence(&mut self, unit: usize, seen: Known, stamp: Stamp) {
        let known = self.join(self.units[unit].known, self.units[unit].pending, stamp);
        let released = self.join(known, seen, stamp);
        self.units[unit] = Unit { known, pending: NOTHING, released, fenced_at: stamp.1, ..self.units[unit] };
        self.is_dirty = true;
    }

    fn released(&mut self, unit: usize, stamp: Stamp) -> Known {
        let time = core::mem::take(&mut self.units[unit].fenced_at);
        let own = self
            .learn((time > 0).then_some(Fact { cube: stamp.0, who: Who::Unit(unit as u16), time }), stamp);
        self.units[unit].released = self.join(self.units[unit].released, own, stamp);
        self.units[unit].released
    }

    /// A read-modify-write continues a chain of releases; a plain atomic store starts a new one.
    pub fn atomic(
        &mut self,
        Site { region, address, is_global }: Site,
        unit: usize,
        reads: bool,
        writes: bool,
        stamp: Stamp,
    ) {
        let (space, location) = (usize::from(is_global), (region, address));
        let found =
            if reads { self.locations[space].get(&location).copied().unwrap_or(NOTHING) } else { NOTHING };
        if found != NOTHING && found != self.units[unit].last_found {
            self.units[unit].pending = self.join(self.units[unit].pending, found, stamp);
            (self.units[unit].last_found, self.is_dirty) = (found, true);
        }
        if writes {
            let released = self.released(unit, stamp);
            match self.join(found, released, stamp) {
                NOTHING => self.locations[space].remove(&location),
                _ if !self.room.grants(|| self.locations[space].try_reserve(1)) => None,
                known => self.locations[space].insert(location, known),
            };
        }
    }

    /// Units that synchronise pool their state: a fence in one serves an atomic in another.
    pub fn share(&mut self, members: impl Iterator<Item = usize> + Clone, stamp: Stamp) {
        let (mut pooled, mut last) = (Unit::default(), Unit::default());
        for member in members.clone() {
            self.released(member, stamp);
            let unit = self.units[member];
            for (all, own, before) in [
                (&mut pooled.known, unit.known, last.known),
                (&mut pooled.pending, unit.pending, last.pending),
                (&mut pooled.released, unit.released, last.released),
            ] {
                *all = if own == before { *all } else { self.join(*all, own, stamp) };
            }
            last = unit;
        }
        members.for_each(|member| self.units[member] = pooled);
    }

    pub fn share_in_cube(&mut self, stamp: Stamp) {
        if !core::mem::take(&mut self.is_dirty) {
            return;
        }
        // Where all have fenced, one fact stands for one of each.
        let time = self.units.iter().map(|unit| unit.fenced_at).min().unwrap_or(0);
        let all = self.learn((time > 0).then_some(Fact { cube: stamp.0, who: Who::Cube, time }), stamp);
        self.units.iter_mut().filter(|unit| unit.fenced_at == time).for_each(|unit| unit.fenced_at = 0);
        self.units[0].released = self.join(self.units[0].released, all, stamp);
        self.share(0..self.units.len(), stamp);
    }

    pub fn knows(&mut self, unit: usize, earlier: &Record) -> bool {
        let root = self.units[unit].known;
        if root == NOTHING {
            return false;
        }
        if !self.searches.contains_key(&root) {
            if self.visited >= MOST_VISITED {
                self.forget_searches();
            }
            if !self.room.grants(|| self.searches.try_reserve(1)) || !self.room.has(block::<Known>(1)) {
                return false;
            }
            // A search takes the room of about so many nodes.
            self.visited += 8;
        }
        let search = self
            .searches
            .entry(root)
            .or_insert_with(|| Search { frontier: [root].into(), ..Search::default() });
        let makers = [Who::Cube, Who::Plane(earlier.unit / self.plane_dim as u16), Who::Unit(earlier.unit)];
        let mut is_known = makers
            .iter()
            .any(|&who| search.times.get(&(earlier.cube, who)).is_some_and(|&time| earlier.time < time));
        while !is_known && let Some(&next) = search.frontier.peek() {
            let (node, stamp) = &self.nodes[next];
            if *stamp <= (earlier.cube, earlier.time) || !search.has_room(&mut self.room) {
                break;
            }
            search.frontier.pop();
            self.visited += 1;
            match *node {
                Node::Join(a, b) => {
                    search.frontier.extend([a, b].into_iter().filter(|&it| search.visited.insert(it)))
                }
                Node::Fact(Fact { cube, who, time }) => {
                    search
                        .times
                        .entry((cube, who))
                        .and_modify(|known| *known = time.max(*known))
                        .or_insert(time);
                    is_known = cube == earlier.cube && makers.contains(&who) && earlier.time < time;
                }
            }
        }
        is_known
    }
}
