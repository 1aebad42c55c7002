//! The traps of libraries and processors, and the hand-vectorised functions.

mod common;

use common::{engines, map};
use refcube_interp::{Checks, Interpreter, Options, SimdLevel};
use refcube_ir::ElemType::*;
use refcube_ir::{Backend, Launch};

#[test]
fn traps() {
    let double = |value: f64| value.to_bits();
    for options in engines() {
        let one = |expression, from, to, bits: &[u64]| {
            map(options, expression, from, to, &bits.chunks(1).collect::<Vec<_>>())[0]
        };
        assert_eq!(one("fma(a, b, c)", F32, F32, &[0x97000800, 0x1cfff001, 0x00010002]), 0x00010001);
        assert_eq!(one("a as f16", F64, F16, &[double(1.0 + 2f64.powi(-11) + 2f64.powi(-40))]), 0x3c01);
        assert_eq!(one("a as bf16", F64, BF16, &[double(1.0 + 2f64.powi(-8) + 2f64.powi(-40))]), 0x3f81);
        assert_eq!(one("a as e5m2", F64, E5M2, &[double(1e6)]), 0x7c, "a plain cast does not saturate");
        assert_eq!(one("a / a", F32, F32, &[0]), 0x7fffffff, "one NaN on every processor");
        assert_eq!(one("sqrt(a)", F64, F64, &[double(-1.0)]), u64::MAX >> 1);
        assert_eq!(one("min(a, b)", F32, F32, &[0, 1 << 31]), 1 << 31);
        assert_eq!(one("max(a, b)", F32, F32, &[0x3f800000, 0xffc00001]), 0x3f800000);
        assert_eq!(one("a << b", U32, U32, &[1, 33]), 0xcdcdcdcd, "the count is not masked");
        assert_eq!(one("a as u32", F32, U32, &[3e9f32.to_bits().into()]), 3_000_000_000);
        assert_eq!(one("a as i32", F32, I32, &[3e9f32.to_bits().into()]), 0xcdcdcdcd);
        assert_eq!(one("a + b", UE8M0, UE8M0, &[127, 0]), 128, "1 + 2^-127 rounds up");
    }
}

/// A function's name, and libm's for f64.
type Function = (&'static str, fn(f64) -> f64);

const ESTIMATED: [Function; 5] =
    [("tanh", libm::tanh), ("exp", libm::exp), ("ln", libm::log), ("sin", libm::sin), ("cos", libm::cos)];
const EXACT: [Function; 5] = [
    ("sqrt", libm::sqrt),
    ("floor", libm::floor),
    ("ceil", libm::ceil),
    ("trunc", libm::trunc),
    ("round_ties_even", libm::roundeven),
];

/// Every `step`th f32, against libm's function rounded once.
fn assert_like_libm(engines: &[Options], (name, function): Function, step: usize) {
    const CHUNK: usize = 1 << 16;
    let text =
        format!("kernel k(x: &[f32], out: &mut [f32]) {{ out[ABSOLUTE_POS] = {name}(x[ABSOLUTE_POS]); }}");
    let module = refcube_ir::parse(&text).unwrap();
    let prepare = |&options: &Options| {
        Interpreter::new(Options { checks: Checks::Bounds, ..options })
            .prepare(module.kernel("k").unwrap())
            .unwrap()
    };
    let (kernels, mut found): (Vec<_>, _) = (engines.iter().map(prepare).collect(), vec![0f32; CHUNK]);
    for start in (0..=u32::MAX).step_by(CHUNK * step) {
        let x: Vec<_> = (0..CHUNK).map(|at| f32::from_bits(start.wrapping_add((at * step) as u32))).collect();
        let rounded = x.iter().map(|&x| function(x.into()) as f32);
        let expected: Vec<_> =
            rounded.map(|y| if y.is_nan() { u32::MAX >> 1 } else { y.to_bits() }).collect();
        for kernel in &kernels {
            let launch =
                Launch::new([CHUNK as u32 / 256, 1, 1], [256, 1, 1]).input("x", &x).output("out", &mut found);
            assert_eq!(kernel.launch(launch).unwrap().findings, []);
            let wrong = (0..CHUNK).find(|&at| found[at].to_bits() != expected[at]);
            assert_eq!(wrong.map(|at| (x[at], found[at], f32::from_bits(expected[at]))), None, "{name}");
        }
    }
}

#[test]
fn hand_vectorised_functions_equal_libm() {
    ESTIMATED.into_iter().chain(EXACT).for_each(|function| assert_like_libm(&engines(), function, 8191));
}

#[test]
#[ignore = "takes minutes, even with --release"]
fn estimates_equal_libm_on_every_f32() {
    let levels: Vec<_> =
        SimdLevel::available().into_iter().map(|simd| Options { simd, ..Options::default() }).collect();
    ESTIMATED.into_iter().for_each(|function| assert_like_libm(&levels, function, 1));
}
