//! A backend that differs from the reference passes if it says so, and fails if it does not.

use std::collections::BTreeSet;

use refcube_conformance::agreement::{Reference, Terms};
use refcube_conformance::report::Report;
use refcube_conformance::suite;
use refcube_interp::{Interpreter, Options};
use refcube_ir::{
    Backend, Capabilities, DeviceInfo, Document, ElemType, Error, Launch, Op, Outcome, Prepared, UlpBound,
    VerifiedKernel,
};

/// It flushes what f32 `+`, `-`, `*` and `/` give, has planes of 64, and lacks f64.
struct Quirky(DeviceInfo);

struct WidePlanes(Box<dyn Prepared>);

impl Backend for Quirky {
    fn device(&self) -> &DeviceInfo {
        &self.0
    }

    fn prepare(&self, kernel: VerifiedKernel<'_>) -> Result<Box<dyn Prepared>, Error> {
        let mut module = kernel.isolate().into_module();
        let mut text = String::new();
        // One op a line, so each result can be flushed where it is printed.
        refcube_ir::pass::to_versioned(&mut module.kernels[0]);
        let mut flushed = BTreeSet::new();
        let printed = refcube_ir::parse(&module.verify()?.to_string())?;
        printed.kernels[0].body.walk(&mut |it| {
            let is_f32 = it
                .results
                .first()
                .is_some_and(|result| result.is_value() && result.ty.elem() == ElemType::F32);
            flushed.extend(
                (is_f32 && matches!(it.op, Op::Add | Op::Sub | Op::Mul | Op::Div))
                    .then_some(it.location.line),
            );
        });
        for (line, number) in printed.sources[0].text.lines().zip(1..) {
            text += &match line.split_once(" = ").filter(|_| flushed.contains(&number)) {
                Some((target, value)) => format!(
                    "let exact = {value} {target} = select(abs(exact) < 1.17549435e-38, exact * 0.0, exact);\n"
                ),
                None => format!("{line}\n"),
            };
        }
        if text.contains("f64") && kernel.params().any(|(_, param)| param.ty.elem() == ElemType::F64) {
            return Err(Error::unsupported("no f64"));
        }
        Ok(Box::new(WidePlanes(
            Interpreter::default().prepare(refcube_ir::parse(&text)?.kernel(&kernel.name)?)?,
        )))
    }
}

impl Prepared for WidePlanes {
    fn launch(&self, launch: Launch<'_>) -> Result<Outcome, Error> {
        self.0.launch(Launch { plane_dim: Some(64), ..launch })
    }
}

fn run(declare: impl FnOnce(&mut DeviceInfo)) -> Report {
    let mut device =
        DeviceInfo { capabilities: Capabilities::default(), ..Interpreter::default().device().clone() };
    declare(&mut device);
    let mut entries = suite::entries();
    entries.retain(|entry| {
        entry.subject.is_none_or(|(op, ty)| {
            op != Op::MatrixMma && matches!(ty.elem_type(), ElemType::F32 | ElemType::F64)
        })
    });
    Report::run(&Quirky(device), entries, |_| {})
}

#[test]
fn quirks_pass_only_where_they_are_declared() {
    type Change = fn(&mut DeviceInfo);
    let quirks: [(Change, &str); 3] = [
        (|device| device.capabilities.flushes_subnormals = true, "sweep/mul/f32/x1/loaded"),
        (
            |device| (device.plane_dim, device.plane_dim_range) = (64, (64, 64)),
            "sweep/plane_sum/f32/x1/loaded",
        ),
        (|device| device.types.retain(|&elem| elem != ElemType::F64), "sweep/add/f64/x1/loaded"),
    ];
    let honest = run(|device| quirks.iter().for_each(|(declare, _)| declare(device)));
    assert_eq!(honest.failures().collect::<Vec<_>>(), []);
    assert!(honest.passed() > 500 && honest.unsupported().keys().any(|why| why.contains("lacks `f64`")));
    for (hidden, (_, case)) in quirks.iter().enumerate() {
        let report = run(|device| {
            quirks
                .iter()
                .enumerate()
                .filter(|(at, _)| *at != hidden)
                .for_each(|(_, (declare, _))| declare(device))
        });
        assert!(report.failures().any(|(name, _)| name == *case), "{case}");
    }
}

/// How many elements are compared, or `None` if that is inconclusive, where `exp` is not exact and order is free.
fn compared(body: &str) -> Option<u64> {
    let text = format!(
        "kernel k(out: &mut [atomic<u32>]) {{ {body} }} launch k(cubes = 2, cube_dim = 2) {{ out = zeros(8); }}"
    );
    let document = Document::parse("k.cube", &text).unwrap();
    let kernel = document.module.kernel("k").unwrap();
    let values = document.cases[0].values(&kernel, |_, _, _| unreachable!()).unwrap();
    let capabilities = Capabilities {
        ulp_bounds: vec![UlpBound { op: Op::Exp, elem: ElemType::F32, ulps: 1 }],
        ..Capabilities::default()
    };
    let reference =
        Reference::new(Options::default(), kernel, &values, &[&capabilities], Terms::default()).unwrap();
    let comparison = reference.compare(&reference.values, "");
    comparison.inconclusive.is_none().then_some(comparison.compared)
}

#[test]
fn only_what_an_inexact_op_reaches_is_left_out() {
    assert_eq!(compared("out[ABSOLUTE_POS] = select(UNIT_POS == 0, exp(1.0), 2.0) as u32;"), Some(6));
    assert_eq!(compared("if exp(1.0) > 2.0 { out[ABSOLUTE_POS] = 1; }"), None);
    assert_eq!(compared("atomic_add(out, 0, 1);"), Some(8));
    assert_eq!(compared("out[1 + ABSOLUTE_POS] = atomic_add(out, 0, 1);"), Some(4));
    assert_eq!(compared("atomic_store(out, 0, ABSOLUTE_POS);"), Some(7));
    assert_eq!(
        compared(
            "atomic_add(out, CUBE_POS, 1); sync_cube(); out[2 + ABSOLUTE_POS] = atomic_load(out, CUBE_POS);"
        ),
        Some(8)
    );
}

#[test]
fn printed_text_is_compared_unless_an_inexact_value_reaches_it() {
    let capabilities = Capabilities {
        ulp_bounds: vec![UlpBound { op: Op::Exp, elem: ElemType::F32, ulps: 1 }],
        ..Capabilities::default()
    };
    for (printed, is_compared) in [("2.0", true), ("out[0]", false)] {
        let text = format!(
            "kernel k(out: &mut [f32]) {{ out[0] = exp(1.0); printf(\"%f\", {printed}); }} launch k {{ out = [0]; }}"
        );
        let program = refcube_conformance::Program::parse(&text).unwrap();
        let values = program.values().unwrap();
        let reference =
            Reference::new(Options::default(), program.kernel(), &values, &[&capabilities], Terms::default())
                .unwrap();
        assert_eq!(reference.compare(&reference.values, "other").is_mismatch(), is_compared);
    }
}

#[test]
fn special_floats_are_left_out_only_where_that_is_declared() {
    let text = "kernel k(x: &[f32], out: &mut [u32]) { out[UNIT_POS] =
        reinterpret<u32>(x[UNIT_POS] * 0.0 + x[UNIT_POS] * 3e38); }
        launch k(cube_dim = 3) { x = [1, 2, inf]; out = zeros(3); }";
    let program = refcube_conformance::Program::parse(text).unwrap();
    for (assumes_finite, keeps_nan_bits, compared) in [(false, true, 3), (false, false, 2), (true, true, 1)] {
        let capabilities = Capabilities { assumes_finite, keeps_nan_bits, ..Capabilities::default() };
        let (values, terms) = (program.values().unwrap(), Terms::default());
        let reference =
            Reference::new(Options::default(), program.kernel(), &values, &[&capabilities], terms).unwrap();
        assert_eq!(reference.compare(&reference.values, "").compared, compared);
    }
}

#[test]
fn an_input_counts_only_if_it_has_changed() {
    let text =
        "kernel k(x: &[f32], out: &mut [f32]) { out[0] = exp(x[0]); } launch k { x = [1, 2]; out = [0]; }";
    let program = refcube_conformance::Program::parse(text).unwrap();
    let capabilities = Capabilities {
        ulp_bounds: vec![UlpBound { op: Op::Exp, elem: ElemType::F32, ulps: 1 }],
        ..Capabilities::default()
    };
    let values = program.values().unwrap();
    let reference =
        Reference::new(Options::default(), program.kernel(), &values, &[&capabilities], Terms::default())
            .unwrap();
    assert!(
        reference
            .compare(&reference.values, "")
            .to_string()
            .starts_with("no output was compared; 1 are left")
    );
    let spoilt =
        refcube_conformance::Program::parse(&text.replace("[1, 2]", "[1, 3]")).unwrap().values().unwrap();
    assert!(reference.compare(&spoilt, "").to_string().contains("`x[1]` is 3.0"));
}
