//! The library as an outside crate sees it.

mod common;

use refcube_interp::{Checks, Interpreter, Options, PreparedKernel};
use refcube_ir::{
    Backend, Builtin, ElemType, Error, FindingKind, Launch, ModuleBuilder, Op, Prepared, Severity,
};

#[test]
fn findings_point_at_the_line_that_built_the_op() -> Result<(), Box<dyn std::error::Error>> {
    let (mut builder, mut line) = (ModuleBuilder::new(), 0);
    builder.kernel("fill", |k| {
        let out = k.output("out", ElemType::U32);
        line = line!() + 1;
        k.store(out, k.builtin(Builtin::UnitPos), 7u32);
    });
    let mut out = [0u32; 2];
    let outcome = Interpreter::default()
        .run(builder.finish()?.kernel("fill")?, Launch::new([1; 3], [3, 1, 1]).output("out", &mut out))?;
    assert_eq!((out, outcome.findings[0].at.spot.line), ([7, 7], line));
    assert!(outcome.findings[0].to_string().contains(&format!("library.rs:{line}")));
    Ok(())
}

#[test]
fn positions_can_be_u64() -> Result<(), Error> {
    let mut builder = ModuleBuilder::new();
    builder.kernel("count", |k| {
        k.use_u64_indices();
        let (out, position) = (k.output("out", ElemType::U64), k.builtin(Builtin::AbsolutePos));
        k.store(out, position, position);
    });
    let mut out = [9u64; 4];
    let launch = Launch::new([2, 1, 1], [2, 1, 1]).output("out", &mut out);
    assert_eq!(Interpreter::default().run(builder.finish()?.kernel("count")?, launch)?.findings, []);
    assert_eq!(out, [0, 1, 2, 3]);
    Ok(())
}

#[test]
fn the_builder_keeps_its_first_mistake() {
    let (mut builder, mut line) = (ModuleBuilder::new(), 0);
    builder.kernel("wrong", |k| {
        line = line!() + 1;
        let sum = k.op(Op::Add, [1u32.into(), 1f32.into()]);
        k.op(Op::Sqrt, [sum]);
    });
    let error = builder.finish().unwrap_err();
    assert!(
        error.message().contains("`u32` and `f32`") && error.spot().is_some_and(|spot| spot.line == line),
        "{error}"
    );
}

fn prepare(text: &str) -> Result<PreparedKernel, Error> {
    Interpreter::default().load(refcube_ir::parse(text)?.kernel("k")?)
}

#[test]
fn threads_share_a_prepared_kernel() -> Result<(), Error> {
    let prepared = prepare("kernel k(out: &mut [u32], n: u32) { out[0] = n * n; }")?;
    let mut outs = [[0u32]; 4];
    std::thread::scope(|scope| {
        for (out, n) in outs.iter_mut().zip(0u32..) {
            let prepared = &prepared;
            scope.spawn(move || {
                prepared.launch(Launch::new([1; 3], [1; 3]).output("out", out).scalar("n", n))
            });
        }
    });
    assert_eq!(outs, [[0], [1], [4], [9]]);
    Ok(())
}

#[test]
fn wrong_arguments_are_named() -> Result<(), Error> {
    let prepared = prepare("kernel k(out: &mut [u32]) {}")?;
    let refusal = |launch| prepared.launch(launch).unwrap_err().message().to_owned();
    let (launch, mut floats) = (|| Launch::new([1; 3], [1; 3]), [0f32]);
    assert_eq!(refusal(launch()), "`out` has no argument");
    assert_eq!(refusal(launch().input("out", &[0u32])), "`out` is `&mut`, but its buffer is read-only");
    assert_eq!(refusal(launch().output("out", &mut floats)), "`out` holds `u32`, not `f32`");
    assert_eq!(refusal(launch().scalar("other", 1u8)), "`k` has no parameter `other`");
    assert_eq!(refusal(Launch::new([1; 3], [32, 33, 1])), "a cube has at most 1024 units, not 1056");
    Ok(())
}

#[test]
fn a_launch_pauses_and_resumes() -> Result<(), Error> {
    let prepared = prepare("kernel k(out: &mut [u32]) { for i in 0..1000 { out[ABSOLUTE_POS] += i; } }")?;
    let mut out = [0u32; 6];
    let mut running = prepared.start(Launch::new([2, 1, 1], [3, 1, 1]).output("out", &mut out))?;
    let slices = std::iter::repeat_with(|| running.resume(500)).take_while(|is_over| !is_over).count();
    assert_eq!(running.finish().findings, []);
    assert!(out == [499_500; 6] && slices > 10);
    Ok(())
}

#[test]
fn fuel_counts_ops_for_each_cube() {
    // Two ops outside the loop; in each of ten rounds, the loop itself, a store and a yield.
    let text = "kernel k(out: &mut [u32]) { for i in 0..10 { out[CUBE_POS] = i; } } launch k(cubes = 3) { out = zeros(3); }";
    for (options, checks) in
        common::engines().into_iter().flat_map(|it| [(it, Checks::All), (it, Checks::Bounds)])
    {
        let kinds = |fuel| {
            common::run(Options { fuel, checks, ..options }, text)
                .1
                .findings
                .iter()
                .map(|it| it.kind)
                .collect::<Vec<_>>()
        };
        assert_eq!((kinds(32), kinds(31)), (vec![], vec![FindingKind::OutOfFuel]));
    }
}

#[test]
fn unwritten_elements_carry_over_to_the_next_launch() -> Result<(), Error> {
    let (document, mut values) = common::load(
        "kernel evens(x: &mut [u32], out: &mut [u32]) { x[2 * UNIT_POS] = 1; }
        kernel add_one(x: &mut [u32], out: &mut [u32]) { out[UNIT_POS] = x[UNIT_POS] + 1; }
        launch evens(cube_dim = 2) { x = uninit(4); out = uninit(2); }",
    );
    let mut run = |name| Interpreter::default().run(document.module.kernel(name)?, values.launch());
    assert_eq!(run("evens")?.findings, []);
    let finding = &run("add_one")?.findings[0];
    assert_eq!(
        (finding.kind, finding.severity, finding.count),
        (FindingKind::UndefinedValue, Severity::Error, 1)
    );
    assert_eq!(
        finding.related.as_ref().map(|birth| (birth.variable.as_deref(), birth.index)),
        Some((Some("x"), Some(1)))
    );
    Ok(())
}

#[test]
fn only_races_that_no_order_can_change_are_warnings() {
    for (body, expected) in [
        ("out[0] = 1; out[1 + ABSOLUTE_POS] = out[0];", FindingKind::SameValueRace),
        ("out[0] += 1;", FindingKind::Race),
        ("if UNIT_POS == 0 { out[0] = 1; } out[1 + ABSOLUTE_POS] = out[0];", FindingKind::Race),
        ("out[0] = CUBE_POS;", FindingKind::Race),
    ] {
        let text = format!(
            "kernel k(out: &mut [u32]) {{ {body} }} launch k(cubes = 2, cube_dim = 40) {{ out = zeros(81); }}"
        );
        let worst = common::run(Options::default(), &text).1.findings.iter().map(|it| it.kind).min();
        assert_eq!(worst, Some(expected), "{body}");
    }
}
