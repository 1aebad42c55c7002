//! Faulty kernels fail, and say why.

use cubecl_core::{self as cubecl, prelude::*};

use crate::{argument, assert_fails, client, numbers, one, read};

#[cube(launch, debug_symbols)]
pub fn reverse(data: &mut [u32], #[comptime] syncs: bool) {
    let mut tile = Shared::<[u32]>::new_slice(64usize);
    tile[UNIT_POS as usize] = data[UNIT_POS as usize];
    if syncs {
        sync_cube();
    }
    data[UNIT_POS as usize] = tile[63 - UNIT_POS as usize];
}

#[test]
fn a_race_names_kernel_variable_and_unit_and_quotes_its_lines() {
    let client = client();
    let [racy, sound] = [false, true].map(|syncs| {
        let data = numbers(&client, 64);
        reverse::launch(&client, one(), CubeDim::new_1d(64), argument(&data), syncs);
        data
    });
    let parts =
        ["faults in `reverse", "error[race]", "unit 63 of cube 0 writes `tile[63]`", "tile[UNIT_POS] = "];
    assert_fails(&client, racy, &parts);
    assert!(read(&client, sound).into_iter().eq((0..64).rev()));
}

#[cube(launch)]
fn pick(input: &[u32], out: &mut [u32], start: usize, end: usize, at: usize) {
    let outer = &input[2..6];
    out[0] = outer[start..end][at];
}

#[test]
fn a_checked_launch_must_stay_inside_a_slice_and_those_under_it() {
    let client = client();
    let pick = |start, end, at| {
        let (input, out) = (numbers(&client, 16), client.empty(4));
        pick::launch(&client, one(), CubeDim::new_single(), argument(&input), argument(&out), start, end, at);
        out
    };
    assert_eq!(read(&client, pick(1, 9, 2)), [5]);
    assert_fails(&client, pick(1, 3, 2), &["error[out-of-bounds]: index 2"]);
    assert_fails(&client, pick(1, 9, 3), &["error[out-of-bounds]: index 3"]);
}

#[cube(launch)]
pub fn double(input: &[u32], out: &mut [u32]) {
    out[ABSOLUTE_POS] = 2 * input[ABSOLUTE_POS];
}

#[test]
fn empty_memory_is_unwritten_until_a_launch_writes_it() {
    let client = client();
    let double = |units, input, out| {
        double::launch(&client, one(), CubeDim::new_1d(units), argument(input), argument(out));
    };
    let (input, half, out) = (numbers(&client, 4), client.empty(16), client.empty(16));
    let (upper, lower) = (half.clone().offset_start(8), out.clone().offset_end(8));
    double(2, &input, &upper);
    double(2, &upper, &lower);
    assert_eq!(read(&client, lower.clone()), [0, 4]);
    double(4, &half, &out);
    assert_fails(&client, out.clone(), &["error[undefined-value]", "the first of 2 times"]);
}

#[test]
fn parts_of_one_allocation_have_their_own_bounds_and_may_race() {
    let client = client();
    let double = |units, [start, cut]: [u64; 2], [out_start, out_cut]: [u64; 2]| {
        let all = numbers(&client, 8);
        let [input, out] = [(start, cut), (out_start, out_cut)]
            .map(|(start, cut)| argument(&all.clone().offset_start(4 * start).offset_end(4 * cut)));
        double::launch(&client, one(), CubeDim::new_1d(units), input, out);
        all
    };
    assert_eq!(read(&client, double(4, [4, 0], [0, 4])), [8, 10, 12, 14, 4, 5, 6, 7]);
    assert_fails(&client, double(3, [0, 6], [4, 0]), &["error[out-of-bounds]"]);
    assert_fails(&client, double(4, [0, 0], [1, 0]), &["error[race]"]);
    assert_fails(&client, double(1, [0, 2], [4, 0]), &["`buffer_0` and `buffer_1` overlap"]);
}

#[cube(launch)]
fn use_after_free(out: &mut [u32]) {
    let mut scratch = Shared::<[u32]>::new_slice(1usize);
    scratch[0] = 7;
    unsafe { scratch.free() };
    out[0] = scratch[0];
}

#[test]
fn access_after_free_is_a_fault() {
    let client = client();
    let out = client.empty(4);
    use_after_free::launch(&client, one(), CubeDim::new_single(), argument(&out));
    assert_fails(&client, out, &["error[out-of-bounds]", "_after_free`"]);
}

#[cube(launch)]
fn assembly(out: &mut [u32]) {
    gpu_asm!("fence.sc.gpu;");
    out[0] = 1;
}

#[test]
fn inline_assembly_is_refused_by_name() {
    let client = client();
    let out = client.empty(4);
    assembly::launch(&client, one(), CubeDim::new_single(), argument(&out));
    assert_fails(&client, out, &["Assembly`", "in `cube.asm`: inline assembly"]);
}
