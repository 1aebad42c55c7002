//! Our IR to CubeCL's and back gives the same results on the interpreter.

use std::collections::HashSet;

use refcube_conformance::generate::{Generator, Settings};
use refcube_conformance::trial::{Fate, try_one};
use refcube_conformance::{Verdict, judge, suite};
use refcube_cubecl::export::CubeclBackend;
use refcube_ir::{Backend, Op};

fn backend() -> CubeclBackend {
    CubeclBackend::new(refcube_cubecl::Settings::default().client().unwrap(), Default::default())
}

/// Every written case, and one swept case for each op and type.
#[test]
fn cases_of_the_suite() {
    let (backend, mut entries) = (backend(), suite::entries());
    let swept = entries.split_off(entries.partition_point(|entry| entry.subject.is_none()));
    let (mut passed, mut failed) = (HashSet::new(), Vec::new());
    let mut is_supported = |entry: &suite::Entry| match judge(&backend, entry) {
        Verdict::Passed => passed.insert((entry.subject.map(|(op, _)| op), entry.name.clone())),
        Verdict::Failed(why) => {
            failed.push(format!("{}: {why}", entry.name));
            true
        }
        Verdict::Unsupported(_) => false,
    };
    entries.iter().for_each(|entry| _ = is_supported(entry));
    let has_type = |entry: &suite::Entry| {
        entry.subject.is_some_and(|(op, ty)| {
            backend.device().ops.contains(&op) && backend.device().types.contains(&ty.elem_type())
        })
    };
    let swept: Vec<_> = swept.into_iter().filter(has_type).collect();
    for (turn, group) in swept.chunk_by(|a, b| a.subject == b.subject).enumerate() {
        // Widths, literals and targets take turns.
        group.iter().cycle().skip(5 * turn % group.len()).take(group.len()).any(&mut is_supported);
    }
    assert_eq!(failed, Vec::<String>::new());

    let ops: HashSet<Op> = passed.iter().filter_map(|(op, _)| *op).collect();
    let untested: Vec<_> =
        swept.iter().filter(|it| it.subject.is_some_and(|(op, _)| !ops.contains(&op))).collect();
    assert!(untested.is_empty(), "{}", untested[0].name);
    assert!(passed.iter().filter(|(op, _)| op.is_none()).count() >= 40, "few written cases ran");
}

#[test]
fn generated_programs() {
    let backend = backend();
    let generator = Generator::new(backend.device(), Settings::default()).unwrap();
    for seed in 0..300 {
        let program = generator.from_seed(seed);
        assert_eq!(try_one(&backend, Default::default(), &program), Fate::Agreed, "seed {seed}:\n{program}");
    }
}
