//! Moves whole vectors, whose elements lie side by side in memory and in a register each.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x16, u32x16};

use super::Target;
use super::items::{Pattern, row};
use super::rows::{read, write};
use crate::engine::{Machine, Reg};
use crate::scalar::BLOCK;
use crate::simd::prefetch;

/// Where each lane's vector is.
pub enum Way {
    /// Along the route's grid.
    Load,
    Store,
    /// At its 32-bit index among the items in these bytes.
    Gather(Range<usize>),
}

/// Loads or stores `registers`. False if that needs the general way.
#[inline(never)]
pub fn transfer<S: Simd, T>(
    simd: S,
    m: &mut Machine<'_>,
    target: &Target,
    way: Way,
    registers: &[Reg],
) -> bool {
    let is_plain =
        m.routes[target.id].view.spread == 1 && registers.iter().all(|&reg| m.registers.is_varying(reg));
    m.active.has_whole_blocks()
        && is_plain
        && simd.vectorize(
            #[inline(always)]
            || match const { size_of::<T>() } {
                1 => by_width::<S, u8x16<S>>(simd, m, target, way, registers),
                2 => by_width::<S, u16x16<S>>(simd, m, target, way, registers),
                4 => by_width::<S, u32x16<S>>(simd, m, target, way, registers),
                _ => false,
            },
        )
}

#[inline(always)]
fn by_width<S: Simd, V: SimdBase<S, Element: Pod>>(
    simd: S,
    m: &mut Machine<'_>,
    target: &Target,
    way: Way,
    registers: &[Reg],
) -> bool {
    match *registers {
        [a, b] => Parts::<S, V, 2>::new(simd, [a, b], m).transfer(m, target, way),
        [a, b, c, d] => Parts::<S, V, 4>::new(simd, [a, b, c, d], m).transfer(m, target, way),
        [a, b, c, d, e, f, g, h] => {
            Parts::<S, V, 8>::new(simd, [a, b, c, d, e, f, g, h], m).transfer(m, target, way)
        }
        _ => false,
    }
}

/// Deals the lanes of `parts`, in order, out among them.
#[inline(always)]
pub fn deal<S: Simd, V: SimdBase<S>, const WIDTH: usize>(mut parts: [V; WIDTH]) -> [V; WIDTH] {
    // Each round moves one bit of an element's position from its lane to its part.
    for _ in 0..WIDTH.ilog2() {
        let before = parts;
        for at in 0..WIDTH / 2 {
            (parts[at], parts[at + WIDTH / 2]) = before[2 * at].deinterleave(before[2 * at + 1]);
        }
    }
    parts
}

/// Undoes [`deal`].
#[inline(always)]
fn collect<S: Simd, V: SimdBase<S>, const WIDTH: usize>(mut parts: [V; WIDTH]) -> [V; WIDTH] {
    for _ in 0..WIDTH.ilog2() {
        let before = parts;
        for at in 0..WIDTH / 2 {
            (parts[2 * at], parts[2 * at + 1]) = before[at].interleave(before[at + WIDTH / 2]);
        }
    }
    parts
}

/// The registers of a vector's elements.
#[derive(Clone, Copy)]
struct Parts<S, V, const WIDTH: usize> {
    simd: S,
    /// In the register file.
    addresses: [usize; WIDTH],
    zeros: [V; WIDTH],
}

/// The vectors of a block of lanes, as in memory.
type Items<T, const WIDTH: usize> = [[T; BLOCK]; WIDTH];

impl<S: Simd, V: SimdBase<S, Element: Pod>, const WIDTH: usize> Parts<S, V, WIDTH> {
    const BLOCK_SIZE: usize = BLOCK * size_of::<V::Element>();

    #[inline(always)]
    fn new(simd: S, registers: [Reg; WIDTH], m: &Machine<'_>) -> Self {
        let addresses = registers.map(|reg| m.registers.place(reg).0);
        Self { simd, addresses, zeros: [V::splat(simd, Zeroable::zeroed()); WIDTH] }
    }

    #[inline(always)]
    fn transfer(self, m: &mut Machine<'_>, target: &Target, way: Way) -> bool {
        if let Way::Gather(bytes) = way {
            return self.gather(m, target, bytes).is_some();
        }
        let route = &m.routes[target.id];
        let (grid, geometry) = (route.grid, &m.geometry);
        let has_rows = grid.linear.is_some() || geometry.dims[0].is_multiple_of(BLOCK);
        if !has_rows || grid.row_stride() != (WIDTH * size_of::<V::Element>()) as isize {
            return false;
        }
        let (region, file) = (&mut m.memory.regions[route.view.region], m.registers.file_mut());
        let ahead = route.view.is_far.then_some(route.ahead);
        let ask = |bytes: &[u8], address: usize| {
            for line in (0..WIDTH * Self::BLOCK_SIZE).step_by(64).filter(|_| ahead.is_some()) {
                prefetch(bytes, (address + line).wrapping_add_signed(ahead.unwrap_or(0)));
            }
        };
        if matches!(way, Way::Store) {
            let bytes = region.bytes_mut();
            for block in m.active.blocks.clone() {
                let address = grid.address(BLOCK * block, geometry);
                ask(bytes, address);
                write(bytes, address, self.join(file, block));
            }
        } else {
            let bytes = region.bytes();
            for block in m.active.blocks.clone() {
                let address = grid.address(BLOCK * block, geometry);
                ask(bytes, address);
                self.set(file, block, self.split(read(bytes, address)));
            }
        }
        true
    }

    /// `None` if an index is out of bounds.
    #[inline(always)]
    fn gather(self, m: &mut Machine<'_>, target: &Target, bytes: Range<usize>) -> Option<()> {
        let items: &[[V::Element; WIDTH]] =
            bytemuck::cast_slice(&m.memory.regions[m.routes[target.id].view.region].bytes()[bytes]);
        let (indices, file) = (m.registers.place(target.index).0, m.registers.file_mut());
        for block in m.active.blocks.clone() {
            let indices: &[u32; BLOCK] =
                bytemuck::from_bytes(&file[indices + block * 4 * BLOCK..][..4 * BLOCK]);
            let (first, mut parts) = (items.get(indices[0] as usize..)?, self.zeros);
            match Pattern::of(self.simd, indices) {
                Pattern::Row => {
                    parts = self.split(bytemuck::pod_read_unaligned(bytemuck::cast_slice(row(first)?)))
                }
                Pattern::Same => {
                    for (part, &element) in parts.iter_mut().zip(first.first()?) {
                        *part = V::splat(self.simd, element);
                    }
                }
                Pattern::Scattered => {
                    let mut found = [[Zeroable::zeroed(); WIDTH]; BLOCK];
                    for (item, &index) in found.iter_mut().zip(indices) {
                        *item = *items.get(index as usize)?;
                    }
                    parts = self.split(read(bytemuck::bytes_of(&found), 0));
                }
            }
            self.set(file, block, parts);
        }
        Some(())
    }

    #[inline(always)]
    fn split(self, items: Items<V::Element, WIDTH>) -> [V; WIDTH] {
        let mut parts = self.zeros;
        for at in 0..WIDTH {
            parts[at] = V::from_slice(self.simd, &items[at]);
        }
        deal(parts)
    }

    #[inline(always)]
    fn set(self, file: &mut [u8], block: usize, parts: [V; WIDTH]) {
        for (address, part) in self.addresses.into_iter().zip(parts) {
            let mut lanes = [Zeroable::zeroed(); BLOCK];
            part.store_slice(&mut lanes);
            write(file, address + block * Self::BLOCK_SIZE, lanes);
        }
    }

    #[inline(always)]
    fn join(self, file: &[u8], block: usize) -> Items<V::Element, WIDTH> {
        let (mut parts, mut items): (_, Items<V::Element, WIDTH>) = (self.zeros, Zeroable::zeroed());
        for (part, address) in parts.iter_mut().zip(self.addresses) {
            let lanes: [V::Element; BLOCK] = read(file, address + block * Self::BLOCK_SIZE);
            *part = V::from_slice(self.simd, &lanes);
        }
        for (part, lanes) in collect(parts).into_iter().zip(&mut items) {
            part.store_slice(lanes);
        }
        items
    }
}
