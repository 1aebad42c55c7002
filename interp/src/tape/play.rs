//! Runs a cube from a tape.

use fearless_simd::Simd;

use super::{Entry, Handover, Restore, Tape, Unchecked};
use crate::engine::Machine;
use crate::simd::at_level;
use crate::step::{check_load, check_store};

/// The fewest cubes that gain from going row by row.
const LEAST_ACROSS: usize = 4;

impl Tape {
    /// Moves the tape to the cube that is about to start, if it holds there.
    #[inline]
    pub(super) fn fits(&mut self, m: &Machine<'_>) -> bool {
        let fits = self.batch == m.batch && self.motions.move_to(m.cube);
        if fits {
            self.sites.follow(&self.motions);
        }
        fits
    }

    /// Runs up to as many cubes as one has blocks: first the first block of each, then the second, and so on. A cube's
    /// rows lie far apart, often in one set of the cache, but each goes on where that of the cube before ends.
    #[inline]
    pub(super) fn play_across(&mut self, m: &mut Machine<'_>) -> bool {
        if !self.is_blind {
            return false;
        }
        let rows = m.active.blocks.len();
        let left = u64::from(m.geometry.cubes[0] - m.cube[0]).min(m.end - m.turn);
        let count = left.min(self.motions.cubes_in_reach()).min(rows as u64) as usize;
        if count < rows.min(LEAST_ACROSS) {
            return false;
        }
        if core::mem::replace(&mut self.cubes_across, count) != count {
            for entry in &mut self.entries {
                if let Entry::Chain(chain) = entry {
                    chain.plan_across(count, &self.sites.all, m.program.options.simd);
                }
            }
        }
        for row in 0..rows as isize {
            self.sites.go_to_row(row, &self.motions);
            self.play(true, m);
        }
        m.turn += count as u64 - 1;
        true
    }

    /// Returns where the cube went another way, if it did.
    pub(super) fn play(&self, is_across: bool, m: &mut Machine<'_>) -> Option<&Handover> {
        at_level!(m.program.options.simd, simd => simd.vectorize(#[inline(always)] || self.play_entries(is_across, m)))
    }

    #[inline(always)]
    fn play_entries(&self, is_across: bool, m: &mut Machine<'_>) -> Option<&Handover> {
        let steps = &m.program.steps;
        for entry in &self.entries {
            match entry {
                Entry::Chain(chain) => chain.run(&self.sites.all, is_across, m),
                Entry::Step(step) => steps[*step].run(m),
                Entry::Settled(step, id, route, site) => {
                    m.routes[*id] = **route;
                    m.routes[*id].grid.base = self.sites.all[*site as usize].address as isize;
                    steps[*step].run(m);
                    m.routes[*id].is_settled = false;
                }
                Entry::Restore(restore) => self.restore(*restore, m),
                Entry::Activate(lanes) => m.activate_as(lanes),
                Entry::Barrier => m.pass_barrier([]),
                Entry::Expect(condition, holds, handover) if m.verdict(*condition) != Some(*holds) => {
                    return Some(handover);
                }
                Entry::ExpectDefined(handover) if m.taint.is_on => return Some(handover),
                Entry::Expect(..) | Entry::ExpectDefined(_) => {}
            }
        }
        None
    }

    #[inline(always)]
    fn restore(&self, Restore { to, from, motion }: Restore, m: &mut Machine<'_>) {
        m.registers.copy_plus(to, from, self.motions.shift(motion) as u64);
    }

    /// Returns the block to go on in, and the step.
    #[inline]
    pub(super) fn hand_over(&self, handover: &Handover, m: &mut Machine<'_>) -> (usize, usize) {
        let (count, before_barrier) = handover.unchecked;
        for (at, access) in self.unchecked[..count].iter().enumerate() {
            access.check(at >= before_barrier, m);
        }
        handover.restores.iter().for_each(|&restore| self.restore(restore, m));
        if m.active.mask != handover.active.mask {
            m.activate_as(&handover.active);
        }
        m.scheduler.resume(&handover.parked);
        m.fuel = handover.fuel;
        (handover.block, handover.step)
    }
}

impl Unchecked {
    /// Leaves the shadow state as the access would have. It is known to find nothing.
    #[cold]
    fn check(&self, may_race: bool, m: &mut Machine<'_>) {
        let (id, is_tainted) = (self.target.id, core::mem::take(&mut m.taint.is_on));
        let route = m.routes[id];
        (m.routes[id].grid, m.routes[id].is_watched) = (self.grid, route.is_watched && may_race);
        m.activate(self.active);
        at_level!(m.program.options.simd, simd => match m.program.tables.accesses[id].kind.is_write() {
            true => check_store(simd, m, &self.target, None, &[]),
            false => check_load(simd, m, &self.target, None, &[]),
        });
        (m.routes[id], m.taint.is_on) = (route, is_tainted);
    }
}
