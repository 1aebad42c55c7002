//! Follows an affine index: one bounds check gives the addresses of every lane.

use super::Target;
use crate::engine::{AXES, Geometry, Grid, Machine, View};
use crate::features;

/// How many runs of an access its prefetches are ahead.
pub const LOOKAHEAD: isize = 3;

/// What one access keeps from each time that it runs to the next. An affine index nearly always has the same
/// steps as last time, and then only its origin needs looking at.
#[derive(Clone, Copy)]
pub struct Route {
    pub view: View,
    /// Whether the race checker must hear of it.
    pub is_watched: bool,
    /// The bytes from an item to the next.
    pub item: usize,
    steps: [u64; AXES],
    /// The same steps, in items from the origin, unless they are too large to be of use.
    indices: Option<Grid>,
    /// The least and the most of those, over all lanes.
    reach: (isize, isize),
    /// The origins at which a whole array holds every lane's item, for an index of 32 bits.
    origins: (u32, u32),
    /// The addresses, this time.
    pub grid: Grid,
    /// How far from these the addresses will be in a while, if they keep moving as they have.
    pub ahead: isize,
    /// Whether a tape has set the grid, and knows that the checks would find nothing.
    pub is_settled: bool,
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
            grid,
            ahead: 0,
            is_settled: false,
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
        }
    }
}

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

    /// Sets [`Route::grid`], if the index is affine and every active lane is in bounds.
    #[inline(always)]
    pub fn find_grid(&self, m: &mut Machine<'_>) -> bool {
        features::SIMD
            && self.may_move_rows
            && (m.routes[self.id].is_settled || self.follow_grid(m) || self.find_any_grid(m))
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
}
