//! Generated programs have one right answer, keep to a device, and mostly reach their outputs.

mod common;

use common::seeded;
use proptest::prelude::*;
use proptest::test_runner::{Config, TestError, TestRunner};
use refcube_conformance::agreement::{Reference, Terms, same_results};
use refcube_conformance::generate::{self, Exclusion, Generator, Reach, Settings};
use refcube_conformance::trial::{Fate, try_one};
use refcube_conformance::{Program, strategy};
use refcube_interp::{CubeOrder, Interpreter, Options};
use refcube_ir::{Backend, Capabilities, DeviceInfo, ElemType, Op, UlpBound};

/// It has little, and promises little.
fn modest_device() -> DeviceInfo {
    use ElemType::*;
    let capabilities = Capabilities {
        widest_vector: 2,
        missing: vec![(Op::Min, I32), (Op::AtomicAdd, F32)],
        has_packed_types: false,
        has_divergent_plane_ops: false,
        has_partial_planes: false,
        has_independent_progress: false,
        keeps_sum_order: false,
        has_hopper_matrices: false,
        contracts: true,
        ulp_bounds: [Op::Exp, Op::Div].map(|op| UlpBound { op, elem: F32, ulps: 3 }).into(),
        ..Capabilities::default()
    };
    let mut device = DeviceInfo { capabilities, ..Interpreter::default().device().clone() };
    (device.types, device.wgsize, device.shared_memory) = (vec![Bool, U32, I32, F32], 32, 1024);
    device.ops.retain(|op| !matches!(op, Op::Select | Op::Slice | Op::While));
    device
}

/// Whether every element that the program writes is compared, on a backend with these capabilities.
fn is_wholly_compared(program: &Program, capabilities: &Capabilities) -> bool {
    let (values, terms) = (program.values().unwrap(), Terms { ulps: Some(3), ..Terms::default() });
    let [exact, doubted] = [&Capabilities::REFERENCE, capabilities].map(|backend| {
        let reference =
            Reference::new(Options::default(), program.kernel(), &values, &[backend], terms).unwrap();
        assert_eq!(reference.outcome.findings, []);
        reference.compare(&reference.values, &reference.outcome.printed)
    });
    exact == doubted
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn no_order_of_atomics_or_cubes_shows(program in strategy::programs(Generator::default())) {
        prop_assert!(is_wholly_compared(&program, &Capabilities::default()));
        let [forward, mut reverse] = [CubeOrder::Forward, CubeOrder::Reverse]
            .map(|cube_order| program.interpret(Options { cube_order, ..Options::default() }).unwrap());
        reverse.1.printed.clone_from(&forward.1.printed);
        prop_assert!(same_results(&forward, &reverse));
    }

    #[test]
    fn programs_keep_to_a_device(program in strategy::programs(Generator::new(&modest_device(), Settings::default()).unwrap())) {
        let (device, case) = (modest_device(), program.case());
        device.check_kernel(program.kernel()).unwrap();
        device.check_grid(case.cubes, case.cube_dim, case.plane_dim.unwrap()).unwrap();
        prop_assert!(is_wholly_compared(&program, &device.capabilities));
    }

    #[test]
    fn any_bytes_give_a_sound_program(bytes in prop::collection::vec(prop_oneof![Just(0), Just(255), any::<u8>()], 0..600)) {
        let program = Generator::default().from_bytes(&bytes);
        prop_assert_eq!(try_one(&Interpreter::default(), Options::default(), &program), Fate::Agreed, "{}", program);
    }

    #[test]
    fn a_mutant_gives_the_same_result(program in strategy::programs(Generator::default()), seed: u64) {
        let mutant = Generator::default().mutant(&program, seed).unwrap();
        let [before, after] = [&program, &mutant].map(|it| it.interpret(Options::default()).unwrap());
        prop_assert!(same_results(&before, &after) && after.1.findings.is_empty(), "{}", mutant);
    }

    #[test]
    fn drawn_values_fit_their_types((ty, value) in strategy::types().prop_flat_map(|ty| (Just(ty), strategy::values(ty.elem())))) {
        prop_assert!(ty.check().is_ok() && value.elem == ty.elem() && value.bits <= value.elem.mask());
    }
}

#[test]
fn exclusions_are_kept_to() {
    let excluded: Vec<Exclusion> = ["add", "f32", "xor.u32"].map(|text| text.parse().unwrap()).into();
    let generator =
        Generator::new(Interpreter::default().device(), Settings { excluded, ..Settings::default() })
            .unwrap();
    let mut has_other_xor = false;
    for program in (0..300).map(|seed| generator.from_seed(seed)) {
        program.kernel().body.walk(&mut |it| {
            let has = |elem| it.operands.iter().chain(&it.results).any(|variable| variable.ty.elem() == elem);
            assert!(
                it.op != Op::Add && !has(ElemType::F32) && !(it.op == Op::Xor && has(ElemType::U32)),
                "{program}"
            );
            has_other_xor |= it.op == Op::Xor;
        });
    }
    assert!(has_other_xor);
}

#[test]
fn reach_counts_what_would_show() {
    let text = "kernel k(out: &mut [u32], n: u32) { let shown = n + 1; let masked = n * 3; out[0] = shown + masked * 0; }
        launch k { out = [0]; n = 5; }";
    assert_eq!(generate::reach(&Program::parse(text).unwrap()), Ok(Reach { ops: 5, reaching: 4 }));
}

#[test]
fn programs_have_about_100_ops_and_over_half_reach_an_output() {
    let (generator, mut total) = (Generator::default(), Reach::default());
    (0..30).for_each(|seed| total += generate::reach(&generator.from_seed(seed)).unwrap());
    assert!((2700..3300).contains(&total.ops) && 2 * total.reaching > total.ops, "{total:?}");
}

#[test]
fn proptest_shrinks_a_program_op_by_op() {
    let mut runner = TestRunner::new(Config { max_shrink_iters: 10_000, ..seeded(100) });
    let failure = runner.run(&strategy::programs(Generator::default()), |program| {
        prop_assert!(!program.kernel().to_string().contains("plane_sum("));
        Ok(())
    });
    let Err(TestError::Fail(_, program)) = failure else { panic!("{failure:?}") };
    assert!(program.ops() <= 2 && program.case().cube_dim == [1; 3], "{program}");
}
