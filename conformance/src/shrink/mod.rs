//! Makes a failing program smaller: its kernel, its launch and its inputs.
//!
//! ```
//! use refcube_conformance::{generate::Generator, shrink::Shrinker};
//!
//! let stores = |program: &refcube_conformance::Program| program.to_string().contains("] = ");
//! let mut shrinker = Shrinker::new(Generator::default().from_seed(1), Default::default())?;
//! while let Some(candidate) = shrinker.propose() {
//!     if stores(&candidate) {
//!         shrinker.accept(candidate);
//!     }
//! }
//! assert_eq!(shrinker.best().ops(), 1);
//! # Ok::<(), refcube_ir::Error>(())
//! ```

mod buffers;
mod kernel;
mod launch;
mod recording;
mod tidy;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use refcube_interp::{Checks, Options};
use refcube_ir::{Case, Data, Error, FindingKind, Kernel, Op, VariableKind};

use self::recording::Recording;
use crate::Program;

/// A change that may or may not leave a valid program. It gives `None` where it does not apply.
type Edit = Box<dyn Fn(&mut Kernel, &mut Case, &Subject) -> Option<()>>;

/// Coarse ones first. Each lists its edits of a program.
const PASSES: [fn(&Program) -> Vec<Edit>; 10] = [
    kernel::drop_outputs,
    kernel::observe_earlier,
    kernel::cut,
    kernel::unwrap_regions,
    kernel::drop_results,
    kernel::forward_operands,
    kernel::rewrite,
    launch::fewer_units,
    launch::shorter_buffers,
    launch::plainer_data,
];

/// The program that is being edited.
struct Subject {
    program: Program,
    options: Options,
    recording: OnceCell<Recording>,
}

impl Subject {
    fn recording(&self) -> &Recording {
        self.recording.get_or_init(|| Recording::of(&self.program, self.options))
    }
}

/// Proposes smaller and smaller programs, and is told which of them still fail.
pub struct Shrinker {
    subject: Subject,
    size: [u64; 6],
    /// The kinds of finding that the first program has. No proposal has any other.
    tolerated: BTreeSet<FindingKind>,
    pass: usize,
    edits: Vec<Edit>,
    /// How many of those were tried.
    tried: usize,
    has_progressed: bool,
    /// Whether a whole round has found nothing, so that code which does nothing may be what matters.
    is_stuck: bool,
}

impl Shrinker {
    /// The error is the program's own: it cannot be launched.
    pub fn new(program: Program, options: Options) -> Result<Self, Error> {
        let options = Options { checks: Checks::All, ..options };
        let kinds = |fuel| -> Result<BTreeSet<_>, Error> {
            Ok(program.interpret(Options { fuel, ..options })?.1.findings.iter().map(|it| it.kind).collect())
        };
        // Many edits make a loop endless, so none gets much more fuel than the original needs.
        let mut fuel = options.fuel.min(1 << 14);
        while fuel < options.fuel && kinds(fuel)?.contains(&FindingKind::OutOfFuel) {
            fuel = options.fuel.min(fuel.saturating_mul(8));
        }
        let tolerated = kinds(fuel)?;
        let program = program.edited(|_, case| case.expectations.clear())?;
        Ok(Self {
            size: size(&program),
            edits: PASSES[0](&program),
            subject: Subject { program, options: Options { fuel, ..options }, recording: OnceCell::new() },
            tolerated,
            pass: 0,
            tried: 0,
            has_progressed: false,
            is_stuck: false,
        })
    }

    /// The smallest that was accepted.
    pub fn best(&self) -> &Program {
        &self.subject.program
    }

    /// The next valid program that is smaller than the best and has no new kind of finding, until there is none.
    pub fn propose(&mut self) -> Option<Program> {
        loop {
            while self.tried >= self.edits.len() {
                self.next_pass()?;
            }
            self.tried += 1;
            if let Some(candidate) = self.candidate(&self.edits[self.tried - 1]) {
                return Some(candidate);
            }
        }
    }

    /// Goes on from a proposal that still fails.
    pub fn accept(&mut self, program: Program) {
        (self.size, self.edits) = (size(&program), PASSES[self.pass](&program));
        (self.subject.program, self.subject.recording) = (program, OnceCell::new());
        (self.tried, self.has_progressed) = (self.tried.saturating_sub(1), true);
    }

    fn next_pass(&mut self) -> Option<()> {
        if self.pass + 1 == PASSES.len() && !std::mem::take(&mut self.has_progressed) {
            (!self.is_stuck).then_some(())?;
            self.is_stuck = true;
        }
        self.pass = (self.pass + 1) % PASSES.len();
        (self.edits, self.tried) = (PASSES[self.pass](self.best()), 0);
        Some(())
    }

    fn candidate(&self, edit: &Edit) -> Option<Program> {
        let mut applied = None;
        let edited = self.best().edited(|kernel, case| applied = edit(kernel, case, &self.subject)).ok()?;
        let tidied = tidy::tidy(&applied.map(|()| edited)?, !self.is_stuck)?;
        (size(&tidied) < self.size).then_some(())?;
        let (_, outcome) = tidied.interpret(self.subject.options).ok()?;
        outcome.findings.iter().all(|it| self.tolerated.contains(&it.kind)).then_some(tidied)
    }
}

/// Compared in order: ops, those that do more than fetch, parameters, units, elements, and elements that are not 0.
fn size(program: &Program) -> [u64; 6] {
    let (kernel, case, mut intricacy) = (program.kernel(), program.case(), 0);
    kernel.body.walk(&mut |it| {
        let is_mutable = it.results.iter().any(|result| matches!(result.kind, VariableKind::LocalMut { .. }));
        intricacy += u64::from(it.op != Op::Load) + u64::from(is_mutable) + it.results.len() as u64;
    });
    let (mut elements, mut busy) = (0, 0);
    for (_, data) in &case.arguments {
        match data {
            Data::List(bits) => {
                elements += bits.len() as u64;
                busy += bits.iter().filter(|&&bits| bits != 0).count() as u64;
            }
            Data::Fill(_, shape) => {
                elements += shape.iter().fold(1u64, |all, &it| all.saturating_mul(it as u64))
            }
            Data::Partial(_) | Data::File(_) | Data::Alias(..) => {}
        }
    }
    [program.ops() as u64, intricacy, kernel.params().len() as u64, launch::total_units(case), elements, busy]
}

/// Ranges that cover `0..length` in halves, then quarters and so on, last first, down to `least` long.
fn chunks(length: usize, least: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let sizes = std::iter::successors(Some(length.div_ceil(2).max(1)), move |&size| {
        (size > least.max(1)).then(|| size.div_ceil(2))
    });
    sizes.flat_map(move |size| {
        (0..length).step_by(size).rev().map(move |start| start..length.min(start + size))
    })
}
