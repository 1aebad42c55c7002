//! Between f32 and the 16-bit floats, in 32-bit lanes. Tests hold these to the one routine for all formats.

use super::float::Float;

const SIGN: u32 = 1 << 31;
pub const NAN: u16 = 0x7fff;
/// f32's bias less f16's, in the exponent's place.
const REBIAS: u32 = (127 - 15) << 23;
const LEAST_NORMAL: u32 = REBIAS + (1 << 23);

#[inline(always)]
pub fn widen_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16).canonical()
}

#[inline(always)]
pub fn narrow_bf16(value: f32) -> u16 {
    if value.is_nan() { NAN } else { round_off(value.to_bits(), 16) as u16 }
}

#[inline(always)]
pub fn widen_f16(bits: u16) -> f32 {
    let (code, sign) = (u32::from(bits & 0x7fff), (u32::from(bits) << 16) & SIGN);
    let subnormal = f32::from_bits((code << 13) + LEAST_NORMAL) - f32::from_bits(LEAST_NORMAL);
    let normal = (code << 13) + if code >= 0x7c00 { 2 * REBIAS } else { REBIAS };
    f32::from_bits(sign | if code < 0x400 { subnormal.to_bits() } else { normal }).canonical()
}

#[inline(always)]
pub fn narrow_f16(value: f32) -> u16 {
    let (magnitude, sign) = (value.to_bits() & !SIGN, (value.to_bits() & SIGN) >> 16);
    // The last place of a half is that of f16's subnormals, so adding one rounds to those.
    let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = round_off(magnitude.wrapping_sub(REBIAS), 13).min(0x7c00);
    if value.is_nan() {
        NAN
    } else {
        (sign | if magnitude < LEAST_NORMAL { subnormal } else { normal }) as u16
    }
}

/// Drops low bits, to nearest even.
#[inline(always)]
fn round_off(bits: u32, dropped: u32) -> u32 {
    bits.wrapping_add((1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped
}
