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

pub fn cases() -> Vec<Case> {
    let top = [u32::MAX - 1, u32::MAX];
    vec![
        Case::new("terminate_in_while", terminate_in_while::launch, &[3u32], &[0u32]),
        Case::new("condition_after_break", condition_after_break::launch, &[1u32], &[1u32]),
        Case::new("step_past_the_top", step_past_the_top::launch, &top, &[1u32]),
        Case::new("inclusive_to_the_top", inclusive_to_the_top::launch, &top, &[2u32]),
    ]
}
