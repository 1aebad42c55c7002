//! What the suite's cases do not show of composite ops: the words of their reports, and refused launches.

mod common;

use refcube_interp::{Checks, Interpreter, Options};
use refcube_ir::{Backend, FindingKind, Launch};

const EARLY: &str = "kernel early(x: &[u32], out: &mut [u32]) {
    shared bar: [barrier; 1];
    shared tile: [u32; 8];
    barrier_init(bar, 0, 1);
    copy_async(tile, 4, x, 1, 4, 4);
    out[0] = slice(tile, 2, 8)[3];
    out[1] = 1;
}
launch early { x = range(8); out = zeros(1); }";

#[test]
fn reports_name_the_source_and_stand_in_its_order() {
    let (_, outcome) = common::run(Options::default(), EARLY);
    let places =
        outcome.findings.iter().map(|it| (it.kind, it.at.spot.line, it.at.variable.as_deref(), it.at.index));
    assert_eq!(
        places.collect::<Vec<_>>(),
        [
            (FindingKind::Misaligned, 5, Some("x"), Some(1)),
            (FindingKind::Race, 6, Some("tile"), Some(5)),
            (FindingKind::OutOfBounds, 7, Some("out"), Some(1)),
        ]
    );
    let report = outcome.findings[1].to_string();
    assert!(
        report.contains("out[0] = slice(tile, 2, 8)[3];") && report.contains("reaches `tile[5]`"),
        "{report}"
    );
}

#[test]
fn without_checks_copies_are_not_watched() {
    let (_, outcome) = common::run(Options { checks: Checks::Bounds, ..Options::default() }, EARLY);
    let kinds: Vec<_> = outcome.findings.iter().map(|it| it.kind).collect();
    assert_eq!(kinds, [FindingKind::Misaligned, FindingKind::OutOfBounds]);
}

#[test]
fn a_grid_is_whole_clusters() {
    let module = refcube_ir::parse("kernel k() { cluster_dim(2, 1, 1); }").unwrap();
    let error =
        Interpreter::default().run(module.kernel("k").unwrap(), Launch::new([3, 1, 1], [1; 3])).unwrap_err();
    assert!(error.message().contains("whole clusters of [2, 1, 1]"), "{error}");
}
