//! Ops on values that are known only at run time.

use cubecl_core::{self as cubecl, prelude::*};
use half::bf16;

use super::case::Case;

#[cube(launch)]
fn signed_mul_hi(x: &[i64], out: &mut [i64]) {
    out[0] = x[0].mul_hi(x[1]);
}

#[cube(launch)]
fn small_ln_1p(x: &[f32], out: &mut [f32]) {
    out[0] = x[0].log1p();
}

#[cube(launch)]
fn negative_asinh(x: &[f32], out: &mut [f32]) {
    out[0] = x[0].asinh().round();
}

#[cube(launch)]
fn degrees_in_f64(x: &[f64], out: &mut [f64]) {
    out[0] = (x[0].to_degrees() * 1e9).round();
}

#[cube(launch)]
fn hypot_of_nan(x: &[f32], out: &mut [f32]) {
    out[0] = x[0].hypot(x[1]);
}

#[cube(launch)]
fn vector_shift(x: &[Vector<i32, Const<2>>], out: &mut [Vector<i32, Const<2>>]) {
    out[0] = x[0] >> x[1];
}

#[cube(launch)]
fn shift_after_cast(x: &[i32], out: &mut [u32]) {
    out[0] = (x[0] as u32) >> 31;
}

#[cube(launch)]
fn chained_casts(x: &[f32], out: &mut [f32]) {
    out[0] = x[0] as i32 as f32;
}

#[cube(launch)]
fn cast_after_cast(x: &[i32], out: &mut [f32]) {
    let value = x[0];
    let unsigned = value as u32;
    out[0] = unsigned as f32;
    out[1] = value as f32;
}

#[cube(launch)]
fn cast_after_count(x: &[i8], out: &mut [i32]) {
    let value = x[0];
    if value.count_ones() == 5 {
        out[0] = value as i32;
    }
}

#[cube(launch)]
fn vector_sine(x: &[Vector<f32, Const<2>>], out: &mut [Vector<f32, Const<2>>]) {
    out[0] = (x[0].sin() * Vector::new(100.0)).round();
}

#[cube(launch)]
fn large_rem(x: &[f32], out: &mut [f32]) {
    out[0] = x[0] % x[1];
}

#[cube(launch)]
fn signed_overflow(x: &[i32], out: &mut [i32]) {
    out[0] = i32::cast_from(x[0] + 1 > x[0]);
}

#[cube(launch)]
fn widen_across_signs(x: &[u32], out: &mut [i64]) {
    out[0] = x[0] as i64;
}

#[cube(launch)]
fn reverse_64_bits(x: &[u64], out: &mut [u64]) {
    out[0] = x[0].reverse_bits();
}

#[cube(launch)]
fn subnormal_bf16(x: &[Vector<bf16, Const<2>>], out: &mut [Vector<bf16, Const<2>>]) {
    out[0] = x[0] + x[1];
}

#[cube(launch)]
fn narrow_fma(x: &[bf16], out: &mut [bf16]) {
    out[0] = fma(x[0], x[0], x[1]);
}

#[cube(launch)]
fn fma_of_literal_factors(x: &[f32], out: &mut [f32]) {
    out[0] = fma(4097.0f32.runtime(), 4097.0, x[0]);
}

#[cube(launch)]
fn max_of_signalling_nan(x: &[f32], out: &mut [f32]) {
    out[0] = max_nan(x[0], ABSOLUTE_POS as f32);
}

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("signed_mul_hi", signed_mul_hi::launch, &[-1i64, 2], &[-1i64]),
        Case::new("small_ln_1p", small_ln_1p::launch, &[1e-10f32], &[1e-10f32]).not_on_wgsl(),
        Case::new("negative_asinh", negative_asinh::launch, &[-10000.0f32], &[-10.0f32]).not_on_wgsl(),
        Case::new("degrees_in_f64", degrees_in_f64::launch, &[std::f64::consts::PI], &[180e9f64])
            .not_on_wgsl(),
        Case::new("hypot_of_nan", hypot_of_nan::launch, &[1.0, f32::NAN], &[f32::NAN]).not_on_wgsl(),
        Case::new("vector_shift", vector_shift::launch, &[-8i32, 8, 1, 1], &[-4i32, 4]),
        Case::new("shift_after_cast", shift_after_cast::launch, &[-3i32], &[1u32]),
        Case::new("chained_casts", chained_casts::launch, &[2.5f32], &[2.0f32]),
        Case::new("cast_after_cast", cast_after_cast::launch, &[-256i32], &[4294967040.0f32, -256.0]),
        Case::new("cast_after_count", cast_after_count::launch, &[-15i8; 4], &[-15i32]).needs::<i8>(),
        Case::new("vector_sine", vector_sine::launch, &[1e7f32, 1.0], &[42.0f32, 84.0]).not_on_wgsl(),
        Case::new("large_rem", large_rem::launch, &[1e10f32, 3.0], &[1.0f32]).not_on_wgsl(),
        Case::new("signed_overflow", signed_overflow::launch, &[i32::MAX], &[0i32]),
        Case::new("widen_across_signs", widen_across_signs::launch, &[u32::MAX], &[4294967295i64]),
        Case::new("reverse_64_bits", reverse_64_bits::launch, &[1u64], &[1u64 << 63]).alone(),
        // The square of 1.0625 is a tie, which the tiny addend breaks.
        Case::new("narrow_fma", narrow_fma::launch, &[0x3f88u16, 0x0da2], &[0x3f91u16]).not_on_wgsl(),
        Case::new("fma_of_literal_factors", fma_of_literal_factors::launch, &[-16785408.0f32], &[1.0f32])
            .not_on_wgsl(),
        Case::new("max_of_signalling_nan", max_of_signalling_nan::launch, &[0xffb7_130au32], &[f32::NAN])
            .not_on_wgsl(),
        Case::new("subnormal_bf16", subnormal_bf16::launch, &[0x40u16, 0x40, 0, 0], &[0x40u16; 2])
            .not_on_wgsl(),
    ]
}
