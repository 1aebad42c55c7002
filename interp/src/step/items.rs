//! The usual gather, scatter and atomic: 32-bit indices, with no addresses in between.

use core::ops::Range;

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{mask16x16, mask32x16, u8x64, u16x16, u32x16};

use super::Target;
use crate::engine::{Active, Machine, Reg, Shape};
use crate::features;
use crate::scalar::BLOCK;
use crate::simd::prefetch;

impl Target {
    /// The bytes of the region that hold the items, of `size` each, if this is such an access.
    #[inline(always)]
    pub fn items<T: Pod>(&self, size: usize, m: &Machine<'_>) -> Option<Range<usize>> {
        let (view, class) = (m.routes[self.id].view, m.registers.class(self.index));
        let is_such =
            self.has_one_window && view.lane_stride == 0 && (class.shape, class.size) == (Shape::Varying, 4);
        let (offset, limit) =
            self.common_bounds(m).filter(|&(_, limit)| features::SIMD && is_such && limit > 0)?;
        let start = view.start + offset as usize;
        let first = m.memory.regions[view.region].bytes().as_ptr().wrapping_add(start);
        first.cast::<T>().is_aligned().then_some(start..start + limit as usize * size)
    }

    /// As [`Self::items`], of scalars, if every active lane is in bounds too.
    #[inline(always)]
    pub fn items_to_write<S: Simd, T: Pod>(&self, simd: S, m: &mut Machine<'_>) -> Option<Range<usize>> {
        let (bytes, blocks) = (self.items::<T>(size_of::<T>(), m)?, m.active.blocks.clone());
        let indices = &m.registers.lanes::<u32>(self.index).as_chunks::<BLOCK>().0[blocks.clone()];
        let mut most = u32x16::splat(simd, 0);
        if m.active.has_whole_blocks() {
            for &indices in indices {
                most = most.max(u32x16::load_array(simd, indices));
            }
        } else {
            for (indices, &active) in indices.iter().zip(&m.active.mask.blocks()[blocks]) {
                let indices = u32x16::load_array(simd, *indices);
                most = mask32x16::from_bitmask(simd, active.into()).select(most.max(indices), most);
            }
        }
        list_lanes(simd, &mut m.active);
        ((most.reduce_max() as usize) < bytes.len() / size_of::<T>()).then_some(bytes)
    }
}

/// How the indices of a block lie. Those that come from a division, or from memory, are often regular after all.
pub enum Pattern {
    Row,
    Same,
    Scattered,
}

impl Pattern {
    #[inline(always)]
    pub fn of<S: Simd>(simd: S, indices: &[u32; BLOCK]) -> Self {
        let steps = u32x16::from_slice(simd, indices) - indices[0];
        if steps.simd_eq(u32x16::load_array(simd, core::array::from_fn(|lane| lane as u32))).all_true() {
            // A row that wraps starts too near the end to fit.
            Self::Row
        } else if steps.simd_eq(0).all_true() {
            Self::Same
        } else {
            Self::Scattered
        }
    }
}

/// The first block of `items`. What follows a row is likely to be next.
#[inline(always)]
pub fn row<T: Pod>(items: &[T]) -> Option<&[T; BLOCK]> {
    const AHEAD: usize = 4096;
    (0..BLOCK * size_of::<T>())
        .step_by(64)
        .for_each(|line| prefetch(bytemuck::cast_slice(items), AHEAD + line));
    items.first_chunk()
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

/// `None` if an index is out of bounds.
#[inline(always)]
pub fn gather<S: Simd, T: Pod>(
    simd: S,
    m: &mut Machine<'_>,
    target: &Target,
    bytes: Range<usize>,
    out: Reg,
) -> Option<()> {
    let items: &[T] = bytemuck::cast_slice(&m.memory.regions[m.routes[target.id].view.region].bytes()[bytes]);
    let (indices, lanes) = m.registers.read_and_write::<u32, T>(target.index, out)?;
    list_lanes(simd, &mut m.active);
    if m.active.listed > 0 {
        return gather_listed(items, indices, lanes, &m.active.list[..m.active.listed]);
    }
    let span = m.active.span.clone();
    let ((indices, last_indices), (blocks, last)) =
        (indices[span.clone()].as_chunks::<BLOCK>(), lanes[span].as_chunks_mut::<BLOCK>());
    for (at, (indices_here, block)) in indices.iter().zip(&mut *blocks).enumerate() {
        let first = items.get(indices_here[0] as usize..)?;
        match Pattern::of(simd, indices_here) {
            Pattern::Row => *block = *row(first)?,
            Pattern::Same => *block = [*first.first()?; BLOCK],
            Pattern::Scattered if let Some(found) = gather_near(simd, items, *indices_here) => *block = found,
            Pattern::Scattered => {
                // The next are likely the same, and asking would slow their loads.
                gather_all(items, indices[at..].as_flattened(), blocks[at..].as_flattened_mut())?;
                break;
            }
        }
    }
    gather_all(items, last_indices, last)
}

/// Picks 32-bit items that all lie within a block of the first, where one instruction can.
#[inline(always)]
fn gather_near<S: Simd, T: Pod>(simd: S, items: &[T], indices: [u32; BLOCK]) -> Option<[T; BLOCK]> {
    #[cfg(target_arch = "x86_64")]
    if const { size_of::<T>() == 4 && S::u32s::LEN == 8 } {
        let found = gather_in_eights(simd.level().as_avx2()?, bytemuck::cast_slice(items), indices)?;
        return Some(bytemuck::pod_read_unaligned(bytemuck::bytes_of(&found)));
    }
    if const { size_of::<T>() != 4 || S::u32s::LEN < BLOCK } {
        return None;
    }
    let start = (indices[0] as usize).saturating_sub(BLOCK).min(items.len().checked_sub(2 * BLOCK)?);
    let places = u32x16::load_array(simd, indices) - start as u32;
    if !places.simd_lt(2 * BLOCK as u32).all_true() {
        return None;
    }
    let (low, high) = bytemuck::cast_slice::<T, u8>(&items[start..start + 2 * BLOCK]).split_at(4 * BLOCK);
    let bytes: u8x64<S> = (places * 0x0404_0404 + 0x0302_0100).bitcast();
    let found = u8x64::from_slice(simd, low).concat_swizzle_dyn(u8x64::from_slice(simd, high), bytes);
    Some(bytemuck::pod_read_unaligned(&found.to_array()))
}

// AVX2 picks among eight, so each half of the block must keep to an aligned eight, as in a butterfly.
#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn gather_in_eights(avx2: Avx2, items: &[u32], indices: [u32; BLOCK]) -> Option<[u32; BLOCK]> {
        use core::arch::x86_64::*;
        let mut halves: [__m256i; 2] = bytemuck::cast(indices);
        for (half, first) in halves.iter_mut().zip([indices[0], indices[8]]) {
            let differences = _mm256_xor_si256(*half, _mm256_set1_epi32(first.cast_signed()));
            if _mm256_testz_si256(differences, _mm256_set1_epi32(!7)) == 0 {
                return None;
            }
            let eight = *items.as_chunks::<8>().0.get(first as usize / 8)?;
            *half = _mm256_permutevar8x32_epi32(bytemuck::cast(eight), *half);
        }
        Some(bytemuck::cast(halves))
    }
);

#[inline(never)]
fn gather_all<T: Pod>(items: &[T], indices: &[u32], lanes: &mut [T]) -> Option<()> {
    let ((fours, rest), (lane_fours, last)) = (indices.as_chunks::<4>(), lanes.as_chunks_mut::<4>());
    let mut load = |(lane, &index): (&mut T, &u32)| items.get(index as usize).map(|&item| *lane = item);
    lane_fours
        .iter_mut()
        .zip(fours)
        .try_for_each(|(lanes, four)| lanes.iter_mut().zip(four).try_for_each(&mut load))?;
    last.iter_mut().zip(rest).try_for_each(load)
}

#[inline(never)]
fn gather_listed<T: Pod>(items: &[T], indices: &[u32], lanes: &mut [T], list: &[u16]) -> Option<()> {
    let lanes = &mut lanes[..indices.len()];
    list.iter().map(|&lane| usize::from(lane)).try_for_each(|lane| {
        lanes[lane] = *items.get(indices[lane] as usize)?;
        Some(())
    })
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
        (0, indices) if wrap == 0 => {
            let (value, (fours, rest)) = (values[0], indices.as_chunks::<4>());
            fours.iter().for_each(|&four| four.into_iter().for_each(|index| apply(index, value)));
            rest.iter().for_each(|&index| apply(index, value));
        }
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
