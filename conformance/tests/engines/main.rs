//! The fast engine equals the plain one, at each SIMD level, findings included.

#[path = "../common/mod.rs"]
mod common;
mod layouts;
mod regular;

use common::{bytes, run, seeded};
use proptest::prelude::*;
use refcube_conformance::targets::engine_difference;
use refcube_conformance::{Program, generate, suite};
use refcube_interp::{Checks, Engine, Options, SimdLevel};
use refcube_ir::{Document, Given, Values};

fn unwritten(values: &Values) -> Vec<Vec<std::ops::Range<usize>>> {
    values
        .arguments
        .iter()
        .filter_map(|(_, given)| if let Given::Tensor(it) = given { Some(it.unwritten()) } else { None })
        .collect()
}

fn assert_engines_agree(name: &str, document: &Document) {
    let (reference, _) = run(document, Options { engine: Engine::Plain, ..Options::default() });
    for checks in [Checks::All, Checks::Bounds] {
        let (plain, plain_outcome) =
            run(document, Options { engine: Engine::Plain, checks, ..Options::default() });
        for simd in SimdLevel::available() {
            let (fast, outcome) = run(document, Options { simd, checks, ..Options::default() });
            let context = || format!("{name} at {} with {checks:?}:\n{document}", simd.name());
            assert_eq!(outcome, plain_outcome, "{}", context());
            assert_eq!(unwritten(&fast), unwritten(&plain), "{}", context());
            // After a race only its report is promised.
            assert!(bytes(&fast) == bytes(&reference) || name.contains("race"), "{}", context());
        }
    }
}

#[test]
fn on_every_case_of_the_suite() {
    for entry in suite::entries() {
        assert_engines_agree(&entry.name, &entry.document(32).unwrap());
    }
}

#[test]
fn on_a_store_of_what_differs_from_cube_to_cube() {
    let text = "kernel k(out: &mut [u32]) { out[ABSOLUTE_POS_Y * 128 + ABSOLUTE_POS_X] = CUBE_POS_Y + 1; }
        launch k(cubes = [4, 8, 1], cube_dim = [32, 8, 1]) { out = zeros(8192); }";
    assert_engines_agree("rows of two blocks", &Document::parse("store.cube", text).unwrap());
}

#[test]
fn on_a_loop_to_the_end_of_a_buffer_that_is_prefetched() {
    let text = "kernel k(data: &mut [u32]) {
            let mut sum = CUBE_POS;
            for k in 0..8 { sum += data[len(data) - (8 - k) * 1024 + UNIT_POS]; }
            data[ABSOLUTE_POS] = sum;
        }
        launch k(cubes = 16, cube_dim = 1024) { data = random(65536); }";
    assert_engines_agree("the same rows in every cube", &Document::parse("loop.cube", text).unwrap());
}

#[test]
fn on_sums_of_rows_that_are_empty_or_longer_than_a_cube() {
    let text = "kernel k(x: &[f32], out: &mut [f32]) {
            let i = ABSOLUTE_POS;
            let mut sum = x[i];
            for k in i..i + select(i % 29 == 3, 5000, i % 3) { sum = fma(x[k], x[k / 2], sum); }
            out[i] = sum;
        }
        launch k(cubes = 2, cube_dim = 100) { x = random(5200); out = zeros(200); }";
    assert_engines_agree("ragged sums", &Document::parse("sums.cube", text).unwrap());
}

#[test]
fn on_rows_of_cubes_that_a_guard_cuts_short() {
    for (left, right) in [(0, 368), (1, 367), (16, 100), (40, 330), (200, 260)] {
        let text = format!(
            "kernel k(x: &[f32], out: &mut [f32], left: u32, right: u32) {{
                let i = ABSOLUTE_POS_Y * 368 + ABSOLUTE_POS_X;
                if left <= ABSOLUTE_POS_X && 400 - ABSOLUTE_POS_X > 400 - right {{
                    out[i] = out[i] + sqrt(x[i]) * x[i + 369];
                }}
            }}
            launch k(cubes = [23, 6, 1], cube_dim = [16, 16, 1]) {{
                x = random(35697); out = random(35328); left = {left}; right = {right};
            }}"
        );
        assert_engines_agree("a window", &Document::parse("window.cube", &text).unwrap());
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn on_random_kernels_with_faults(seed: u64) {
        assert_engines_agree("a random kernel", &generate::document(seed, true));
    }

    #[test]
    fn on_random_kernels_without(seed: u64) {
        let document = generate::document(seed, false);
        prop_assert_eq!(run(&document, Options::default()).1.findings, [], "{}", document);
        assert_engines_agree("a random kernel", &document);
    }

    #[test]
    fn on_regular_kernels(seed: u64) {
        let (document, may_race) = regular::document(seed);
        assert_engines_agree(if may_race { "a regular kernel that may race" } else { "a regular kernel" }, &document);
    }

    #[test]
    fn on_values_that_move_between_layouts(seed: u64) {
        let document = layouts::document(seed);
        prop_assert_eq!(run(&document, Options::default()).1.findings, [], "{}", document);
        assert_engines_agree("a kernel of layouts", &document);
    }

    #[test]
    fn on_where_the_fuel_of_a_batch_ends(seed: u64, fuel in 0..400u64) {
        let program = Program::parse(&regular::document(seed).0.to_string()).unwrap();
        prop_assert_eq!(engine_difference(&program, Options { fuel, checks: Checks::Bounds, ..Options::default() }), None);
    }

    #[test]
    fn on_where_the_fuel_ends(seed: u64, fuel in 0..3000u64) {
        let document = generate::document(seed, false);
        let [(fast, outcome), (plain, plain_outcome)] =
            [Engine::Fast, Engine::Plain].map(|engine| run(&document, Options { engine, fuel, checks: Checks::Bounds, ..Options::default() }));
        prop_assert_eq!(outcome, plain_outcome);
        prop_assert!(bytes(&fast) == bytes(&plain));
    }
}
