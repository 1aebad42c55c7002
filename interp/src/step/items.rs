//! The usual gather, scatter and atomic: 32-bit indices of scalars, with no addresses in between.

use core::ops::Range;

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{mask16x16, u16x16, u32x16};

use super::Target;
use crate::engine::{Active, Machine, Reg, Shape};
use crate::features;
use crate::scalar::BLOCK;

impl Target {
    /// The bytes of the region that hold the items, if this is such an access and every active lane is in bounds.
    #[inline(always)]
    pub fn items<S: Simd, T: Pod>(&self, simd: S, m: &mut Machine<'_>) -> Option<Range<usize>> {
        let (view, class) = (m.routes[self.id].view, m.registers.class(self.index));
        if !features::SIMD
            || !self.has_one_window
            || view.lane_stride != 0
            || (class.shape, class.size) != (Shape::Varying, 4)
        {
            return None;
        }
        let (offset, limit) = self.common_bounds(m)?;
        let (last, blocks) = (u32::try_from(limit.checked_sub(1)?).ok()?, m.active.blocks.clone());
        let indices = &m.registers.lanes::<u32>(self.index).as_chunks::<BLOCK>().0[blocks.clone()];
        let mut outside = 0;
        for (indices, &active) in indices.iter().zip(&m.active.mask.blocks()[blocks]) {
            outside |= u32x16::load_array(simd, *indices).simd_gt(last).to_bitmask() as u16 & active;
        }
        let start = view.start + offset as usize;
        let bytes = start..start + limit as usize * size_of::<T>();
        let is_aligned =
            m.memory.regions[view.region].bytes().as_ptr().wrapping_add(start).cast::<T>().is_aligned();
        list_lanes(simd, &mut m.active);
        (outside == 0 && is_aligned).then_some(bytes)
    }
}

/// Finding each lane in a mask would cost more than its load.
#[inline(always)]
fn list_lanes<S: Simd>(simd: S, active: &mut Active) {
    if active.lanes().mask.is_none() || active.listed > 0 {
        return;
    }
    let places = u16x16::load_array(simd, core::array::from_fn(|lane| lane as u16));
    for block in active.blocks.clone() {
        let bits = active.mask.blocks()[block];
        let lanes = (places + (block * BLOCK) as u16).compress(mask16x16::from_bitmask(simd, bits.into()));
        lanes.store_slice(&mut active.list[active.listed..][..BLOCK]);
        active.listed += bits.count_ones() as usize;
    }
}

#[inline(never)]
pub fn gather<T: Pod>(m: &mut Machine<'_>, target: &Target, bytes: Range<usize>, out: Reg) {
    let items: &[T] = bytemuck::cast_slice(&m.memory.regions[m.routes[target.id].view.region].bytes()[bytes]);
    let (indices, lanes) =
        m.registers.read_and_write(target.index, out).expect("a load writes where it does not read");
    let (indices, lanes, span): (&[u32], &mut [T], _) =
        (indices, &mut lanes[..indices.len()], m.active.span.clone());
    match m.active.listed {
        0 => lanes[span.clone()]
            .iter_mut()
            .zip(&indices[span])
            .for_each(|(lane, &index)| *lane = items[index as usize]),
        count => m.active.list[..count]
            .iter()
            .map(|&lane| usize::from(lane))
            .for_each(|lane| lanes[lane] = items[indices[lane] as usize]),
    }
}

/// Sets each lane's item to `f` of what it was and of that lane of `value`, and says whether any changed.
#[inline(always)]
pub fn update<T: Pod + PartialEq>(
    m: &mut Machine<'_>,
    target: &Target,
    bytes: Range<usize>,
    value: Reg,
    f: impl Fn(T, T) -> T,
) -> bool {
    let items: &mut [T] =
        bytemuck::cast_slice_mut(&mut m.memory.regions[m.routes[target.id].view.region].bytes_mut()[bytes]);
    let (indices, (values, wrap), mut has_changed) =
        (m.registers.lanes(target.index), m.registers.lanes_and_wrap::<T>(value), false);
    let mut apply = |index: u32, value| {
        let item = &mut items[index as usize];
        let new = f(*item, value);
        has_changed |= new != *item;
        *item = new;
    };
    match (m.active.listed, &indices[m.active.span.clone()]) {
        (0, indices) if wrap == 0 => indices.iter().for_each(|&index| apply(index, values[0])),
        (0, indices) => indices
            .iter()
            .zip(&values[m.active.span.clone()])
            .for_each(|(&index, &value)| apply(index, value)),
        (count, _) => m.active.list[..count]
            .iter()
            .map(|&lane| usize::from(lane))
            .for_each(|lane| apply(indices[lane], values[lane & wrap])),
    }
    has_changed
}
