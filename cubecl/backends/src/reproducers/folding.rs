//! Rewrites of ops that have a literal operand. `runtime()` keeps Rust from working out an op itself.

use cubecl_core::{self as cubecl, prelude::*};

use super::case::Case;

#[cube(launch)]
fn rem_by_one(x: &[f32], out: &mut [f32]) {
    out[0] = x[0] % 1.0;
}

#[cube(launch)]
fn rem_by_folded_one(x: &[i32], out: &mut [i32]) {
    out[0] = x[0] % select(x[0] > 0, 1, 1);
}

#[cube(launch)]
fn mul_hi_by_one(x: &[u32], out: &mut [u32]) {
    out[0] = x[0].mul_hi(1);
}

#[cube(launch)]
fn round_a_literal(x: &[f32], out: &mut [f32]) {
    out[0] = x[0].round();
    out[1] = 2.5f32.runtime().round();
}

#[cube(launch)]
fn fma_of_literals(x: &[f32], out: &mut [f32]) {
    out[0] = fma(x[0], x[0], x[1]);
    out[1] = fma(4097.0f32.runtime(), 4097.0, -16785408.0);
}

#[cube(launch)]
fn asinh_of_a_literal(x: &[f32], out: &mut [f32]) {
    out[0] = (x[0] * f32::MAX.runtime().asinh()).round();
}

#[cube(launch)]
fn times_zero(x: &[f32], out: &mut [f32]) {
    out[0] = x[0] * 0.0;
    out[1] = x[1] * 0.0;
}

#[cube(launch)]
fn zero_over(x: &[f32], out: &mut [f32]) {
    out[0] = 0.0 / x[0];
    out[1] = 0.0 % x[0];
}

#[cube(launch)]
#[allow(clippy::eq_op)]
fn minus_itself(x: &[f32], out: &mut [f32]) {
    let value = x[0];
    out[0] = value - value;
}

#[cube(launch)]
fn plus_zero(x: &[f32], out: &mut [f32]) {
    out[0] = x[0] + 0.0;
}

#[cube(launch)]
fn shift_a_negative(x: &[i32], out: &mut [i32]) {
    out[0] = x[0] >> 1;
    out[1] = (-8i32).runtime() >> 1;
}

#[cube(launch)]
fn negative_zero(x: &[f32], out: &mut [f32]) {
    out[0] = select(x[0] > 0.0, -0.0, x[0]);
}

#[cube(launch)]
fn abs_of_the_least(x: &[i32], out: &mut [i32]) {
    out[0] = x[0].abs();
    out[1] = i32::MIN.runtime().abs();
}

pub fn cases() -> Vec<Case> {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    vec![
        Case::new("rem_by_one", rem_by_one::launch, &[2.5f32], &[0.5f32]),
        Case::new("rem_by_folded_one", rem_by_folded_one::launch, &[7i32], &[0i32]),
        Case::new("mul_hi_by_one", mul_hi_by_one::launch, &[7u32], &[0u32]),
        Case::new("round_a_literal", round_a_literal::launch, &[2.5f32], &[2.0f32, 2.0]),
        Case::new("fma_of_literals", fma_of_literals::launch, &[4097.0f32, -16785408.0], &[1.0f32, 1.0])
            .not_on_wgsl(),
        Case::new("asinh_of_a_literal", asinh_of_a_literal::launch, &[1.0f32], &[89.0f32]).not_on_wgsl(),
        Case::new("times_zero", times_zero::launch, &[inf, -1.0], &[nan, -0.0]).not_on_wgsl(),
        Case::new("zero_over", zero_over::launch, &[0.0f32], &[nan, nan]).not_on_wgsl(),
        Case::new("minus_itself", minus_itself::launch, &[inf], &[nan]).not_on_wgsl(),
        Case::new("plus_zero", plus_zero::launch, &[-0.0f32], &[0.0f32]).not_on_wgsl(),
        Case::new("shift_a_negative", shift_a_negative::launch, &[-8i32], &[-4i32, -4]),
        Case::new("negative_zero", negative_zero::launch, &[1.0f32], &[-0.0f32]).not_on_wgsl(),
        Case::new("abs_of_the_least", abs_of_the_least::launch, &[i32::MIN], &[i32::MIN; 2]),
    ]
}
