//! Records the accesses whose addresses are known for every cube, so that playing them checks nothing.

use alloc::boxed::Box;
use core::ops::Range;

use smallvec::SmallVec;

use super::arrays::Run;
use super::motion::{STEADY, Slopes};
use super::parts::{Content, Parts};
use super::record::Recorder;
use super::registers::Home;
use super::segment::Touched;
use super::sites::{Pace, site_of};
use super::{Entry, Unchecked};
use crate::engine::{ACTIVE, Machine, Reg, Regs, ones};
use crate::program::AccessKind;
use crate::scalar::BLOCK;
use crate::step::chain::{Action, ChainOp, Operand, Site, even_tile};
use crate::step::{LOOKAHEAD, Route, Target};

/// Where each cube goes on from the last, prefetches further ahead than this only get in the way.
const STREAM_AHEAD: isize = 3 << 10;

/// An access that follows a grid, at one time that it runs.
struct Placed<'a> {
    target: &'a Target,
    route: Route,
    slopes: Slopes,
    is_write: bool,
    /// What it loads or stores.
    registers: &'a [Reg],
}

impl Recorder {
    /// Records an access that is about to run, unless it must find its own addresses and check them in each cube.
    pub(super) fn settle(&mut self, step: usize, target: &Target, dying: u8, m: &mut Machine<'_>) -> bool {
        let Some(slopes) = self.slopes_if_unchecked(target, m) else { return false };
        let (access, flow) = (&m.program.tables.accesses[target.id], &m.program.flows[step]);
        let (is_write, route) = (access.kind.is_write(), m.routes[target.id]);
        let registers = if is_write { &flow.args[target.registers().count()..] } else { &flow.outs };
        let mut placed = Placed { target, route, slopes, is_write, registers };
        let site =
            self.site_for_chain(&placed, m).filter(|_| self.confine(&placed, m.active.block_lanes(), m));
        if site.is_none() && !self.confine(&placed, m.active.span.clone(), m) {
            return false;
        }
        let is_constant = self.arrays.is_constant[route.view.region];
        if m.program.has_checks() && !is_constant {
            self.tape.unchecked.push(Unchecked { target: *target, grid: route.grid, active: m.active.mask });
            self.arrays.has_unchecked[access.array] = true;
            self.bytes += size_of::<Unchecked>();
        }
        if registers.is_empty() || (is_constant && slopes == STEADY) {
            self.drop_step(registers, STEADY);
            return true;
        }
        let place = (route.grid, slopes, m.active.mask);
        let last = self.arrays.last_runs[target.id].take();
        if last.is_none() {
            let advance = (slopes[0] as isize).wrapping_mul((route.item * m.batch) as isize);
            let is_stream =
                route.grid.linear.is_some_and(|stride| stride * m.geometry.lanes as isize == advance);
            placed.route.ahead =
                if is_stream { STREAM_AHEAD * advance.signum() } else { advance.wrapping_mul(LOOKAHEAD) };
        }
        if self.arrays.are_cached && route.grid.linear.is_some() {
            placed.route.ahead = 0;
        }
        let saved = match site {
            Some(site) => {
                self.in_chain(&placed, site, &ones(dying.into()).map(|at| flow.args[at]).collect(), m);
                Regs::new()
            }
            None => self.as_step(step, &placed, last.filter(|last| is_constant && last.place == place), m),
        };
        self.arrays.last_runs[target.id] = Some(Run { place, saved });
        true
    }

    /// Returns where what a load gives is saved, which it is once it turns out the `same` as an earlier one.
    fn as_step(&mut self, step: usize, placed: &Placed<'_>, same: Option<Run>, m: &mut Machine<'_>) -> Regs {
        let (registers, mut route) = (placed.registers, Box::new(placed.route));
        if let Some(Run { saved, .. }) = same.as_ref().filter(|run| !run.saved.is_empty()) {
            registers.iter().zip(saved).for_each(|(&out, &copy)| self.set(out, None, Home::Copy(copy)));
            return saved.clone();
        }
        let site = self.add_site(placed, Site { address: route.grid.base as usize, ..Site::default() }, 0);
        (route.is_settled, self.bytes) = (true, self.bytes + size_of::<Route>());
        let (args, outs) = if placed.is_write { (registers, &[][..]) } else { (&[][..], registers) };
        self.keep(Entry::Settled(step, placed.target.id, route, site), None, args, outs, m);
        outs.iter().filter(|_| same.is_some()).map(|&out| self.save(out, m)).collect()
    }

    fn in_chain(
        &mut self,
        placed: &Placed<'_>,
        (site, has_columns): (Site, bool),
        dying: &Regs,
        m: &mut Machine<'_>,
    ) {
        let Placed { route: Route { view, grid, ahead, .. }, is_write, registers, .. } = *placed;
        // This may close the segment, which would forget the access if that had been noted.
        registers.iter().filter(|_| is_write).for_each(|&reg| self.bring_home_if_moving(reg, m));
        let access = &m.program.tables.accesses[placed.target.id];
        let (lowest, highest) = grid.extremes(&m.active.block_lanes(), &m.geometry);
        let (is_wide, is_vector) = (access.elem.size() == 8, registers.len() > 1);
        let within = if is_vector { site.bytes.into() } else { site.within };
        let site = Site { region: view.region as u32, within, ..site };
        let mut touched = Touched {
            site,
            pace: self.pace(placed),
            bytes: lowest..highest + access.item_size() as isize,
            is_write,
            columns: has_columns.then_some(m.geometry.dims[0] / BLOCK),
            numbers: SmallVec::new(),
        };
        let is_far = !self.touch(is_wide, &mut touched, m) && view.is_far && site.down != 0 && ahead != 0;
        // The parts of a vector each take a piece of a tile's memory.
        let piece_size = if is_vector {
            usize::from(site.bytes) * even_tile(m.active.blocks.len(), m.program.options.simd)
        } else {
            0
        };
        for piece in touched.numbers.len()..registers.len() {
            let site = Site { address: site.address.wrapping_add(piece * piece_size), ..site };
            let number = self.add_site(placed, site, 0);
            let last = if is_far { self.add_site(placed, site, ahead) } else { number };
            self.segment.far.extend(number..last);
            self.segment.even.extend((number..=last).filter(|_| grid.linear.is_some()));
            touched.numbers.push(number);
        }
        let (identity, numbers) = (self.parts.fresh().identity, touched.numbers.clone());
        self.segment.touched.push(touched);
        self.parts.is_used |= is_vector;
        for ((&reg, number), piece) in registers.iter().zip(numbers).zip(0..) {
            let part = is_vector.then_some(piece);
            if !is_write {
                self.leave_at(reg, number);
                self.value(reg).content = Content { identity, part };
                continue;
            }
            let mut store =
                ChainOp::copy(Operand::Register(reg), Operand::Site(number), access.elem.size() as u8);
            if !m.active.has_whole_blocks() {
                store.action = Action::KeepIf;
                store.args.extend([store.out, Operand::Register(ACTIVE)]);
            }
            self.parts.is_spoilt |= registers.len() == 1 && self.value(reg).content.part.is_some();
            store.dying.extend(dying.contains(&reg).then_some(reg));
            self.append(store, m);
        }
    }

    /// The slopes of the index, if the access follows a grid and the checks need not see it in other cubes.
    fn slopes_if_unchecked(&self, target: &Target, m: &mut Machine<'_>) -> Option<Slopes> {
        let (access, view) = (&m.program.tables.accesses[target.id], m.routes[target.id].view);
        let slopes = self.slopes(target.index)?;
        let is_unchecked = match self.arrays.is_constant[view.region] {
            true => !m.needs_check(target.id),
            false => !m.program.has_checks() || (slopes == STEADY && !self.arrays.is_checked[access.array]),
        };
        let is_plain = matches!(access.kind, AccessKind::Read | AccessKind::Write)
            && target
                .window
                .is_none_or(|(offset, limit)| [offset, limit].map(|it| self.slopes(it)) == [Some(STEADY); 2])
            && (slopes == STEADY || view.lane_stride == 0);
        (is_unchecked && is_plain && target.find_grid(m)).then_some(slopes)
    }

    /// Where the items lie, as [`site_of`] says, if a chain can read or write them there.
    fn site_for_chain(&mut self, placed: &Placed<'_>, m: &Machine<'_>) -> Option<(Site, bool)> {
        let (access, Route { view, grid, .. }) = (&m.program.tables.accesses[placed.target.id], placed.route);
        let (region, lanes) = (&m.memory.regions[view.region], m.active.block_lanes());
        let (size, item, stride) = (access.elem.size(), access.item_size() as isize, grid.row_stride());
        let (site, has_columns) = site_of(&grid, size, &m.geometry)?;
        // No link merges or spreads narrow values.
        if size < 4 && (stride == 0 || (placed.is_write && !m.active.has_whole_blocks())) {
            return None;
        }
        let parts = placed.registers.iter().map(|&reg| self.value(reg).content);
        let has_form = access.width == 1
            || ((!placed.is_write || Parts::are_one(parts))
                && (self.parts.is_allowed && m.active.mask == m.everyone && m.active.has_whole_blocks())
                && (size <= 4 && (grid.linear, view.spread) == (Some(item), 1)));
        let is_in_place = match placed.is_write {
            true => {
                stride == item && grid.is_injective(item as usize, &m.geometry) && region.stored.is_none()
            }
            false => {
                (stride == item || stride == 0)
                    && placed.registers.iter().all(|&reg| m.registers.is_varying(reg))
            }
        };
        let has_whole_rows =
            || [lanes.start, lanes.end].iter().all(|end| end.is_multiple_of(m.geometry.dims[0]));
        let (lowest, highest) = grid.extremes(&lanes, &m.geometry);
        let is_there = lowest >= 0 && highest + item <= region.bytes().len() as isize;
        (has_form && is_in_place && is_there && (!has_columns || has_whole_rows()))
            .then_some((site, has_columns))
    }

    /// Keeps the items of `lanes` in bounds in every cube that plays the tape. False if they are not in this one.
    fn confine(&mut self, placed: &Placed<'_>, lanes: Range<usize>, m: &Machine<'_>) -> bool {
        let Placed { target, route: Route { view, item, grid, .. }, slopes, .. } = *placed;
        if slopes == STEADY {
            return true;
        }
        let Some((offset, limit)) = target.common_bounds(m) else { return false };
        let limit = limit.min(m.registers.class(target.index).bits_type().mask());
        let start = (view.start + offset as usize * view.spread) as isize;
        let (lowest, highest) = grid.extremes(&lanes, &m.geometry);
        let (Ok(below), Ok(last)) = (usize::try_from(lowest - start), usize::try_from(highest - start))
        else {
            return false;
        };
        let Some(above) = limit.checked_sub((last / item) as u64 + 1) else { return false };
        self.tape.motions.limit(slopes, (below / item) as u64, above);
        true
    }

    fn pace(&mut self, &Placed { slopes, route, .. }: &Placed<'_>) -> Option<Pace> {
        (slopes != STEADY).then(|| Pace { motion: self.tape.motions.of(slopes), item: route.item as isize })
    }

    fn add_site(&mut self, placed: &Placed<'_>, site: Site, ahead: isize) -> u32 {
        let pace = self.pace(placed);
        self.bytes += 3 * size_of::<Site>();
        self.tape.sites.add(site, ahead, pace)
    }
}
