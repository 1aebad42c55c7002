//! The interpreter against a real GPU. `PROPTEST_CASES` says on how many programs.

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use refcube_conformance::generate::{Generator, Settings};
use refcube_conformance::strategy;
use refcube_conformance::trial::{Fate, try_one};
use refcube_gpu::Cuda;
use refcube_ir::Backend;

fn assert_gpu_agrees(ops: u32, mutates: bool) {
    let cuda = Cuda::new().unwrap();
    let generator = Generator::new(cuda.device(), Settings { ops, ..Settings::default() }).unwrap();
    let config =
        ProptestConfig { failure_persistence: None, max_shrink_iters: 2000, ..ProptestConfig::default() };
    let result = TestRunner::new(config).run(
        &(strategy::programs(generator.clone()), any::<u64>().no_shrink()),
        |(program, seed)| {
            let program =
                if mutates { generator.mutant(&program, seed).expect("CUDA has every op") } else { program };
            prop_assert_eq!(try_one(&cuda, Default::default(), &program), Fate::Agreed);

            Ok(())
        },
    );
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
#[ignore = "needs a GPU"]
fn on_small_programs() {
    assert_gpu_agrees(20, false);
}

#[test]
#[ignore = "needs a GPU"]
fn on_large_programs() {
    assert_gpu_agrees(200, false);
}

#[test]
#[ignore = "needs a GPU"]
fn on_rewritten_programs() {
    assert_gpu_agrees(100, true);
}
