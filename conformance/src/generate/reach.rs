//! How much of a program a backend must get right.

use std::ops::AddAssign;

use refcube_interp::{Checks, Options};
use refcube_ir::{ElemType, Error, Instruction, Kernel, Op, Type, Variable, VariableKind};
use serde::{Deserialize, Serialize};

use crate::Program;
use crate::agreement::same_results;
use crate::program::{is_written, locate};

/// Counts of ops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    /// All of them.
    pub ops: u64,
    /// Those whose going wrong would show.
    pub reaching: u64,
}

impl AddAssign for Reach {
    fn add_assign(&mut self, other: Self) {
        (self.ops, self.reaching) = (self.ops + other.ops, self.reaching + other.reaching);
    }
}

/// Spoils each op of `program` in turn, and counts those for which an output then differs. Spoiling inverts every
/// bit of the op's result, or else of its last operand that is a value. An op with neither counts as not reaching.
pub fn reach(program: &Program) -> Result<Reach, Error> {
    // A spoilt loop may not end.
    let options = Options { checks: Checks::Bounds, fuel: 1_000_000, ..Options::default() };
    let (expected, mut written) = (program.interpret(options)?, Vec::new());
    program.kernel().body.walk(&mut |instruction| written.push(is_written(instruction)));
    let shows = |position: usize| {
        let spoilt =
            program.edited(|kernel, _| _ = spoil(kernel, position)).and_then(|it| it.interpret(options));
        spoilt.is_ok_and(|found| !same_results(&expected, &found))
    };
    let reaching = (0..written.len()).filter(|&position| written[position] && shows(position)).count();
    Ok(Reach { ops: program.ops() as u64, reaching: reaching as u64 })
}

fn spoil(kernel: &mut Kernel, mut position: usize) -> Option<()> {
    let (region, at) = locate(&mut kernel.body, &mut position)?;
    let mut fresh = |ty: Type| {
        kernel.names.push(String::new());
        Variable::new(VariableKind::LocalConst { id: kernel.names.len() as u32 - 1 }, ty)
    };
    let instruction = &mut region.body[at];
    let (from, to, at) = match instruction.results.first_mut().filter(|it| it.is_single_assignment()) {
        Some(result) => {
            let exact = fresh(result.ty);
            (exact, std::mem::replace(result, exact), at + 1)
        }
        None => {
            let operand = instruction.operands.iter_mut().rfind(|it| it.is_value())?;
            let spoilt = fresh(operand.ty);
            (std::mem::replace(operand, spoilt), spoilt, at)
        }
    };
    let step = |op, operand, result| Instruction::new(op, vec![operand], vec![result], Default::default());
    let steps = if from.ty.elem() == ElemType::Bool {
        vec![step(Op::Not, from, to)]
    } else {
        let [bits, inverted] =
            [(); 2].map(|()| fresh(Type::vector(from.ty.storage().carrier().bits_type(), from.ty.width())));
        vec![
            step(Op::Reinterpret, from, bits),
            step(Op::Not, bits, inverted),
            step(Op::Reinterpret, inverted, to),
        ]
    };
    region.body.splice(at..at, steps);
    Some(())
}
