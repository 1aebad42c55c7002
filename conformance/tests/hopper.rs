//! Holds the interpreter to what a Hopper GPU answered. `docs/backends.md` has the command that records it.

use std::collections::HashSet;

use refcube_conformance::recorded::Recording;
use refcube_conformance::report::Report;
use refcube_conformance::{Verdict, suite};
use refcube_ir::Op;

#[test]
fn the_interpreter_agrees_on_every_op_and_kind_of_variable() {
    let recording = Recording::from_bytes(include_bytes!("data/hopper.bin")).unwrap();
    let mut entries = suite::entries();
    entries.retain(|entry| !entry.name.contains("m16n16k16"));
    let report = Report::run(&recording, entries, |_| {});
    assert_eq!(report.failures().take(10).collect::<Vec<_>>(), []);
    assert!(report.passed() >= 5000);

    let (mut ops, mut kinds) = (HashSet::from([Op::Module, Op::Kernel]), HashSet::new());
    for ran in report.cases.iter().filter(|ran| ran.verdict == Verdict::Passed) {
        ran.entry.document(32).unwrap().module.kernels[0].body.walk(&mut |instruction| {
            ops.insert(instruction.op);
            kinds.extend(instruction.operands.iter().map(|operand| std::mem::discriminant(&operand.kind)));
        });
    }
    assert_eq!(
        (Op::ALL.iter().filter(|op| !ops.contains(op)).collect::<Vec<_>>(), kinds.len()),
        // Hopper has no scaled product.
        (vec![&Op::MmaScaled], 13)
    );
}
