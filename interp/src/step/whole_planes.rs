//! Sums and shuffles of whole registers, for when every active plane is whole and nothing is undefined.

use alloc::boxed::Box;

use bytemuck::Pod;
use refcube_ir::{ElemType, Op};

use super::{Step, compute, step, wide};
use crate::SimdLevel;
use crate::engine::{Class, Machine, Reg, Shape};
use crate::scalar::{BLOCK, Func, is_native, with_bits};

/// Does what `by_lane` does, and leaves to it whatever has no shortcut.
pub fn whole_planes(
    op: Op,
    elem: ElemType,
    args: &[Reg],
    out: Reg,
    scratch: Reg,
    by_lane: Box<dyn Step>,
    level: SimdLevel,
) -> Box<dyn Step> {
    let fold = match op {
        Op::PlaneSum => Op::Add,
        Op::PlaneProd => Op::Mul,
        Op::PlaneMin => Op::Min,
        Op::PlaneMax => Op::Max,
        Op::PlaneBroadcast | Op::PlaneShuffle | Op::PlaneShuffleXor => {
            let (value, selector) = (args[0], args[1]);
            return with_bits!(elem.size(), T => wide!(level, |simd, m| {
                let selected = m.registers.get(selector, 0) as usize;
                let is_regular = [value, selector].map(|reg| m.registers.class(reg).shape) == [Shape::Varying, Shape::Uniform];
                match op {
                    _ if !is_regular || !are_whole(m) || selected >= m.geometry.plane_dim => by_lane.run(m),
                    Op::PlaneShuffleXor => exchange::<T>(m, value, selected, out),
                    _ => broadcast::<T>(m, value, selected, out),
                }
            }));
        }
        _ => return by_lane,
    };
    if !is_native(fold, elem) {
        return by_lane;
    }
    let class = Class { shape: Shape::Varying, ..Class::of(elem) };
    let copy = compute(Func::new(Op::Copy, elem, elem), &args[..1], out, class, Some(level));
    let combine = compute(Func::new(fold, elem, elem), &[out, scratch], out, class, Some(level));
    // These ops commute, so both lanes of each of the butterfly's pairs get what its lower one does.
    let butterfly = with_bits!(elem.size(), T => wide!(level, |simd, m| {
        copy.run(m);
        for stage in 0..m.geometry.plane_dim.ilog2() {
            exchange::<T>(m, out, 1 << stage, scratch);
            combine.run(m);
        }
    }));
    step(move |m| if are_whole(m) { butterfly.run(m) } else { by_lane.run(m) })
}

/// A plane must be whole blocks too.
#[inline(always)]
fn are_whole(m: &Machine<'_>) -> bool {
    let (lanes, size) = (m.active.lanes(), m.geometry.plane_dim);
    let is_aligned =
        size.is_power_of_two() && size >= BLOCK && (lanes.span.start | lanes.span.end) & (size - 1) == 0;
    is_aligned && lanes.mask.is_none() && !m.taint.is_on
}

#[inline(always)]
fn blocks<'a, T: Pod>(
    m: &'a mut Machine<'_>,
    from: Reg,
    to: Reg,
) -> (&'a [[T; BLOCK]], &'a mut [[T; BLOCK]]) {
    let (from, to) = m.registers.read_and_write(from, to).expect("a plane op writes where it does not read");
    (&from.as_chunks().0[m.active.blocks.clone()], &mut to.as_chunks_mut().0[m.active.blocks.clone()])
}

#[inline(always)]
fn broadcast<T: Pod>(m: &mut Machine<'_>, from: Reg, source: usize, to: Reg) {
    let others = m.geometry.plane_dim / BLOCK - 1;
    let (from, to) = blocks::<T>(m, from, to);
    for (at, block) in to.iter_mut().enumerate() {
        *block = [from.as_flattened()[(at & !others) * BLOCK + source]; BLOCK];
    }
}

/// Each lane gets the one whose position differs in the bits of `mask`.
#[inline(always)]
fn exchange<T: Pod>(m: &mut Machine<'_>, from: Reg, mask: usize, to: Reg) {
    #[inline(always)]
    fn within<T: Pod>(from: &[[T; BLOCK]], across: usize, mask: usize, to: &mut [[T; BLOCK]]) {
        for (at, block) in to.iter_mut().enumerate() {
            let (source, mut lanes) = (from[at ^ across], [T::zeroed(); BLOCK]);
            for lane in 0..BLOCK {
                lanes[lane] = source[lane ^ mask];
            }
            *block = lanes;
            crate::simd::one_block_at_a_time();
        }
    }
    let ((from, to), across) = (blocks::<T>(m, from, to), mask / BLOCK);
    // A literal mask compiles to one permutation.
    match mask % BLOCK {
        0 => within(from, across, 0, to),
        1 => within(from, across, 1, to),
        2 => within(from, across, 2, to),
        4 => within(from, across, 4, to),
        8 => within(from, across, 8, to),
        other => within(from, across, other, to),
    }
}
