//! Moves rows of whole vectors, whose elements lie side by side in memory and in a register each.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x16, u32x16};

use super::Target;
use super::rows::{Rows, read, write};
use crate::engine::{Machine, Reg, Shape};
use crate::scalar::BLOCK;
use crate::simd::prefetch;

/// Loads `registers` along the route's grid, or stores them. False if that needs the general way.
#[inline(always)]
pub fn transfer<S: Simd, T, const IS_STORE: bool>(
    simd: S,
    m: &mut Machine<'_>,
    target: &Target,
    registers: &[Reg],
) -> bool {
    let route = &m.routes[target.id];
    let (lanes, size) = (m.active.lanes(), size_of::<T>() * registers.len());
    let is_whole = (lanes.span.start | lanes.span.end).is_multiple_of(BLOCK) && lanes.mask.is_none();
    let rows = Rows::of(&route.grid, &m.geometry)
        .filter(|rows| is_whole && rows.stride == size as isize && route.view.spread == 1);
    let (Some(rows), true) =
        (rows, registers.iter().all(|&reg| m.registers.class(reg).shape == Shape::Varying))
    else {
        return false;
    };
    match size_of::<T>() {
        1 => by_width::<S, u8x16<S>, IS_STORE>(simd, m, target, rows, registers),
        2 => by_width::<S, u16x16<S>, IS_STORE>(simd, m, target, rows, registers),
        4 => by_width::<S, u32x16<S>, IS_STORE>(simd, m, target, rows, registers),
        _ => false,
    }
}

#[inline(always)]
fn by_width<S: Simd, V: SimdBase<S, Element: Pod>, const IS_STORE: bool>(
    simd: S,
    m: &mut Machine<'_>,
    target: &Target,
    rows: Rows,
    registers: &[Reg],
) -> bool {
    match *registers {
        [a, b] => by_block::<S, V, 2, IS_STORE>(simd, m, target, rows, [a, b]),
        [a, b, c, d] => by_block::<S, V, 4, IS_STORE>(simd, m, target, rows, [a, b, c, d]),
        [a, b, c, d, e, f, g, h] => {
            by_block::<S, V, 8, IS_STORE>(simd, m, target, rows, [a, b, c, d, e, f, g, h])
        }
        _ => return false,
    }
    true
}

#[inline(always)]
fn by_block<S: Simd, V: SimdBase<S, Element: Pod>, const WIDTH: usize, const IS_STORE: bool>(
    simd: S,
    m: &mut Machine<'_>,
    target: &Target,
    rows: Rows,
    registers: [Reg; WIDTH],
) {
    let route = &m.routes[target.id];
    let region = &mut m.memory.regions[route.view.region];
    for block in m.active.blocks.clone() {
        let (address, mut parts) =
            (rows.from(block).address, [V::splat(simd, bytemuck::Zeroable::zeroed()); WIDTH]);
        let mut items = match IS_STORE {
            true => bytemuck::Zeroable::zeroed(),
            false => read::<[[V::Element; BLOCK]; WIDTH]>(region.bytes(), address),
        };
        for at in 0..WIDTH {
            let [own] = m.registers.blocks_mut::<[V::Element; BLOCK], 1>(registers[at], block);
            parts[at] = V::from_slice(simd, if IS_STORE { own } else { &items[at] });
        }
        // Each round moves one bit of an element's position between its lane and its register.
        for _ in 0..WIDTH.ilog2() {
            let before = parts;
            for at in 0..WIDTH / 2 {
                match IS_STORE {
                    true => {
                        (parts[2 * at], parts[2 * at + 1]) = before[at].interleave(before[at + WIDTH / 2])
                    }
                    false => {
                        (parts[at], parts[at + WIDTH / 2]) = before[2 * at].deinterleave(before[2 * at + 1])
                    }
                }
            }
        }
        for at in 0..WIDTH {
            let [own] = m.registers.blocks_mut::<[V::Element; BLOCK], 1>(registers[at], block);
            parts[at].store_slice(if IS_STORE { &mut items[at] } else { own });
        }
        if IS_STORE {
            write(region.bytes_mut(), address, items);
        }
        if route.view.is_far {
            (0..size_of_val(&items))
                .step_by(64)
                .for_each(|line| prefetch(region.bytes(), (address + line).wrapping_add_signed(route.ahead)));
        }
    }
}
