//! Plane ops.

use cubecl_core::ir::features::Plane;
use cubecl_core::{self as cubecl, prelude::*};

use super::case::Case;

#[cube(launch)]
fn divergent_plane_sum(x: &[u32], out: &mut [u32]) {
    if UNIT_POS == 0 || UNIT_POS == 3 {
        out[UNIT_POS as usize] = plane_sum(x[UNIT_POS as usize]);
    }
}

#[cube(launch)]
fn partial_plane_sum(x: &[u32], out: &mut [u32]) {
    out[UNIT_POS as usize] = plane_sum(x[UNIT_POS as usize]);
}

#[cube(launch)]
fn elect_in_branch(x: &[u32], out: &mut [u32]) {
    let unit = UNIT_POS as usize;
    out[unit] = u32::cast_from(plane_elect());
    if x[unit] == 1 {
        out[2] = u32::cast_from(plane_elect());
    }
}

#[cube(launch)]
fn shuffle_a_bool(x: &[u32], out: &mut [u32]) {
    out[UNIT_POS as usize] = u32::cast_from(plane_shuffle_xor(x[UNIT_POS as usize] > 0, 1));
}

pub fn cases() -> Vec<Case> {
    let cases = [
        Case::new("divergent_plane_sum", divergent_plane_sum::launch, &[1u32, 2, 4, 8], &[9u32, 0, 0, 9])
            .units(32),
        Case::new("partial_plane_sum", partial_plane_sum::launch, &[1u32, 2, 4], &[7u32; 3]).units(3),
        Case::new("elect_in_branch", elect_in_branch::launch, &[0u32, 1], &[1u32, 0, 1]).units(2),
        Case::new("shuffle_a_bool", shuffle_a_bool::launch, &[0u32, 1], &[1u32, 0]).units(2),
    ];
    let may_diverge =
        |_: &str, client: &Client| client.features().plane.contains(Plane::NonUniformControlFlow);
    cases.map(|case| case.only_if(may_diverge, "it has no divergent plane ops")).into()
}
