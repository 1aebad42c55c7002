//! Kernels that do not compile, though they use only what the runtime advertises.

use cubecl_core::{self as cubecl, prelude::*};

use super::case::Case;

#[cube(launch)]
fn infinite_literal(x: &[f32], out: &mut [f32]) {
    out[0] = select(x[0] > 0.0, x[0], f32::NEG_INFINITY);
}

#[cube(launch)]
fn bool_buffer(x: &[bool], out: &mut [u32]) {
    out[0] = u32::cast_from(x[0]);
}

#[cube(launch)]
fn match_on_u64(x: &[u64], out: &mut [u32]) {
    match x[0] {
        2 => out[0] = 1,
        _ => out[0] = 2,
    }
}

#[cube(launch)]
#[allow(clippy::never_loop)]
fn break_ends_for(x: &[u32], out: &mut [u32]) {
    for _ in 0..x[0] {
        out[0] += 1;
        break;
    }
}

#[cube(launch)]
fn equal_bools(x: &[u32], out: &mut [u32]) {
    out[0] = u32::cast_from((x[0] > 1) == (x[1] > 1));
}

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("infinite_literal", infinite_literal::launch, &[1.0f32], &[1.0f32]),
        Case::new("bool_buffer", bool_buffer::launch, &[1u8; 4], &[1u32]),
        Case::new("equal_bools", equal_bools::launch, &[2u32, 3], &[1u32]),
        Case::new("match_on_u64", match_on_u64::launch, &[2u64], &[1u32]),
        Case::new("break_ends_for", break_ends_for::launch, &[3u32], &[1u32]),
    ]
}
