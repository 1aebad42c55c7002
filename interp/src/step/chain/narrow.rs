//! Casts between a block of 8- or 16-bit values and a vector of 32-bit ones. A float's NaN is widened as it comes.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u16x16, u32x16};
use num_traits::AsPrimitive;

use crate::scalar::{BLOCK, halves};

/// As `as` does.
#[inline(always)]
pub fn extend<S: Simd, T: AsPrimitive<u32>>(simd: S, block: [T; BLOCK]) -> u32x16<S> {
    let mut words = [0; BLOCK];
    for lane in 0..BLOCK {
        words[lane] = block[lane].as_();
    }
    u32x16::load_array(simd, words)
}

#[inline(always)]
fn low_halves<S: Simd>(words: u32x16<S>) -> u16x16<S> {
    let (low, high) = words.split();
    low.narrow(high)
}

#[inline(always)]
pub fn to_u16<S: Simd>(words: u32x16<S>) -> [u16; BLOCK] {
    low_halves(words).to_array()
}

#[inline(always)]
pub fn to_u8<S: Simd>(words: u32x16<S>) -> [u8; BLOCK] {
    let (low, high) = low_halves(words).split();
    low.narrow(high).to_array()
}

#[inline(always)]
pub fn to_bf16<S: Simd>(bits: u32x16<S>) -> [u16; BLOCK] {
    let rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    to_u16(
        bits.bitcast::<f32x16<S>>().is_nan().select(u32x16::splat(bits.token(), halves::NAN.into()), rounded),
    )
}

#[inline(always)]
pub fn from_f16<S: Simd>(simd: S, block: [u16; BLOCK]) -> u32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return u32x16::load_array(simd, f16c::widen_whole(avx512, block));
    } else if let Some(avx2) = simd.level().as_avx2() {
        return u32x16::load_array(simd, f16c::widen(avx2, block));
    }
    #[inline(never)]
    fn by_lane(block: [u16; BLOCK]) -> [u32; BLOCK] {
        block.map(|bits| halves::widen_f16(bits).to_bits())
    }
    u32x16::load_array(simd, by_lane(block))
}

#[inline(always)]
pub fn to_f16<S: Simd>(bits: u32x16<S>) -> [u16; BLOCK] {
    // The instruction keeps a NaN's top bits, which makes one canonical NaN the other.
    let (simd, values) = (bits.token(), bits.bitcast::<f32x16<S>>());
    let values =
        values.is_nan().select(f32x16::splat(simd, crate::scalar::canonical_nan()), values).to_array();
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return f16c::narrow_whole(avx512, values);
    } else if let Some(avx2) = simd.level().as_avx2() {
        return f16c::narrow(avx2, values);
    }
    #[inline(never)]
    fn by_lane(values: [f32; BLOCK]) -> [u16; BLOCK] {
        values.map(halves::narrow_f16)
    }
    by_lane(values)
}

#[cfg(target_arch = "x86_64")]
mod f16c {
    use core::arch::x86_64::*;

    use bytemuck::cast;
    use fearless_simd::kernel;

    use super::BLOCK;

    kernel!(
        #[inline(always)]
        pub fn widen_whole(avx512: Avx512, block: [u16; BLOCK]) -> [u32; BLOCK] {
            cast(_mm512_cvtph_ps(cast(block)))
        }
    );
    kernel!(
        #[inline(always)]
        pub fn narrow_whole(avx512: Avx512, values: [f32; BLOCK]) -> [u16; BLOCK] {
            cast(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(values)))
        }
    );
    kernel!(
        #[inline(always)]
        pub fn widen(avx2: Avx2, block: [u16; BLOCK]) -> [u32; BLOCK] {
            let [low, high] = cast(block);
            cast([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
        }
    );
    kernel!(
        #[inline(always)]
        pub fn narrow(avx2: Avx2, values: [f32; BLOCK]) -> [u16; BLOCK] {
            let [low, high] = cast(values);
            cast([
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low),
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high),
            ])
        }
    );
}
