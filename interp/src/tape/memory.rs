//! Records the accesses whose addresses are known for every cube, so that playing them checks nothing.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use smallvec::smallvec;

use super::motion::{STEADY, Slopes};
use super::record::{Home, Recorder};
use super::segment::Touched;
use super::{Entry, Moving, Role, Unchecked};
use crate::check::Flow;
use crate::engine::{ACTIVE, Machine, Regs};
use crate::program::{AccessKind, Space};
use crate::scalar::BLOCK;
use crate::step::chain::{Action, ChainOp, Operand, Site};
use crate::step::{LOOKAHEAD, Route, Rows, Target};

/// What a recording knows of each array.
pub(super) struct Arrays {
    /// See [`Deck::is_checked`](super::Deck::is_checked).
    pub is_checked: Vec<bool>,
    /// Whether the tape has an [`Unchecked`] access to it.
    has_unchecked: Vec<bool>,
    /// By region: whether nothing writes it.
    is_constant: Vec<bool>,
    /// By access: whether it has run.
    has_run: Vec<bool>,
}

impl Arrays {
    pub fn new(m: &Machine<'_>, mut is_checked: Vec<bool>) -> Self {
        let (tables, mut is_constant) = (&m.program.tables, vec![true; m.memory.regions.len()]);
        for access in tables.accesses.iter().filter(|access| access.kind.is_write()) {
            is_constant[m.memory.views[access.array].region] = false;
        }
        // Only barriers order what a tape leaves unchecked.
        let has_other_order = tables.has_fence || tables.has_sync_plane || !m.findings.is_empty();
        for ((array, view), is_checked) in tables.arrays.iter().zip(&m.memory.views).zip(&mut is_checked) {
            let is_own = matches!(array.space, Space::Shared | Space::Local);
            is_constant[view.region] &= !is_own && !matches!(array.space, Space::Fragment);
            *is_checked |= !is_own || has_other_order;
        }
        let (has_unchecked, has_run) = (vec![false; is_checked.len()], vec![false; tables.accesses.len()]);
        Self { is_checked, has_unchecked, is_constant, has_run }
    }

    /// Some access to `array` is checked, and so needs the shadow state of all.
    pub fn check(&mut self, array: usize) {
        self.is_checked[array] = true;
    }

    pub fn reset(&mut self, array: usize) {
        self.is_checked[array] |= self.has_unchecked[array];
    }

    /// After a step has run. The exact tier needs the values that were written, which a tape does not keep.
    pub fn look_at(&mut self, role: &Role, m: &Machine<'_>) {
        if let (Role::Access(target, _), Some(races)) = (role, &m.races)
            && races.is_exact(m.routes[target.id].view.region)
        {
            self.check(m.program.tables.accesses[target.id].array);
        }
    }

    /// Whether the recorded cube has shown that the unchecked accesses need no checks.
    pub fn are_proved(&self, m: &Machine<'_>) -> bool {
        let mut unchecked = self.has_unchecked.iter().zip(&self.is_checked).filter(|(has, _)| **has);
        unchecked.all(|(_, is_checked)| !is_checked && m.findings.is_empty())
    }
}

impl Recorder {
    /// Records an access that is about to run, unless it must find its own addresses and check them in each cube.
    pub(super) fn settle(&mut self, step: usize, target: &Target, is_last: bool, m: &mut Machine<'_>) -> bool {
        let Some(slopes) = self.slopes_if_unchecked(target, m) else { return false };
        let (access, Flow { args, outs, .. }) = (&m.program.tables.accesses[target.id], &m.program.flows[step]);
        let mut route = m.routes[target.id];
        route.is_settled = true;
        let is_constant = self.arrays.is_constant[route.view.region];
        if m.program.has_checks() && !is_constant {
            self.tape.unchecked.push(Unchecked { target: *target, grid: route.grid, active: m.active.mask });
            self.arrays.has_unchecked[access.array] = true;
            self.bytes += size_of::<Unchecked>();
        }
        let is_write = access.kind.is_write();
        let rows = self.rows_for_chain(&route, target, m).filter(|_| {
            let is_varying = outs.iter().all(|&out| m.registers.is_varying(out));
            is_varying && self.confine(slopes, m.active.block_lanes(), target, m)
        });
        if rows.is_none() && !self.confine(slopes, m.active.span.clone(), target, m) {
            return false;
        }
        if !is_write && (outs.is_empty() || (is_constant && slopes == STEADY)) {
            self.drop_step(outs, STEADY);
            return true;
        }
        if !core::mem::replace(&mut self.arrays.has_run[target.id], true) {
            let cubes = LOOKAHEAD * m.batch as isize;
            route.ahead = (slopes[0] as isize).wrapping_mul(route.item as isize).wrapping_mul(cubes);
        }
        let place = Rows { address: route.grid.base as usize, step: 0, stride: 0 };
        let site = Site { region: route.view.region, rows: rows.unwrap_or(place), ahead: route.ahead };
        let (number, motion) = self.add_site(site, slopes, route.item);
        let values = &args[target.registers().count()..];
        if rows.is_none() {
            self.bytes += size_of::<Route>();
            self.keep(Entry::Settled(step, target.id, Box::new(route), number), values, outs, m);
            return true;
        }

        let (lowest, highest) = route.grid.extremes(&m.active.block_lanes(), &m.geometry);
        let touched = Touched { site, motion, bytes: lowest..highest + access.item_size() as isize, is_write };
        let (memory, is_wide) = (Operand::Site(number), access.elem.size() == 8);
        self.make_way(is_wide, Some(&touched), m);
        let is_far = route.view.is_far && site.rows.step != 0 && !self.segment.has_asked_for(&touched);
        let (far, dying) = (is_far.then_some(memory), Regs::new());
        let op = |args, out| ChainOp { action: Action::Take, args, out, dying, is_wide, has_bits_read: true, far };
        if let Some(&value) = values.first() {
            let mut store = op(smallvec![Operand::Register(value)], memory);
            if m.active.lanes().mask.is_some() || m.active.span != m.active.block_lanes() {
                store.action = Action::KeepIf;
                store.args.extend([memory, Operand::Register(ACTIVE)]);
            }
            store.dying.extend(is_last.then_some(value));
            self.append(store, Some(touched), m);
            self.forget_sites();
        } else {
            self.append(op(smallvec![memory], Operand::Register(outs[0])), Some(touched), m);
            self.values[outs[0].0 as usize].home = Home::Site(number);
            self.loaded.push(outs[0]);
        }
        true
    }

    /// The slopes of the index, if the access follows a grid and the checks need not see it in other cubes.
    fn slopes_if_unchecked(&self, target: &Target, m: &mut Machine<'_>) -> Option<Slopes> {
        let (access, view) = (&m.program.tables.accesses[target.id], m.routes[target.id].view);
        let slopes = self.slopes(target.index)?;
        let is_unchecked = match self.arrays.is_constant[view.region] {
            true => !m.needs_check(target),
            false => !m.program.has_checks() || (slopes == STEADY && !self.arrays.is_checked[access.array]),
        };
        let is_plain = matches!(access.kind, AccessKind::Read | AccessKind::Write)
            && target.window.is_none_or(|(offset, limit)| [offset, limit].map(|it| self.slopes(it)) == [Some(STEADY); 2])
            && (slopes == STEADY || view.lane_stride == 0);
        (is_unchecked && is_plain && target.find_grid(m)).then_some(slopes)
    }

    /// Where the items lie, if they are scalars that a chain can read or write there.
    fn rows_for_chain(&self, route: &Route, target: &Target, m: &Machine<'_>) -> Option<Rows> {
        let (access, rows) = (&m.program.tables.accesses[target.id], Rows::of(&route.grid, &m.geometry)?);
        let (size, region) = (access.elem.size() as isize, &m.memory.regions[route.view.region]);
        let row = BLOCK as isize * size;
        // The two halves of a block of 64-bit values are half a step apart.
        let has_vectors = size == 4 || (size == 8 && rows.step == BLOCK as isize * rows.stride);
        let is_in_place = match access.kind.is_write() {
            true => rows.stride == size && rows.step.abs() >= row && region.stored.is_none(),
            false => rows.stride == size || rows.stride == 0,
        };
        let (lowest, highest) = route.grid.extremes(&m.active.block_lanes(), &m.geometry);
        let is_there = lowest >= 0 && highest + size <= region.bytes().len() as isize;
        (access.width == 1 && has_vectors && is_in_place && is_there).then_some(rows)
    }

    /// Keeps the items of `lanes` in bounds in every cube that plays the tape. False if they are not in this one.
    fn confine(&mut self, slopes: Slopes, lanes: Range<usize>, target: &Target, m: &Machine<'_>) -> bool {
        if slopes == STEADY {
            return true;
        }
        let Route { view, item, grid, .. } = &m.routes[target.id];
        let Some((offset, limit)) = target.common_bounds(m) else { return false };
        let limit = limit.min(m.registers.class(target.index).bits_type().mask());
        let start = (view.start + offset as usize * view.spread) as isize;
        let (lowest, highest) = grid.extremes(&lanes, &m.geometry);
        let (Ok(below), Ok(last)) = (usize::try_from(lowest - start), usize::try_from(highest - start)) else {
            return false;
        };
        let Some(above) = limit.checked_sub((last / item) as u64 + 1) else { return false };
        self.tape.motions.limit(slopes, (below / item) as u64, above);
        true
    }

    /// Returns its number and its motion.
    fn add_site(&mut self, site: Site, slopes: Slopes, item: usize) -> (u32, usize) {
        let (number, motion) = (self.tape.sites.len(), self.tape.motions.of(slopes));
        if slopes != STEADY {
            self.tape.moving.push(Moving { site: number, address: site.rows.address, motion, item });
        }
        self.tape.sites.push(site);
        self.bytes += size_of::<Site>();
        (number as u32, motion)
    }
}
