//! Kernels that do not compile, though they use only what the runtime advertises.

use cubecl_core::{self as cubecl, prelude::*};
use half::{bf16, f16};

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

#[cube(launch)]
fn reinterpret_as_pair(x: &[u64], out: &mut [Vector<u32, Const<2>>]) {
    out[0] = Vector::reinterpret(x[0]);
}

#[cube(launch)]
fn sums_of_two_widths(x: &[Vector<f32, Const<4>>], out: &mut [f32]) {
    let pair = Vector::<f32, Const<2>>::new(x[0].extract(0usize));
    out[0] = x[0].vector_sum() + pair.vector_sum();
}

#[cube(launch)]
fn abs_at_two_types(x: &[i32], out: &mut [i64]) {
    out[0] = (x[0].abs() as i64 - 10).abs();
}

#[cube(launch)]
fn index_past_an_array(x: &[u32], out: &mut [u32]) {
    let mut pair = Array::<u32>::new(2usize);
    pair[0] = 3;
    pair[1] = 4;
    #[unroll]
    for at in 0..3usize {
        if at < x[0] as usize {
            out[0] += pair[at];
        }
    }
}

#[cube(launch)]
fn half_bits_as_bool(x: &[f16], out: &mut [u32]) {
    out[0] = u32::cast_from(bool::cast_from(bf16::reinterpret(x[0] - x[1])));
}

#[cube(launch)]
#[allow(unused_variables)]
fn unused_half(x: &[u32], out: &mut [u32], unused: f16) {
    out[0] = x[0];
}

fn with_a_half(client: &Client, count: CubeCount, dim: CubeDim, x: BufferArg, out: BufferArg) {
    unused_half::launch(client, count, dim, x, out, f16::ONE);
}

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("infinite_literal", infinite_literal::launch, &[1.0f32], &[1.0f32]),
        Case::new("bool_buffer", bool_buffer::launch, &[1u8; 4], &[1u32]),
        Case::new("equal_bools", equal_bools::launch, &[2u32, 3], &[1u32]),
        Case::new("match_on_u64", match_on_u64::launch, &[2u64], &[1u32]),
        Case::new("break_ends_for", break_ends_for::launch, &[3u32], &[1u32]),
        Case::new("reinterpret_as_pair", reinterpret_as_pair::launch, &[2u64 << 32 | 1], &[1u32, 2]),
        Case::new("sums_of_two_widths", sums_of_two_widths::launch, &[1.0f32, 2.0, 3.0, 4.0], &[12.0f32])
            .alone(),
        Case::new("abs_at_two_types", abs_at_two_types::launch, &[-3i32], &[7i64]).alone(),
        Case::new("index_past_an_array", index_past_an_array::launch, &[2u32], &[7u32]),
        Case::new("half_bits_as_bool", half_bits_as_bool::launch, &[f16::ONE, f16::ZERO], &[1u32])
            .needs::<bf16>()
            .alone(),
        Case::new("unused_half", with_a_half, &[1u32], &[1u32]),
    ]
}
