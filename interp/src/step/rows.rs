//! Moves rows between memory and a register, along a [`Grid`].

use core::ops::Range;

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::Route;
use super::strips::{STRIP, turn};
use crate::engine::{Active, Geometry, Grid, Lanes, Strided};
use crate::features;
use crate::scalar::BLOCK;
use crate::scalar::vectorized::select;
use crate::simd::{one_block_at_a_time, prefetch};

const CACHE_LINE: usize = 64;

#[inline(always)]
pub fn read<T: Pod>(bytes: &[u8], address: usize) -> T {
    bytemuck::pod_read_unaligned(&bytes[address..][..size_of::<T>()])
}

#[inline(always)]
pub fn write<T: Pod>(bytes: &mut [u8], address: usize, value: T) {
    bytes[address..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
}

/// Blocks that each lie within a row, a fixed step apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rows {
    /// Of the first. It may wrap, if that one is inactive.
    pub address: usize,
    pub step: isize,
    /// From a lane to the next.
    pub stride: isize,
}

impl Rows {
    #[inline(always)]
    pub fn of(grid: &Grid, geometry: &Geometry) -> Option<Self> {
        let step = match grid.linear {
            Some(stride) => stride * BLOCK as isize,
            None if geometry.is_one_block_wide => grid.strides[1],
            None => return None,
        };
        Some(Self { address: grid.base as usize, step, stride: grid.row_stride() })
    }

    /// Without the blocks before `first`.
    #[inline(always)]
    pub fn from(self, first: usize) -> Self {
        Self { address: self.address.wrapping_add_signed(self.step.wrapping_mul(first as isize)), ..self }
    }

    /// A `T` at the start of each of `blocks`, if they all lie in `bytes`.
    #[inline(always)]
    fn starts<'a, T: Pod>(self, bytes: &'a [u8], blocks: &Range<usize>) -> Option<Strided<'a, T>> {
        Strided::new(bytes, self.from(blocks.start).address, self.step, blocks.len())
    }

    /// The bytes of `lanes`, if they are one run inside `bytes`. It prefetches too.
    #[inline(always)]
    fn run<T>(self, bytes: &[u8], route: &Route, lanes: &Range<usize>) -> Option<Range<usize>> {
        let size = size_of::<T>();
        let start = self.address.wrapping_add(lanes.start * size);
        let run = start..start.checked_add(lanes.len() * size)?;
        let is_run =
            (self.stride, self.step) == (size as isize, (BLOCK * size) as isize) && run.end <= bytes.len();
        for address in run.clone().step_by(CACHE_LINE).take_while(|_| is_run && route.view.is_far) {
            prefetch(bytes, address.wrapping_add_signed(route.ahead));
        }
        is_run.then_some(run)
    }

    /// The cubes of a launch take turns at many streams of addresses, more than the processor follows by itself.
    #[inline(always)]
    pub fn prefetch<T>(self, bytes: &[u8], route: &Route, blocks: &Range<usize>) {
        if route.view.is_far {
            for block in blocks.clone() {
                let address = self.from(block).address.wrapping_add_signed(route.ahead);
                (0..BLOCK * size_of::<T>())
                    .step_by(CACHE_LINE)
                    .for_each(|line| prefetch(bytes, address.wrapping_add(line)));
            }
        }
    }
}

/// Evaluates `$body` if each row of the cube is a short run of memory, with `$Row` as its bytes. With a literal size, a
/// row is an instruction or two, and not a call.
macro_rules! with_short_rows {
    ($T:ty, $grid:expr, $geometry:expr, $Row:ident => $body:expr) => {
        match $geometry.dims[0] * size_of::<$T>() {
            _ if !features::SIMD || ($grid.linear, $grid.strides[0]) != (None, size_of::<$T>() as isize) => {
                None
            }
            8 => {
                type $Row = [u8; 8];
                Some($body)
            }
            16 => {
                type $Row = [u8; 16];
                Some($body)
            }
            32 => {
                type $Row = [u8; 32];
                Some($body)
            }
            _ => None,
        }
    };
}

/// Loads at least the active lanes.
#[inline(always)]
pub fn load<S: Simd, T: Pod>(
    simd: S,
    lanes: &mut [T],
    bytes: &[u8],
    route: &Route,
    active: &Active,
    geometry: &Geometry,
) {
    if load_blocks(simd, lanes, bytes, route, active, geometry).is_some() {
        return;
    }
    let (grid, span, raw) = (&route.grid, &active.span, bytemuck::cast_slice_mut(lanes));
    if with_short_rows!(T, route.grid, geometry, Row => load_short_rows::<Row>(raw, bytes, route, geometry))
        .flatten()
        .is_none()
    {
        load_rows(lanes, bytes, grid, span, geometry);
    }
}

/// Loads every lane. `None` if some row is not inside `bytes`.
#[inline(never)]
fn load_short_rows<Row: Pod>(
    lanes: &mut [u8],
    bytes: &[u8],
    route: &Route,
    geometry: &Geometry,
) -> Option<()> {
    let (grid, height) = (&route.grid, geometry.dims[1]);
    for (layer, first) in
        bytemuck::cast_slice_mut::<u8, Row>(lanes).chunks_exact_mut(height).zip(grid.layers(geometry))
    {
        let source = Strided::new(bytes, first, grid.strides[1], height)?;
        for (at, row) in layer.iter_mut().enumerate() {
            *row = source.get(at);
            if route.view.is_far {
                prefetch(
                    bytes,
                    first.wrapping_add_signed((at as isize * grid.strides[1]).wrapping_add(route.ahead)),
                );
            }
        }
    }
    Some(())
}

#[inline(never)]
fn store_short_rows<Row: Pod>(bytes: &mut [u8], lanes: &[u8], route: &Route, geometry: &Geometry) {
    let (grid, height) = (&route.grid, geometry.dims[1]);
    for (layer, mut address) in
        bytemuck::cast_slice::<u8, Row>(lanes).chunks_exact(height).zip(grid.layers(geometry))
    {
        for &row in layer {
            write(bytes, address, row);
            if route.view.is_far {
                prefetch(bytes, address.wrapping_add_signed(route.ahead));
            }
            address = address.wrapping_add_signed(grid.strides[1]);
        }
    }
}

#[inline(always)]
fn load_blocks<S: Simd, T: Pod>(
    simd: S,
    lanes: &mut [T],
    bytes: &[u8],
    route: &Route,
    active: &Active,
    geometry: &Geometry,
) -> Option<()> {
    let rows = Rows::of(&route.grid, geometry)?;
    let blocks = &mut lanes.as_chunks_mut::<BLOCK>().0[active.blocks.clone()];
    if let Some(run) = rows.run::<T>(bytes, route, &active.block_lanes()) {
        bytemuck::cast_slice_mut(blocks).copy_from_slice(&bytes[run]);
        return Some(());
    }
    if const { size_of::<T>() == 4 }
        && rows.step == 4
        && rows.stride != 0
        && blocks.len().is_multiple_of(BLOCK)
    {
        return load_columns(simd, bytemuck::cast_slice_mut(blocks), bytes, rows.from(active.blocks.start));
    }
    let blocks = blocks.iter_mut().enumerate();
    if rows.stride == size_of::<T>() as isize {
        let source = rows.starts(bytes, &active.blocks)?;
        rows.prefetch::<T>(bytes, route, &active.blocks);
        for (at, block) in blocks {
            *block = source.get(at);
            one_block_at_a_time();
        }
    } else if rows.stride == 0 {
        let source = rows.starts(bytes, &active.blocks)?;
        for (at, block) in blocks {
            *block = [source.get(at); BLOCK];
            one_block_at_a_time();
        }
    } else {
        for (at, block) in blocks {
            let source =
                Strided::new(bytes, rows.from(active.blocks.start + at).address, rows.stride, BLOCK)?;
            for (at, lane) in block.iter_mut().enumerate() {
                *lane = source.get(at);
                one_block_at_a_time();
            }
        }
    }
    Some(())
}

/// Where each block is a column of the memory, as in a transposition.
#[inline(always)]
fn load_columns<S: Simd>(
    simd: S,
    squares: &mut [[[u32; BLOCK]; BLOCK]],
    bytes: &[u8],
    rows: Rows,
) -> Option<()> {
    for (at, square) in squares.iter_mut().enumerate() {
        let source = Strided::<[[u32; STRIP]; BLOCK / STRIP]>::new(
            bytes,
            rows.from(at * BLOCK).address,
            rows.stride,
            BLOCK,
        )?;
        for (strip, blocks) in square.as_chunks_mut::<STRIP>().0.iter_mut().enumerate() {
            for first in (0..BLOCK).step_by(S::u32s::LEN) {
                let columns = turn::<S, S::u32s>(
                    simd,
                    #[inline(always)]
                    |row| source.get(first + row)[strip],
                );
                for (block, column) in blocks.iter_mut().zip(columns) {
                    column.store_slice(&mut block[first..][..S::u32s::LEN]);
                }
            }
        }
    }
    Some(())
}

#[inline(always)]
fn load_rows<T: Pod>(lanes: &mut [T], bytes: &[u8], grid: &Grid, span: &Range<usize>, geometry: &Geometry) {
    let stride = grid.row_stride();
    grid.for_each_row(
        span,
        geometry,
        #[inline(always)]
        |row, address| match &mut lanes[row] {
            row if stride == 0 => row.fill(read(bytes, address)),
            row if stride == size_of::<T>() as isize => {
                let row = bytemuck::cast_slice_mut::<T, u8>(row);
                row.copy_from_slice(&bytes[address..][..row.len()]);
            }
            row => {
                let source = Strided::new(bytes, address, stride, row.len()).expect("the row is in bounds");
                row.iter_mut().enumerate().for_each(|(at, lane)| *lane = source.get(at));
            }
        },
    );
}

/// Stores the active lanes. `wrap` masks a lane's position in `lanes`: 0 for a uniform register.
#[inline(always)]
pub fn store<S: Simd, T: Pod>(
    simd: S,
    bytes: &mut [u8],
    lanes: &[T],
    wrap: usize,
    route: &Route,
    active: &Active,
    geometry: &Geometry,
) {
    let is_solid = wrap != 0 && active.lanes().mask.is_none();
    let rows = Rows::of(&route.grid, geometry);
    if let Some(run) = rows.filter(|_| is_solid).and_then(|rows| rows.run::<T>(bytes, route, &active.span)) {
        return bytes[run].copy_from_slice(bytemuck::cast_slice(&lanes[active.span.clone()]));
    }
    let is_dense = |rows: &Rows| {
        rows.stride == size_of::<T>() as isize && rows.starts::<[T; BLOCK]>(bytes, &active.blocks).is_some()
    };
    let Some(rows) = rows.filter(is_dense) else {
        let (raw, is_whole) = (bytemuck::cast_slice(lanes), is_solid && active.span.len() == geometry.lanes);
        if !is_whole || with_short_rows!(T, route.grid, geometry, Row => store_short_rows::<Row>(bytes, raw, route, geometry)).is_none() {
            store_ragged(bytes, lanes, wrap, &route.grid, &active.lanes(), geometry);
        }
        return;
    };
    rows.prefetch::<T>(bytes, route, &active.blocks);
    let source = lanes.as_chunks::<BLOCK>().0;
    for block in active.blocks.clone() {
        let (address, new) = (rows.from(block).address, source[block & wrap]);
        match active.mask.blocks()[block] {
            u16::MAX => write(bytes, address, new),
            bits => write(bytes, address, select(simd, bits, new, read(bytes, address))),
        }
        one_block_at_a_time();
    }
}

#[inline(never)]
fn store_ragged<T: Pod>(
    bytes: &mut [u8],
    lanes: &[T],
    wrap: usize,
    grid: &Grid,
    active: &Lanes<'_>,
    geometry: &Geometry,
) {
    let stride = grid.row_stride();
    grid.for_each_run(active, geometry, |run, mut address| {
        if stride == size_of::<T>() as isize && wrap != 0 {
            return bytes[address..][..run.len() * size_of::<T>()]
                .copy_from_slice(bytemuck::cast_slice(&lanes[run]));
        }
        for lane in run {
            write(bytes, address, lanes[lane & wrap]);
            address = address.wrapping_add_signed(stride);
        }
    });
}
