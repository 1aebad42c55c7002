//! What a launch costs beside its ops, and how the time to prepare grows with a kernel.

use std::fmt::Write;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use refcube_interp::{Checks, Interpreter, Options};
use refcube_ir::{Backend, Error, Launch};

/// As in the command line.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const COPY: &str = "kernel k(x: &[u32], out: &mut [u32]) { out[UNIT_POS] = x[UNIT_POS]; }";

/// Ten ops a round: arithmetic, loads, a store and a branch.
fn long_kernel(ops: u64) -> String {
    let mut text = String::from("kernel k(x: &[u32], out: &mut [u32]) { let mut h = x[UNIT_POS];\n");
    for round in 0..ops / 10 {
        _ = writeln!(
            text,
            "h = (h ^ x[UNIT_POS + {round}]) * 3 + (h >> 7); if h < {round} {{ out[UNIT_POS] = h; }}"
        );
    }
    text + "}"
}

fn main() -> Result<(), Error> {
    let quick = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300));
    let mut criterion = quick.measurement_time(Duration::from_secs(1)).configure_from_args();
    for (mode, checks) in [("bounds", Checks::Bounds), ("all", Checks::All)] {
        let (interpreter, mut group) =
            (Interpreter::new(Options { checks, ..Options::default() }), criterion.benchmark_group(mode));
        let (copy, x, mut out) =
            (interpreter.prepare(refcube_ir::parse(COPY)?.kernel("k")?)?, [7u32; 32], [0u32; 32]);
        group.bench_function("launch 32 units", |bencher| {
            bencher
                .iter(|| copy.launch(Launch::new([1; 3], [32, 1, 1]).input("x", &x).output("out", &mut out)));
        });
        for ops in [1000, 10_000, 100_000] {
            let text = long_kernel(ops);
            group.throughput(Throughput::Elements(ops)).bench_function(
                format!("prepare {ops} ops"),
                |bencher| {
                    bencher.iter(|| interpreter.prepare(refcube_ir::parse(&text)?.kernel("k")?));
                },
            );
        }
    }
    criterion.final_summary();
    Ok(())
}
