//! Ops on values that are known only at run time.

use cubecl_core::ir::{ElemType, IntKind};
use cubecl_core::{self as cubecl, prelude::*};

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
fn large_hypot(x: &[f32], out: &mut [f32]) {
    out[0] = (x[0].hypot(x[1]) / 1e30).round();
}

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("signed_mul_hi", signed_mul_hi::launch, &[-1i64, 2], &[-1i64]).only_if(
            |_, client| client.features().supports_type(ElemType::Int(IntKind::I64)),
            "it has no i64",
        ),
        Case::new("small_ln_1p", small_ln_1p::launch, &[1e-10f32], &[1e-10f32]).not_on_wgsl(),
        Case::new("negative_asinh", negative_asinh::launch, &[-10000.0f32], &[-10.0f32]).not_on_wgsl(),
        Case::new("degrees_in_f64", degrees_in_f64::launch, &[std::f64::consts::PI], &[180e9f64])
            .not_on_wgsl(),
        Case::new("large_hypot", large_hypot::launch, &[3e30f32, 4e30], &[5.0f32]).not_on_wgsl(),
    ]
}
