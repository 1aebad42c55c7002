//! The ops that are waiting to be one chain of a tape.

use alloc::vec::Vec;
use core::mem::take;
use core::ops::Range;

use smallvec::SmallVec;

use super::Entry;
use super::parts::Work;
use super::record::{Recorder, STEP_BYTES};
use super::registers::{Home, Value};
use super::sites::Pace;
use crate::engine::{Machine, Reg};
use crate::step::chain::{Action, Chain, ChainOp, Linker, Links, Operand, Planned, Site, Stream, even_tile};

/// Each access is compared with those before it.
const MOST_ACCESSES: usize = 256;
/// More would push the tables that link them out of the cache.
const MOST_OPS: usize = 512;

/// The memory that one access of a chain touches.
pub struct Touched {
    pub site: Site,
    pub pace: Option<Pace>,
    pub bytes: Range<isize>,
    pub is_write: bool,
    /// How many blocks wide the cube is, if the site needs its columns to be tiles of their own.
    pub columns: Option<usize>,
    /// Its site for each element.
    pub numbers: SmallVec<u32, 4>,
}

impl Touched {
    /// Whether the order of two accesses could matter between two lanes.
    fn crosses(&self, other: &Self) -> bool {
        let is_apart = self.bytes.end <= other.bytes.start || other.bytes.end <= self.bytes.start;
        (self.is_write || other.is_write)
            && self.site.region == other.site.region
            && !(self.pace == other.pace && (is_apart || self.site == other.site))
    }

    /// Whether asking for one's cache lines gets the other's too, soon enough.
    fn is_beside(&self, other: &Self) -> bool {
        (self.site.region, self.pace, self.site.down) == (other.site.region, other.pace, other.site.down)
            && self.site.address.abs_diff(other.site.address) < 64
    }
}

#[derive(Default)]
pub struct Segment {
    ops: Vec<ChainOp>,
    blocks: Range<usize>,
    is_wide: bool,
    pub touched: Vec<Touched>,
    /// The sites whose blocks go on evenly from row to row.
    pub even: Vec<u32>,
    /// As for [`Links::prefetch`](crate::step::chain::Links::prefetch).
    pub far: Vec<u32>,
    /// The registers that may have a site as their home.
    loaded: Vec<Reg>,
    linker: Linker,
    /// Earlier segments, each of one tile on the same blocks. A tile runs its links in order, so they are one chain.
    linked: Option<Linked>,
}

struct Linked {
    links: Links,
    blocks: Range<usize>,
    columns: usize,
    longest_tile: usize,
}

impl Recorder {
    /// Closes the segment unless an op can come next. A chain runs to its end for some lanes before it starts for others.
    /// Unless it `may_end`, the op is a store that the segment has already taken note of.
    fn make_way(&mut self, is_wide: bool, touched: Option<&Touched>, may_end: bool, m: &Machine<'_>) {
        let earlier = &self.segment.touched;
        let has_room = |new| earlier.len() < MOST_ACCESSES && !earlier.iter().any(|it| it.crosses(new));
        if (&self.segment.blocks, self.segment.is_wide) != (&m.active.blocks, is_wide)
            || !touched.is_none_or(has_room)
            || (may_end && self.segment.ops.len() >= MOST_OPS)
        {
            self.link_segment(false, m);
            (self.segment.blocks, self.segment.is_wide) = (m.active.blocks.clone(), is_wide);
        }
    }

    /// Readies the segment for an access, and gives it the numbers of an earlier one to the same site. Says whether the
    /// segment has asked for that memory.
    pub(super) fn touch(&mut self, is_wide: bool, touched: &mut Touched, m: &Machine<'_>) -> bool {
        self.make_way(is_wide, Some(touched), true, m);
        if touched.is_write {
            self.load_from(Some(touched.site.region), m);
        }
        let earlier = &mut self.segment.touched;
        if let Some(twin) = earlier.iter().position(|it| (it.site, it.pace) == (touched.site, touched.pace)) {
            let twin = earlier.swap_remove(twin);
            (touched.numbers, touched.is_write) = (twin.numbers, touched.is_write || twin.is_write);
        }
        earlier.iter().any(|earlier| earlier.is_beside(touched))
    }

    /// Leaves the value of `reg` at `site` for as long as it can.
    pub(super) fn leave_at(&mut self, reg: Reg, site: u32) {
        self.set(reg, None, Home::Site(site));
        self.segment.loaded.push(reg);
    }

    /// Loads the values that were left in `region`, or anywhere.
    fn load_from(&mut self, region: Option<u32>, m: &Machine<'_>) {
        let Segment { loaded, ops, .. } = &mut self.segment;
        loaded.retain(|&reg| {
            let home = &mut self.values[reg.0 as usize].home;
            let Home::Site(site) = *home else { return false };
            let stays = region.is_some_and(|region| region != self.tape.sites.all[site as usize].region);
            if !stays {
                *home = Home::Own;
                ops.push(ChainOp::copy(
                    Operand::Site(site),
                    Operand::Register(reg),
                    m.registers.class(reg).size,
                ));
            }
            stays
        });
    }

    pub(super) fn append(&mut self, mut op: ChainOp, m: &mut Machine<'_>) {
        let args: SmallVec<Reg, 3> = op.args.iter().filter_map(Operand::register).collect();
        let content = self.read(Some(Work::Link(op.action)), &args, m);
        for &reg in &args {
            // A merge keeps the lanes of the blocks that it does not run on.
            if op.action == Action::KeepIf && op.out == Operand::Register(reg) {
                self.bring_home(reg, m);
            }
            self.bring_home_if_moving(reg, m);
        }
        self.make_way(op.is_wide, None, op.out.register().is_some(), m);
        for arg in &mut op.args {
            let Some(reg) = arg.register() else { continue };
            *arg = match (self.restore_of(reg, m), self.value(reg).home) {
                (Some(restore), _) => Operand::Register(restore.from),
                (_, Home::Site(site)) => Operand::Site(site),
                _ => *arg,
            };
        }
        op.dying.iter().for_each(|&reg| self.set(reg, None, Home::Own));
        if let Some(out) = op.out.register() {
            *self.value(out) = Value { slopes: None, home: Home::Own, content };
        }
        self.bytes += 2 * STEP_BYTES;
        self.segment.ops.push(op);
    }

    /// Puts all that waits on the tape. `is_last` if the cube ends with it.
    pub(super) fn close_segment(&mut self, is_last: bool, m: &Machine<'_>) {
        self.link_segment(is_last, m);
        self.add_chain(m);
    }

    fn link_segment(&mut self, is_last: bool, m: &Machine<'_>) {
        self.load_from(None, m);
        let Segment { ops, blocks, touched, even, far, linker, .. } = &mut self.segment;
        let has_pieces = touched.iter().any(|touched| touched.numbers.len() > 1);
        let columns = touched.drain(..).filter_map(|touched| touched.columns).max().unwrap_or(1);
        for site in even.drain(..).filter(|_| columns > 1) {
            let site = &mut self.tape.sites.all[site as usize];
            site.down *= columns as i32;
            site.within = site.down;
        }
        self.has_columns |= columns > 1;
        if ops.is_empty() {
            return far.clear();
        }
        let mut links = linker.link_in_any_order(ops.drain(..), is_last);
        links.prefetch(take(far));
        let (blocks, level) = (blocks.clone(), m.program.options.simd);
        let longest_tile = if has_pieces { even_tile(blocks.len(), level) } else { usize::MAX };
        let is_one_tile = columns == 1 && links.is_one_tile(blocks.len(), level);
        let earlier = self.segment.linked.as_mut().filter(|earlier| is_one_tile && earlier.blocks == blocks);
        if !earlier.is_some_and(|earlier| earlier.links.try_append(&mut links)) {
            self.add_chain(m);
            self.segment.linked = Some(Linked { links, blocks, columns, longest_tile });
        }
        if !is_one_tile {
            self.add_chain(m);
        }
    }

    fn add_chain(&mut self, m: &Machine<'_>) {
        let linked = self.segment.linked.take().filter(|linked| !linked.links.is_empty());
        let Some(Linked { links, blocks, columns, longest_tile }) = linked else { return };
        let mut streams = self.tape.sites.streams();
        let chain = Chain::new(&links, |operand| match operand {
            Operand::Register(reg) => {
                (Stream::File(m.registers.class(reg).bank()), m.registers.place(reg).0 as isize)
            }
            Operand::Site(site) => streams(site),
        });
        let mut runs = Vec::new();
        chain.for_each_run(blocks, columns as u8, longest_tile, m.program.options.simd, |run| runs.push(run));
        self.tape.entries.push(Entry::Chain(Planned::new(chain, runs, &self.tape.sites.all)));
    }
}
