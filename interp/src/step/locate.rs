//! From indices to addresses: where bounds are checked.

use core::ops::Range;

use bytemuck::Pod;
use fearless_simd::Simd;
use num_traits::PrimInt;

use super::Route;
use crate::engine::{Active, Geometry, Grid, Lanes, Machine, Mask, Reg, Shape};
use crate::features;
use crate::scalar::{BLOCK, Lane};
use crate::simd::one_block_at_a_time;

/// The operands that say where an access goes.
#[derive(Clone, Copy)]
pub struct Target {
    /// A position in the table of accesses.
    pub id: usize,
    pub index: Reg,
    /// A slice's offset in bytes, and the items in it that exist.
    pub window: Option<(Reg, Reg)>,
    /// Whether the index is affine in a uniform window, and a load may write inactive lanes too.
    pub may_move_rows: bool,
    /// Whether the fast engine knows that all lanes have the same window, or none.
    pub has_one_window: bool,
}

/// The memory that one access touches.
#[derive(Clone)]
pub struct Footprint<'a> {
    pub lanes: Lanes<'a>,
    pub grid: Option<&'a Grid>,
    /// By lane, where there is no grid.
    pub addresses: &'a [usize],
    /// The bytes in an item.
    pub size: usize,
}

impl<'a> Footprint<'a> {
    /// Of the lanes that `reached` their `addresses`, or without that, of the active ones along the route's grid.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn new(
        active: &'a Active,
        reached: Option<&'a Mask>,
        route: &'a Route,
        addresses: &'a [usize],
        size: usize,
    ) -> Self {
        let lanes = reached.map_or_else(|| active.lanes(), Lanes::of);
        Self { lanes, grid: reached.is_none().then_some(&route.grid), addresses, size }
    }

    /// A build without SIMD has none, and drops the code for them.
    #[inline(always)]
    pub fn grid(&self) -> Option<&Grid> {
        self.grid.filter(|_| features::SIMD)
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn address(&self, lane: usize, geometry: &Geometry) -> usize {
        self.grid().map_or_else(|| self.addresses[lane], |grid| grid.address(lane, geometry))
    }

    /// Visits every touched byte, in ranges; more than once if several lanes touch it.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn for_each_range(&self, geometry: &Geometry, mut visit: impl FnMut(Range<usize>)) {
        match self.grid() {
            Some(grid) => grid.for_each_range(self.size, &self.lanes, geometry, visit),
            None => self.lanes.for_each(|lane| visit(self.addresses[lane]..self.addresses[lane] + self.size)),
        }
    }
}

impl Target {
    /// [`Self::bounds`], if those are the same in every lane, and aligned.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn common_bounds(&self, m: &Machine<'_>) -> Option<(u64, u64)> {
        if self.window.is_none() || (self.has_one_window && self.is_aligned(m, 0)) {
            Some(self.bounds(m, 0))
        } else {
            None
        }
    }

    #[inline(never)]
    fn is_aligned(&self, m: &Machine<'_>, lane: usize) -> bool {
        let access = &m.program.tables.accesses[self.id];
        let start = m.routes[self.id].view.start.wrapping_add(self.bounds(m, lane).0 as usize);
        start & (access.alignment - 1) == 0
            && access.alignment <= m.program.tables.arrays[access.array].alignment
    }

    /// Fills in [`Machine::addresses`], reports the lanes that have none, and returns the others.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn scatter<S: Simd>(&self, simd: S, m: &mut Machine<'_>) -> Mask {
        let class = m.registers.class(self.index);
        let inside = match self.common_bounds(m) {
            Some(bounds) if features::SIMD && class.shape == Shape::Varying => match class.size {
                4 => self.scatter_blocks::<S, u32>(simd, m, bounds),
                _ => self.scatter_blocks::<S, u64>(simd, m, bounds),
            },
            _ => self.scatter_lanes(m),
        };
        let outside = m.active.mask - inside;
        if !outside.is_empty() {
            self.report(m, outside);
        }
        m.active.mask & inside
    }

    /// As [`Self::scatter`], for a step that has no use for a grid.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn scatter_any<S: Simd>(&self, simd: S, m: &mut Machine<'_>) -> Mask {
        if !self.find_grid(m) {
            return self.scatter(simd, m);
        }
        let grid = m.routes[self.id].grid;
        grid.for_each_row(&m.active.span, &m.geometry, |row, first| {
            for (address, along) in m.addresses[row].iter_mut().zip(0..) {
                *address = first.wrapping_add_signed(along * grid.row_stride());
            }
        });
        m.active.mask
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn scatter_blocks<S: Simd, I: Lane + Pod + PrimInt>(
        &self,
        simd: S,
        m: &mut Machine<'_>,
        (offset, limit): (u64, u64),
    ) -> Mask {
        let Route { view, item, .. } = m.routes[self.id];
        let Some(last) = limit.checked_sub(1) else { return Mask::NONE };
        let start = view.start + offset as usize * view.spread;
        let (last, item) = (I::from(last).unwrap_or(I::max_value()), item as u32);
        let mut inside = Mask::NONE;
        let (range, bits) = (m.active.blocks.clone(), bytemuck::cast_slice_mut::<u64, u16>(&mut inside.0));
        let indices = &m.registers.lanes::<I>(self.index).as_chunks::<BLOCK>().0[range.clone()];
        let addresses = &mut m.addresses.as_chunks_mut::<BLOCK>().0[range.clone()];
        for ((indices, addresses), bits) in indices.iter().zip(addresses).zip(&mut bits[range.clone()]) {
            let (indices, mut fits, mut found) = (*indices, [false; BLOCK], [0; BLOCK]);
            for lane in 0..BLOCK {
                fits[lane] = indices[lane] <= last;
                found[lane] =
                    start.wrapping_add((indices[lane].to_raw() as usize).wrapping_mul(item as usize));
            }
            (*addresses, *bits) = (found, bool::pack(simd, fits));
            one_block_at_a_time();
        }
        if view.lane_stride != 0 {
            for lane in m.active.span.clone() {
                m.addresses[lane] = m.addresses[lane].wrapping_add(lane * view.lane_stride);
            }
        }
        inside
    }

    #[inline(never)]
    fn scatter_lanes(&self, m: &mut Machine<'_>) -> Mask {
        let (Route { view, item, .. }, mut inside) = (m.routes[self.id], Mask::NONE);
        let (active, needs_alignment) = (m.active.mask, m.program.tables.accesses[self.id].alignment > 1);
        active.for_each(|lane| {
            let (offset, limit) = self.bounds(m, lane);
            let index = m.registers.value(self.index, lane, &m.geometry);
            if index < limit && (!needs_alignment || self.is_aligned(m, lane)) {
                m.addresses[lane] = view.start
                    + offset as usize * view.spread
                    + index as usize * item
                    + lane * view.lane_stride;
                inside.insert(lane);
            }
        });
        inside
    }

    /// A lane's offset in bytes, and the items that it may access.
    #[cfg_attr(feature = "simd", inline(always))]
    fn bounds(&self, m: &Machine<'_>, lane: usize) -> (u64, u64) {
        match self.window {
            Some((offset, limit)) => (m.registers.get(offset, lane), m.registers.get(limit, lane)),
            None => (0, m.routes[self.id].view.items as u64),
        }
    }

    #[cold]
    fn report(&self, m: &mut Machine<'_>, outside: Mask) {
        let access = &m.program.tables.accesses[self.id];
        let index = |m: &Machine<'_>, lane| m.registers.value(self.index, lane, &m.geometry);
        let misaligned =
            Mask::from_lanes(outside.lanes().filter(|&lane| index(m, lane) < self.bounds(m, lane).1));
        let beyond = outside - misaligned;
        if !beyond.is_empty() && !access.is_lenient {
            let (offset, limit) = self.bounds(m, beyond.first());
            m.report_out_of_bounds(
                access,
                beyond,
                index(m, beyond.first()),
                limit,
                self.window.map(|_| offset),
            );
        }
        if !misaligned.is_empty() {
            m.report_misaligned(
                access,
                misaligned,
                index(m, misaligned.first()),
                self.bounds(m, misaligned.first()).0,
            );
        }
    }

    /// The registers that decide the address.
    pub fn registers(&self) -> impl Iterator<Item = Reg> + Clone {
        self.window.into_iter().flat_map(|(offset, limit)| [offset, limit]).chain([self.index])
    }
}
