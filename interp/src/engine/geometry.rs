//! How lanes map to units, and how an affine index maps lanes to addresses.

use alloc::vec::Vec;
use core::ops::Range;

use refcube_ir::Actor;

use super::{Lanes, Mask};
use crate::CubeOrder;
use crate::scalar::BLOCK;

/// X, Y, Z, and the cube within a batch.
pub const AXES: usize = 4;

#[derive(Clone)]
pub struct Geometry {
    pub dims: [usize; AXES],
    /// How far apart two lanes are that differ by one along each axis.
    pub lane_steps: [usize; AXES],
    /// In a cube.
    pub units: usize,
    /// In a batch.
    pub lanes: usize,
    /// By axis: each lane's position, in blocks. Empty for an axis of one.
    pub positions: [Vec<[u32; BLOCK]>; AXES],
    /// Whether each block is one row of a cube of two axes.
    pub is_one_block_wide: bool,
    pub plane_dim: usize,
    pub cubes: [u32; 3],
    order: CubeOrder,
}

impl Geometry {
    /// The lanes along each axis.
    pub fn dims(cubes: [u32; 3], cube_dim: [u32; 3], batch_lanes: usize) -> [usize; AXES] {
        let [x, y, z] = cube_dim.map(|units| units as usize);
        // Rows of a block or more move fastest when there is one cube of them.
        let batch_lanes = if y * z > 1 && x >= BLOCK { 0 } else { batch_lanes };
        [x, y, z, (batch_lanes / (x * y * z)).clamp(1, cubes[0] as usize)]
    }

    pub fn new(
        cubes: [u32; 3],
        cube_dim: [u32; 3],
        plane_dim: u32,
        batch_lanes: usize,
        order: CubeOrder,
    ) -> Self {
        let dims @ [x, y, z, batch] = Self::dims(cubes, cube_dim, batch_lanes);
        let units = x * y * z;
        let (lane_steps, lanes) = ([1, x, x * y, units], units * batch);
        let positions = core::array::from_fn(|axis| {
            let mut along =
                (0..dims[axis] as u32).flat_map(|at| core::iter::repeat_n(at, lane_steps[axis])).cycle();
            let blocks = if dims[axis] > 1 { lanes.div_ceil(BLOCK) } else { 0 };
            (0..blocks).map(|_| core::array::from_fn(|_| along.next().unwrap_or(0))).collect()
        });
        let is_one_block_wide = x == BLOCK && z * batch == 1;
        Self {
            dims,
            lane_steps,
            units,
            lanes,
            positions,
            is_one_block_wide,
            plane_dim: plane_dim as usize,
            cubes,
            order,
        }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn position(&self, axis: usize, lane: usize) -> u32 {
        self.positions[axis].get(lane / BLOCK).map_or(0, |block| block[lane % BLOCK])
    }

    pub fn cube_count(&self) -> u64 {
        self.cubes.iter().map(|&count| u64::from(count)).product()
    }

    /// The position of the cube that runs after `turn` others.
    pub fn cube_at(&self, turn: u64) -> [u32; 3] {
        let linear = match self.order {
            CubeOrder::Forward => turn,
            CubeOrder::Reverse => self.cube_count() - 1 - turn,
            CubeOrder::OddFirst => {
                turn.checked_sub(self.cube_count() / 2).map_or(2 * turn + 1, |even| 2 * even)
            }
        };
        let [x, y, _] = self.cubes.map(u64::from);
        if linear < x {
            return [linear as u32, 0, 0];
        }
        [linear % x, linear / x % y, linear / x / y].map(|position| position as u32)
    }

    /// Who `lane` is in the batch that starts at `turn`.
    pub fn actor(&self, turn: u64, lane: usize) -> Actor {
        Actor { unit: (lane % self.units) as u32, cube: self.cube_at(turn + (lane / self.units) as u64) }
    }

    pub fn plane_count(&self) -> usize {
        self.units.div_ceil(self.plane_dim)
    }

    /// Each plane with a lane in `mask`: its lanes, and a bit for those of them that are there.
    pub fn planes(&self, mask: Mask) -> impl Iterator<Item = (Range<usize>, u64)> + use<> {
        let (units, size, span) = (self.units, self.plane_dim, mask.span());
        let planes =
            (span.start / size..span.end.div_ceil(size)).map(move |at| at * size..units.min((at + 1) * size));
        planes.map(move |lanes| (lanes.clone(), mask.window(lanes))).filter(|(_, present)| *present != 0)
    }

    /// Every lane that shares a plane with one of `mask`.
    pub fn plane_mates(&self, mask: Mask) -> Mask {
        self.planes(mask).fold(Mask::NONE, |all, (lanes, _)| all | Mask::range(lanes))
    }
}

/// Addresses that are affine in a lane's position, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Of lane 0. It may lie outside the memory if that lane is inactive.
    pub base: isize,
    /// 0 along an axis of one.
    pub strides: [isize; AXES],
    /// The stride from each lane to the next, if that is the same throughout.
    pub linear: Option<isize>,
}

impl Grid {
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn new(base: isize, strides: [isize; AXES], geometry: &Geometry) -> Self {
        let first = strides[geometry.dims.iter().position(|&dim| dim > 1).unwrap_or(0)];
        let mut is_linear = true;
        for (axis, &stride) in strides.iter().enumerate() {
            is_linear &= (geometry.dims[axis] == 1)
                | (stride == first.wrapping_mul(geometry.lane_steps[axis] as isize));
        }
        Self { base, strides, linear: is_linear.then_some(first) }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn address(&self, lane: usize, geometry: &Geometry) -> usize {
        let along = |axis: usize| self.strides[axis] * geometry.position(axis, lane) as isize;
        (self.base + self.linear.map_or_else(|| (0..AXES).map(along).sum(), |stride| stride * lane as isize))
            as usize
    }

    /// The lowest and highest address of the rows that overlap `span`; with three axes or more, of all rows.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn extremes(&self, span: &Range<usize>, geometry: &Geometry) -> (isize, isize) {
        if let Some(stride) = self.linear {
            let (first, last) =
                (self.base + stride * span.start as isize, self.base + stride * (span.end as isize - 1));
            return (first.min(last), first.max(last));
        }
        let (mut lowest, mut highest) = (self.base, self.base);
        for axis in 0..AXES {
            let ends = match axis {
                1 if geometry.lane_steps[2] == geometry.lanes => {
                    [span.start, span.end - 1].map(|lane| geometry.position(1, lane) as isize)
                }
                _ => [0, geometry.dims[axis] as isize - 1],
            };
            let (first, last) = (self.strides[axis] * ends[0], self.strides[axis] * ends[1]);
            (lowest, highest) = (lowest + first.min(last), highest + first.max(last));
        }
        (lowest, highest)
    }

    /// The stride between the lanes of a row.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn row_stride(&self) -> isize {
        self.linear.unwrap_or(self.strides[0])
    }

    /// Visits each row that overlaps `span`, with its first lane's address. A linear grid's row is the span.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn for_each_row(
        &self,
        span: &Range<usize>,
        geometry: &Geometry,
        mut visit: impl FnMut(Range<usize>, usize),
    ) {
        if let Some(stride) = self.linear {
            return visit(span.clone(), (self.base + stride * span.start as isize) as usize);
        }
        let [width, height, ..] = geometry.dims;
        let mut lane = 0;
        for mut address in self.layers(geometry) {
            for _ in 0..height {
                if lane < span.end && lane + width > span.start {
                    visit(lane..lane + width, address);
                }
                (lane, address) = (lane + width, address.wrapping_add_signed(self.strides[1]));
            }
        }
    }

    /// The address of the first lane at each Z of each cube.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn layers(&self, geometry: &Geometry) -> impl Iterator<Item = usize> + use<> {
        let (Self { base, strides: [.., along_z, along_cubes], .. }, [.., depth, batch]) =
            (*self, geometry.dims);
        (0..batch as isize).flat_map(move |cube| {
            (0..depth as isize).map(move |z| (base + cube * along_cubes + z * along_z) as usize)
        })
    }

    /// As [`Self::for_each_row`], but only runs of active lanes.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn for_each_run(
        &self,
        lanes: &Lanes<'_>,
        geometry: &Geometry,
        mut visit: impl FnMut(Range<usize>, usize),
    ) {
        let (span, stride) = (&lanes.span, self.row_stride());
        self.for_each_row(
            span,
            geometry,
            #[inline(always)]
            |row, address| {
                let at = |lane: usize| address.wrapping_add_signed(stride * (lane - row.start) as isize);
                match lanes.mask {
                    Some(mask) => mask.for_each_run(row.clone(), |run| visit(run.clone(), at(run.start))),
                    None => {
                        visit(row.start.max(span.start)..row.end.min(span.end), at(row.start.max(span.start)))
                    }
                }
            },
        );
    }

    /// Visits the bytes that the active lanes touch with items of `size`, in long ranges and in no set order.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn for_each_range(
        &self,
        size: usize,
        lanes: &Lanes<'_>,
        geometry: &Geometry,
        mut visit: impl FnMut(Range<usize>),
    ) {
        let is_whole = lanes.mask.is_none() && lanes.span.len() == geometry.lanes;
        let [width, height, depth, batch] = geometry.dims;
        if is_whole && self.linear.is_none() && self.strides[1] == size as isize && depth * batch == 1 {
            // A column of the cube is a row of the memory.
            let starts = (0..width as isize).map(|x| (self.base + x * self.strides[0]) as usize);
            return starts.for_each(|start| visit(start..start + height * size));
        }
        match self.row_stride() {
            stride if stride == size as isize => self.for_each_run(
                lanes,
                geometry,
                #[inline(always)]
                |run, at| visit(at..at + run.len() * size),
            ),
            stride => self.for_each_run(lanes, geometry, |run, at| {
                let starts = (0..run.len() as isize).map(|lane| at.wrapping_add_signed(lane * stride));
                // Twice is enough to show that lanes share an item.
                starts
                    .take(if stride == 0 { 2 } else { usize::MAX })
                    .for_each(|start| visit(start..start + size));
            }),
        }
    }

    /// Whether no two lanes' items of `size` overlap. It may say no where they do not.
    pub fn is_injective(&self, size: usize, geometry: &Geometry) -> bool {
        if let Some(stride) = self.linear {
            return stride.unsigned_abs() >= size || geometry.lanes == 1;
        }
        let mut axes: [_; AXES] =
            core::array::from_fn(|axis| (self.strides[axis].unsigned_abs(), geometry.dims[axis]));
        axes.sort_unstable();
        let widen = |covered, &(stride, dim): &(usize, usize)| {
            (dim == 1 || stride >= covered).then(|| covered + stride * (dim - 1))
        };
        axes.iter().try_fold(size, widen).is_some()
    }
}
