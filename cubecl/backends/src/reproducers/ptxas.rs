//! Kernels whose PTX is right, and whose machine code is not.

use cubecl_core::{self as cubecl, prelude::*};

use super::case::Case;

#[cube(launch)]
fn half_of_a_packed_sum(x: &[Vector<i16, Const<2>>], out: &mut [i16]) {
    out[0] = (x[0] + Vector::new(5i16)).saturating_add(x[1]).extract(1usize);
}

#[cube(launch)]
fn saturate_after_wrap(x: &[u32], out: &mut [i32]) {
    let value = x[0];
    out[0] = i32::cast_from(value - 5).saturating_sub(i32::cast_from(value));
}

#[cube(launch)]
fn negate_16_bits(x: &[i16], out: &mut [i32]) {
    out[0] = -x[0] as i32;
}

#[cube(launch)]
fn clamp_a_nan(x: &[f32], out: &mut [f32]) {
    out[0] = max(min(x[0], 1.0), 0.0);
}

#[cube(launch)]
fn select_negative_zero(x: &[u32], out: &mut [f32]) {
    out[0] = select(x[0] == 1, f32::reinterpret(0x8000_0000u32.runtime()), -1.0);
}

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("half_of_a_packed_sum", half_of_a_packed_sum::launch, &[1i16, 2, 0, 0], &[7i16])
            .needs::<i16>(),
        Case::new("saturate_after_wrap", saturate_after_wrap::launch, &[1u32 << 31], &[i32::MAX]),
        Case::new("negate_16_bits", negate_16_bits::launch, &[i16::MIN], &[-32768i32]).needs::<i16>(),
        Case::new("clamp_a_nan", clamp_a_nan::launch, &[f32::NAN], &[1.0f32]).not_on_wgsl(),
        Case::new("select_negative_zero", select_negative_zero::launch, &[1u32], &[-0.0f32]).not_on_wgsl(),
    ]
}
