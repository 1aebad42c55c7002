//! What a campaign does with a mismatch: runs it again, shrinks it and names its group.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use refcube_interp::Options;
use refcube_ir::op::{Effect, Slot};
use refcube_ir::{Backend, Error, Instruction, Op};

use super::tally::Example;
use crate::Program;
use crate::shrink::Shrinker;
use crate::trial::{Fate, Symptom, try_all, try_one};

/// How often a mismatch is run again, to see whether it is flaky.
const RERUNS: usize = 3;
/// A backend that hangs would otherwise take its time-out for each of many candidates.
const LONGEST_SHRINK: Duration = Duration::from_secs(300);
/// A message may be a compiler's whole log.
const LONGEST_MESSAGE: usize = 2000;

const KNOWN_GOOD: &str = "kernel copy(x: &[u32], out: &mut [u32]) { out[UNIT_POS] = x[UNIT_POS]; }
launch copy { x = [7]; out = [0]; }";

/// Fails if the backend is in no state to have its mismatches counted.
pub fn check_health(backend: &dyn Backend) -> Result<(), Error> {
    let (program, mut last) = (Program::parse(KNOWN_GOOD)?, String::new());
    for _ in 0..RERUNS {
        match try_one(backend, Options::default(), &program) {
            Fate::Agreed => return Ok(()),
            Fate::Inconclusive(why) | Fate::Failed(_, why) => last = why,
        }
    }
    Err(Error::unsupported(format!("the backend fails a kernel that only copies one u32: {last}")))
}

/// A mismatch that has been looked into.
pub struct Case {
    pub group: String,
    /// With the text of its file, unless the group has no use for another.
    pub example: Option<(Example, String)>,
}

pub struct Triage<'a> {
    pub backend: &'a dyn Backend,
    /// Whether the group of this name needs no more examples.
    pub is_settled: &'a dyn Fn(&str) -> bool,
}

impl Triage<'_> {
    pub fn look_into(
        &self,
        number: u64,
        program: &Program,
        symptom: Symptom,
        message: &str,
    ) -> Result<Case, Error> {
        // The generator vouches for the order of a program's atomics, but not for what shrinking leaves of them.
        let fails = |program: &Program, is_order_free| match try_all(
            self.backend,
            Options::default(),
            &[program],
            is_order_free,
        )
        .remove(0)
        {
            Fate::Failed(found, message) if found == symptom => Some(message),
            _ => None,
        };
        let again = (0..RERUNS).filter_map(|_| fails(program, true)).count();
        check_health(self.backend)?;
        let kind = if again == RERUNS { symptom.to_string() } else { format!("flaky-{symptom}") };
        if again == 0 {
            return self.case(number, kind, program, message);
        }

        let (mut shrinker, start) = (Shrinker::new(program.clone(), Options::default())?, Instant::now());
        let (mut group, mut message) = (group_name(&kind, program), message.to_owned());
        let tries = if again == RERUNS { 1 } else { RERUNS };
        // It is shrunk only as far as it takes to see that its group has enough examples.
        while !(self.is_settled)(&group) && start.elapsed() < LONGEST_SHRINK {
            let Some(candidate) = shrinker.propose() else { break };
            if let Some(found) = (0..tries).find_map(|_| fails(&candidate, false)) {
                (group, message) = (group_name(&kind, &candidate), found);
                shrinker.accept(candidate);
            }
        }
        // A backend that broke down meanwhile has failed every candidate.
        check_health(self.backend)?;
        self.case(number, group, shrinker.best(), &message)
    }

    fn case(&self, number: u64, group: String, program: &Program, message: &str) -> Result<Case, Error> {
        if (self.is_settled)(&group) {
            return Ok(Case { group, example: None });
        }
        let message = &message[..message.floor_char_boundary(LONGEST_MESSAGE)];
        let heading = format!("{group}, from program {number}, on {}\n{message}", self.backend.device().name);
        let text = program.with_expectations(Options::default())?.to_file(&heading);
        Ok(Case {
            group,
            example: Some((Example { program: number, ops: program.ops(), message: message.into() }, text)),
        })
    }
}

/// `kind`, then each op with its types. Those that nearly every kernel has count only where there are no others.
fn group_name(kind: &str, program: &Program) -> String {
    let (mut telling, mut common) = (BTreeSet::new(), BTreeSet::new());
    let (kernel, mut returns) = (program.kernel(), 0);
    kernel.body.walk(&mut |instruction| match instruction.op {
        Op::Yield => {}
        Op::Return => returns += 1,
        Op::Load | Op::Store | Op::Copy | Op::Printf => _ = common.insert(feature(instruction)),
        op if op.info().effect == Effect::Declare => _ = common.insert(feature(instruction)),
        _ => _ = telling.insert(feature(instruction)),
    });
    // One ends every kernel.
    telling.extend((returns > 1).then(|| Op::Return.to_string()));
    let features = if telling.is_empty() { common } else { telling };
    [kind.into()].into_iter().chain(features).collect::<Vec<String>>().join("+")
}

/// Such as `if`, `add.f16` or `cast.f32.u8`.
fn feature(Instruction { op, operands, results, regions, .. }: &Instruction) -> String {
    let signature = op.info().signature;
    let subject =
        signature.operands.iter().zip(operands).find(|(slot, _)| slot.binds()).map(|(_, operand)| operand);
    let stated = results.first().filter(|_| signature.result == Some(Slot::Stated));
    let types = subject.into_iter().chain(stated).filter(|_| regions.is_empty());
    types.fold(op.name().into(), |name, it| format!("{name}.{}", it.ty.elem()))
}
