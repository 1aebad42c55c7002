//! Sound kernels whose IR, taken literally, would have a fault.

use cubecl_core::io::{read_checked, read_masked};
use cubecl_core::{self as cubecl, prelude::*};

use crate::{argument, assert_fails, client, numbers, one, read};

#[cube(launch)]
fn masked(data: &mut [u32], #[comptime] spelling: u32) {
    let at = UNIT_POS as usize;
    let inside = at < data.len();
    let value = match spelling {
        0 => read_masked::<u32>(inside, &*data, at, 0),
        1 => read_checked::<u32>(&*data, at),
        _ => select(inside, data[at], 0),
    };
    let total = plane_sum(value);
    if inside {
        data[at] = total;
    }
}

#[test]
fn a_masked_read_reads_nothing_but_a_plain_select_does() {
    let client = client();
    let [by_product, by_clamp, unguarded] = [0, 1, 2].map(|spelling| {
        let data = numbers(&client, 5);
        masked::launch(&client, one(), CubeDim::new_1d(32), argument(&data), spelling);
        data
    });
    assert_eq!([read(&client, by_product), read(&client, by_clamp)], [[10; 5]; 2]);
    assert_fails(&client, unguarded, &["error[out-of-bounds]"]);
}

#[cube(launch)]
fn count_below(data: &[u32], out: &mut [u32], limit: u32) {
    let mut at = 0usize;
    while data[at] < limit {
        at += 1;
        if at == data.len() {
            break;
        }
    }
    out[0] = at as u32;
}

#[test]
fn a_break_does_not_test_the_condition_again() {
    let client = client();
    let (data, out) = (numbers(&client, 5), client.empty(4));
    count_below::launch(&client, one(), CubeDim::new_single(), argument(&data), argument(&out), 99);
    assert_eq!(read(&client, out), [5]);
}

#[cube(launch)]
fn narrow_counts(out: &mut [u32]) {
    let counts = Shared::<[Atomic<u8>]>::new_slice(2usize);
    if UNIT_POS < 2 {
        counts[UNIT_POS as usize].store(250);
    }
    sync_cube();
    counts[0].fetch_add(1);
    sync_cube();
    if UNIT_POS < 2 {
        out[UNIT_POS as usize] = counts[UNIT_POS as usize].load() as u32;
    }
}

#[test]
fn a_narrow_atomic_wraps_and_leaves_its_neighbour() {
    let client = client();
    let out = client.empty(8);
    narrow_counts::launch(&client, one(), CubeDim::new_1d(10), argument(&out));
    assert_eq!(read(&client, out), [4, 250]);
}
