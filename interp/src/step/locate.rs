//! From indices to addresses: where bounds are checked.

use core::ops::Range;

use bytemuck::Pod;
use fearless_simd::Simd;
use num_traits::PrimInt;

use super::rows::Rows;
use crate::engine::{AXES, Geometry, Grid, Lanes, Machine, Mask, Reg, Shape, View};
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
    /// Whether a load may leave its rows in memory, for the one chain that reads them.
    pub may_lend: bool,
    /// Whether the fast engine knows that all lanes have the same window, or none.
    pub has_one_window: bool,
}

/// What one access keeps from each time that it runs to the next. An affine index nearly always has the same
/// steps as last time, and then only its origin needs looking at.
#[derive(Clone, Copy)]
pub struct Route {
    pub view: View,
    /// Whether the race checker must hear of it.
    pub is_watched: bool,
    /// The bytes from an item to the next.
    item: usize,
    steps: [u64; AXES],
    /// The same steps, in items from the origin, unless they are too large to be of use.
    indices: Option<Grid>,
    /// The least and the most of those, over all lanes.
    reach: (isize, isize),
    /// The origins at which a whole array holds every lane's item, for an index of 32 bits.
    origins: (u32, u32),
    /// Of the grid, if every block is a row that can be read where it lies.
    rows: Option<Rows>,
    /// The addresses, this time.
    pub grid: Grid,
    /// How far from these the addresses will be in a while, if they keep moving as they have.
    pub ahead: isize,
    /// Where a load has left its rows, this time.
    pub lent: Option<Rows>,
}

impl Route {
    pub fn new(view: View, item_size: usize, is_watched: bool, geometry: &Geometry) -> Self {
        let (item, grid) = (item_size * view.spread, Grid::new(0, [0; AXES], geometry));
        let mut route = Self {
            view,
            is_watched,
            item,
            steps: [0; AXES],
            indices: None,
            reach: (0, 0),
            origins: (1, 0),
            rows: None,
            grid,
            ahead: 0,
            lent: None,
        };
        if features::SIMD {
            route.learn([0; AXES], 8, geometry);
        }
        route
    }

    #[inline(always)]
    fn move_to(&mut self, base: isize) {
        (self.ahead, self.grid.base) = (base.wrapping_sub(self.grid.base).wrapping_mul(LOOKAHEAD), base);
    }

    /// `size` is that of the index, whose steps wrap at it.
    #[cold]
    fn learn(&mut self, steps: [u64; AXES], size: u8, geometry: &Geometry) {
        // Larger strides could overflow when they are multiplied out.
        const LARGEST: u64 = 1 << (usize::BITS / 2 - 1);
        let signed = |axis: usize| match size {
            _ if geometry.dims[axis] == 1 => 0,
            4 => (steps[axis] as i32).into(),
            _ => steps[axis] as i64,
        };
        let is_tame = (0..AXES).all(|axis| signed(axis).unsigned_abs() < LARGEST);
        let indices =
            is_tame.then(|| Grid::new(0, core::array::from_fn(|axis| signed(axis) as isize), geometry));
        (self.steps, self.indices, self.origins) = (steps, indices, (1, 0));
        if let Some(indices) = indices {
            let across_lanes = |axis: usize| {
                if geometry.dims[axis] == 1 { 0 } else { geometry.lane_steps[axis] * self.view.lane_stride }
            };
            let stride = |axis: usize| {
                indices.strides[axis]
                    .wrapping_mul(self.item as isize)
                    .wrapping_add_unsigned(across_lanes(axis))
            };
            self.reach = indices.extremes(&(0..geometry.lanes), geometry);
            self.grid = Grid::new(0, core::array::from_fn(stride), geometry);
            let last = (self.view.items as u64).min(u32::MAX.into()) as i64 - 1 - self.reach.1 as i64;
            if let (Ok(first), Ok(last)) = (u32::try_from(-self.reach.0), u32::try_from(last)) {
                self.origins = (first, last);
            }
            self.rows = Rows::of(&self.grid, geometry)
                .filter(|rows| matches!(rows.stride, 0 | 4) && geometry.lanes.is_multiple_of(BLOCK));
        }
    }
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

impl Footprint<'_> {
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

/// How many runs of an access its prefetches are ahead.
const LOOKAHEAD: isize = 3;

impl Target {
    /// [`Self::find_grid`] for the usual case: a whole array, the same steps as last time, and every lane inside.
    #[inline(always)]
    fn follow_grid(&self, m: &mut Machine<'_>) -> bool {
        let (Some([origin, ends @ ..]), route) =
            (m.registers.narrow_corners(self.index), &mut m.routes[self.id])
        else {
            return false;
        };
        let differs =
            (0..AXES).fold(0, |any, axis| any | (ends[axis].wrapping_sub(origin) ^ route.steps[axis] as u32));
        let is_usual =
            self.window.is_none() && differs == 0 && route.origins.0 <= origin && origin <= route.origins.1;
        if is_usual {
            route.move_to((route.view.start + origin as usize * route.item) as isize);
        }
        is_usual
    }

    /// Lends a load's rows of 32-bit scalars, in the usual case and with nothing to check.
    #[inline(always)]
    pub fn lend_again(&self, m: &mut Machine<'_>) -> bool {
        let is_lent = m.routes[self.id].rows.is_some() && !m.needs_check(self) && self.follow_grid(m);
        if is_lent {
            let route = &mut m.routes[self.id];
            route.lent = route.rows.map(|rows| Rows { address: route.grid.base as usize, ..rows });
            if let (true, Some(rows)) = (route.view.is_far, route.lent) {
                rows.prefetch::<u32>(m.memory.regions[route.view.region].bytes(), route, &m.active.blocks);
            }
        }
        is_lent
    }

    /// Sets [`Route::grid`], if the index is affine and every active lane is in bounds.
    #[inline(always)]
    pub fn find_grid(&self, m: &mut Machine<'_>) -> bool {
        features::SIMD && self.may_move_rows && (self.follow_grid(m) || self.find_any_grid(m))
    }

    #[inline(never)]
    fn find_any_grid(&self, m: &mut Machine<'_>) -> bool {
        let Some((offset, limit)) = self.common_bounds(m) else { return false };
        let (origin, steps) = m.registers.coefficients(self.index);
        let (route, size) = (&mut m.routes[self.id], m.registers.class(self.index).size);
        if (0..AXES).fold(0, |any, axis| any | (steps[axis] ^ route.steps[axis])) != 0 {
            route.learn(steps, size, &m.geometry);
        }
        // Where the exact indices lie within the index type, they are what the wrapping ops gave.
        let limit = if size == 4 { limit.min(u32::MAX.into()) } else { limit };
        // An inactive first lane may be just below the array.
        let origin = match size {
            4 if origin >= limit => i64::from(origin as i32),
            _ => origin as i64,
        };
        let fits = |(least, most): (isize, isize)| {
            origin.saturating_add(least as i64) >= 0 && (origin.saturating_add(most as i64) as u64) < limit
        };
        let Some(indices) = &route.indices else { return false };
        if !fits(route.reach) && !fits(indices.extremes(&m.active.span, &m.geometry)) {
            return false;
        }
        let base = ((route.view.start + offset as usize * route.view.spread) as isize)
            .wrapping_add((origin as isize).wrapping_mul(route.item as isize));
        route.move_to(base);
        true
    }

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
