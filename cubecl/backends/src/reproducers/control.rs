//! Control flow.

use cubecl_core::{self as cubecl, prelude::*};

use super::case::Case;

#[cube(launch)]
fn terminate_in_while(x: &[u32], out: &mut [u32]) {
    let mut left = x[0];
    while left > 0 {
        if left == 2 {
            terminate!();
        }
        left -= 1;
    }
    out[0] = 1;
}

#[cube]
fn counted(calls: &mut [u32]) -> u32 {
    calls[0] += 1;
    calls[0]
}

#[cube(launch)]
fn condition_after_break(x: &[u32], out: &mut [u32]) {
    while counted(out) < 10 {
        if x[0] == 1 {
            break;
        }
    }
}

#[cube(launch)]
fn step_past_the_top(x: &[u32], out: &mut [u32]) {
    for _ in range_stepped(x[0], x[1], 2) {
        out[0] += 1;
        if out[0] == 5 {
            break;
        }
    }
}

#[cube(launch)]
fn inclusive_to_the_top(x: &[u32], out: &mut [u32]) {
    for _ in x[0]..=x[1] {
        out[0] += 1;
    }
}

#[cube(launch)]
fn break_in_match(x: &[u32], out: &mut [u32]) {
    let mut total = 0u32;
    for outer in 0..3u32 {
        let mut k = UNIT_POS;
        loop {
            k += 1;
            match k {
                5 => {
                    break;
                }
                4 => total += 100,
                _ => total += 1,
            }
        }
        if outer == x[0] + UNIT_POS {
            break;
        }
    }
    out[UNIT_POS as usize] = total;
}

#[cube(launch)]
fn load_after_branch(cell: &mut [u32], out: &mut [u32], x: &[u32]) {
    if ABSOLUTE_POS < cell.len() {
        cell[ABSOLUTE_POS] = ABSOLUTE_POS as u32;
    }
    let mut seen = x[ABSOLUTE_POS];
    if ABSOLUTE_POS < cell.len() {
        seen = cell[ABSOLUTE_POS];
    }
    out[ABSOLUTE_POS] = seen;
}

fn with_a_cell(client: &Client, count: CubeCount, dim: CubeDim, x: BufferArg, out: BufferArg) {
    // SAFETY: it has two elements.
    let cell = unsafe { BufferArg::from_raw_parts(client.create_from_slice(u32::as_bytes(&[23, 23])), 2) };
    load_after_branch::launch(client, count, dim, cell, out, x);
}

pub fn cases() -> Vec<Case> {
    let top = [u32::MAX - 1, u32::MAX];
    vec![
        Case::new("terminate_in_while", terminate_in_while::launch, &[3u32], &[0u32]),
        Case::new("condition_after_break", condition_after_break::launch, &[1u32], &[1u32]),
        Case::new("step_past_the_top", step_past_the_top::launch, &top, &[1u32]),
        Case::new("inclusive_to_the_top", inclusive_to_the_top::launch, &top, &[2u32]),
        Case::new("break_in_match", break_in_match::launch, &[0u32], &[103u32, 204, 303, 300])
            .units(4)
            .only_if(
                |_, client| client.properties().hardware.max_units_per_cube >= 4,
                "its cubes are too small",
            ),
        Case::new("load_after_branch", with_a_cell, &[9u32, 9], &[0u32, 1]).units(2),
    ]
}
