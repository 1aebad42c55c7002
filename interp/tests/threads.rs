//! A launch gives the same at any thread count. Each of these runs long enough for helpers to start.

mod common;

use std::num::NonZeroUsize;

use refcube_interp::{Checks, Options};
use refcube_ir::{FindingKind, Outcome};

const UNITS: u32 = 64 * 400;

/// Runs `ending` after some work, and gives `out` and the outcome.
fn run(ending: &str, out: &str, options: Options) -> (Vec<u32>, Outcome) {
    let text = format!(
        "kernel k(x: &mut [u32], out: &mut [u32], count: &mut [atomic<u32>], rounds: u32) {{
            let i = ABSOLUTE_POS;
            let mut h = x[i];
            for round in 0..rounds {{ h = h * 3 + round; }}
            {ending}
        }}
        launch k(cubes = 400, cube_dim = 64) {{ x = range({UNITS}); out = {out}({UNITS}); count = [0]; rounds = 300; }}"
    );
    let [one, others @ ..] = [1, 2, 5].map(|threads| {
        let (values, outcome) =
            common::run(Options { threads: NonZeroUsize::new(threads), ..options }, &text);
        let out = values.tensor("out").unwrap();
        (out.as_slice::<u32>().unwrap().to_vec(), out.unwritten(), outcome)
    });
    assert!(others.iter().all(|other| *other == one), "{ending}");
    (one.0, one.2)
}

fn hash(i: u32) -> u32 {
    (0..300).fold(i, |h, round| h.wrapping_mul(3).wrapping_add(round))
}

fn assert_gives(ending: &str, out: &str, expected: impl Fn(u32) -> u32) {
    for checks in [Checks::All, Checks::Bounds] {
        let (found, outcome) = run(ending, out, Options { checks, ..Options::default() });
        assert_eq!(outcome.findings, []);
        assert!(found == (0..UNITS).map(&expected).collect::<Vec<_>>(), "{ending}");
    }
}

fn kinds(ending: &str, options: Options) -> Vec<(FindingKind, u64)> {
    run(ending, "uninit", options).1.findings.iter().map(|it| (it.kind, it.count)).collect()
}

#[test]
fn buffers_get_every_threads_writes_and_no_others() {
    assert_gives("out[i] = h;", "uninit", hash);
    assert_gives("out[i] = out[i] + h;", "range", |i| hash(i).wrapping_add(i));
    assert_gives("if i % 3 == 0 { out[i] = h; }", "range", |i| if i % 3 == 0 { hash(i) } else { i });
    assert_gives("out[i % 64 * 400 + i / 64] = h;", "uninit", |at| hash(at % 400 * 64 + at / 400));
    assert_gives("out[i] = h; sync_cube(); h = out[i ^ 1]; sync_cube(); out[i] = h;", "uninit", |i| {
        hash(i ^ 1)
    });
}

#[test]
fn what_shows_the_order_of_cubes_keeps_it() {
    assert_gives("out[i] = h + atomic_add(count, 0, 1);", "uninit", |i| hash(i).wrapping_add(i));
    let printed =
        run("if UNIT_POS == 0 { printf(\"%u \", CUBE_POS); } out[i] = h;", "uninit", Options::default())
            .1
            .printed;
    assert_eq!(printed, (0..400).map(|cube| format!("{cube} ")).collect::<String>());
}

#[test]
fn a_race_between_far_cubes_is_found() {
    let last = UNITS - 1;
    for ending in [
        format!("out[i % {last}] = h;"),
        format!("out[i] = h; if i == {last} {{ x[i] = out[0]; }}"),
        format!("out[i] = h; if i == 0 {{ x[{last}] = 7; }}"),
    ] {
        assert_eq!(kinds(&ending, Options::default()), [(FindingKind::Race, 1)], "{ending}");
    }
}

#[test]
fn findings_are_counted_once() {
    for checks in [Checks::All, Checks::Bounds] {
        assert_eq!(
            kinds("out[i + 1000] = h;", Options { checks, ..Options::default() }),
            [(FindingKind::OutOfBounds, 1000)]
        );
    }
}

#[test]
fn no_cube_runs_after_one_has_no_fuel() {
    for cube in [150, 390] {
        let ending = format!("out[i] = h; while CUBE_POS == {cube} {{}}");
        let (out, outcome) = run(&ending, "zeros", Options { fuel: 10_000, ..Options::default() });
        assert_eq!(outcome.findings.iter().map(|it| it.kind).collect::<Vec<_>>(), [FindingKind::OutOfFuel]);
        assert!(out == (0..UNITS).map(|i| if i / 64 <= cube { hash(i) } else { 0 }).collect::<Vec<_>>());
    }
}
