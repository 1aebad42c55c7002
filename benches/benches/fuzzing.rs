//! What a campaign pays for the oracle: generating, verifying and interpreting a program with all checks.
#![allow(missing_docs, reason = "criterion's macros define public functions")]

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use refcube_conformance::generate::Generator;
use refcube_interp::Interpreter;
use refcube_ir::Backend;

fn oracle(criterion: &mut Criterion) {
    let (generator, interpreter, mut seed) = (Generator::default(), Interpreter::default(), 0);
    let mut group = criterion.benchmark_group("fuzzing");
    group.throughput(Throughput::Elements(1)).bench_function("generate, verify and interpret", |bencher| {
        bencher.iter(|| {
            seed += 1;
            let program = generator.from_seed(seed);
            let mut values = program.values().expect("it names no file");
            let outcome = interpreter.run(program.kernel(), values.launch()).expect("it can be launched");
            assert_eq!(outcome.findings, []);
        });
    });
}

criterion_group!(benches, oracle);
criterion_main!(benches);
