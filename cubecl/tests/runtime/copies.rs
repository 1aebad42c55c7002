//! What an asynchronous copy fills may be used only after its wait.

use cubecl_core::prelude::barrier::{Barrier, copy_async};
use cubecl_core::{self as cubecl, prelude::*};

use crate::{argument, assert_fails, client, numbers, one, read};

#[cube(launch)]
fn fetch(input: &[u32], out: &mut [u32], expected_bytes: u32, #[comptime] waits: bool) {
    let barrier = Barrier::shared(1u32, UNIT_POS == 63);
    let mut tile = Shared::<[u32]>::new_aligned_slice(64usize, 16usize);
    if UNIT_POS == 63 {
        barrier.arrive_and_expect_tx(1, expected_bytes);
        barrier.memcpy_async_tx(input, tile.as_mut_slice());
    }
    if waits {
        barrier.wait_parity(0);
    }
    out[UNIT_POS as usize] = tile[UNIT_POS as usize];
}

#[test]
fn an_asynchronous_copy_needs_its_wait_and_its_count_of_bytes() {
    let client = client();
    let fetch = |bytes, waits| {
        let (input, out) = (numbers(&client, 64), client.empty(256));
        fetch::launch(&client, one(), CubeDim::new_1d(64), argument(&input), argument(&out), bytes, waits);
        out
    };
    assert!(read(&client, fetch(256, true)).into_iter().eq(0..64));
    assert_fails(&client, fetch(256, false), &["error[race]"]);
    assert_fails(&client, fetch(260, true), &["error[deadlock]"]);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    Copy,
    /// `copy_async`, which names no barrier.
    BareCopy,
    Commit,
    Arrive,
    /// For the first phase, whether or not that is still the current one.
    WaitForFirst,
    ArriveAndWait,
    SyncCube,
    Read,
    Write,
}

/// Each unit works on its own item, so no two units race.
#[cube]
fn take_steps(barrier: &Barrier, input: &[u32], out: &mut [u32], #[comptime] steps: Vec<Step>) {
    let mut tile = Shared::<[u32]>::new_aligned_slice(64usize, 16usize);
    let own = UNIT_POS as usize;
    #[unroll]
    for nth in 0..comptime![steps.len()] {
        match comptime![steps[nth]] {
            Step::Copy => barrier.memcpy_async(&input[own..own + 1], &mut tile[own..own + 1]),
            Step::BareCopy => copy_async(&input[own..own + 1], &mut tile[own..own + 1], 1u32),
            Step::Commit => barrier.commit_copy_async(),
            Step::Arrive => {
                barrier.arrive();
            }
            Step::WaitForFirst => barrier.wait_parity(0),
            Step::ArriveAndWait => barrier.arrive_and_wait(),
            Step::SyncCube => sync_cube(),
            Step::Read => out[own] = tile[own],
            Step::Write => tile[own] = 0,
        }
    }
}

#[cube(launch)]
fn staged(input: &[u32], out: &mut [u32], #[comptime] steps: Vec<Step>, #[comptime] is_shared: bool) {
    if is_shared {
        take_steps(&Barrier::shared(CUBE_DIM, UNIT_POS == 0), input, out, steps);
    } else {
        take_steps(&Barrier::local(), input, out, steps);
    }
}

#[track_caller]
fn check(steps: &[Step], is_shared: bool, is_sound: bool) {
    let client = client();
    let (input, out) = (numbers(&client, 64), client.empty(256));
    staged::launch(
        &client,
        one(),
        CubeDim::new_1d(64),
        argument(&input),
        argument(&out),
        steps.into(),
        is_shared,
    );
    match is_sound {
        true => assert!(read(&client, out).into_iter().eq(0..64)),
        false => {
            assert_fails(&client, out, &["error[race]", "asynchronous copy", "unit 0 of cube 0 reaches"])
        }
    }
}

#[test]
fn the_unit_that_starts_a_copy_must_wait_too() {
    use Step::*;
    for is_shared in [false, true] {
        check(&[Copy, ArriveAndWait, Read, Copy, Arrive, Read], is_shared, false);
        check(&[Copy, Read, ArriveAndWait], is_shared, false);
        check(&[Copy, Write, ArriveAndWait, Read], is_shared, false);
        check(&[Copy, SyncCube, Read], is_shared, false);
        check(&[Copy, ArriveAndWait, Write, Copy, ArriveAndWait, Read], is_shared, true);
    }
}

#[test]
fn a_wait_for_an_earlier_phase_ends_no_copy() {
    use Step::*;
    check(&[Copy, Arrive, WaitForFirst, Read], true, true);
    check(&[Copy, Arrive, WaitForFirst, Copy, WaitForFirst, Read], true, false);
}

#[test]
fn a_bare_copy_needs_its_commit_and_then_the_wait() {
    use Step::*;
    for is_shared in [false, true] {
        check(&[BareCopy, Commit, ArriveAndWait, Read], is_shared, true);
        check(&[BareCopy, ArriveAndWait, Read], is_shared, false);
        check(&[BareCopy, Commit, Read, ArriveAndWait], is_shared, false);
        check(&[BareCopy, ArriveAndWait, Commit, Read], is_shared, false);
    }
}
