//! What code costs in fuel. The count is fixed by the text, so every engine charges the same.

use refcube_ir::ElemType::{self, F32};
use refcube_ir::op::Effect;
use refcube_ir::{Attribute, Instruction, Op, Region, Variable};

use super::Expander;
use crate::lower::graph::{Kind, Val};

/// The ops in `region`, taken or not, without the bodies of its loops, which pay each time they go round.
pub fn cost(region: &Region) -> u64 {
    region.body.iter().fold(0, |sum, instruction| {
        let inside = if instruction.op.is_loop() { 0 } else { round_cost(instruction) };
        sum.saturating_add(weight(instruction).saturating_mul(1u64.saturating_add(inside)))
    })
}

pub fn round_cost(instruction: &Instruction) -> u64 {
    instruction.regions.iter().map(cost).fold(0, u64::saturating_add)
}

/// An op that moves many items counts once for each.
fn weight(Instruction { op, operands, results, .. }: &Instruction) -> u64 {
    match operands.iter().chain(results).find_map(Variable::matrix) {
        Some(mat) => mat.elements().into(),
        None if *op == Op::CopyRange => operands[4].constant().map_or(1, |count| count.bits.max(1)),
        None => 1,
    }
}

/// Whether cubes can run as one: no unit depends on another or on their order, and every loop counts up to an end.
pub fn is_independent(region: &Region) -> bool {
    let mut is_independent = true;
    region.walk(&mut |Instruction { op, operands, attribute, results, .. }| {
        let is_collective = matches!(op.info().effect, Effect::Plane | Effect::Sync | Effect::Print)
            || *op == Op::Shared
            || *attribute == Attribute::IntendedRace
            || operands.iter().chain(results).any(|it| it.matrix().is_some() || it.ty.storage().is_atomic());
        let counts_up = match (op, attribute) {
            (Op::For, Attribute::Segments([_, 0, _])) => true,
            (Op::For, _) => operands[2].constant().is_some_and(|step| step.as_int() > 0),
            _ => !op.is_loop(),
        };
        is_independent &= counts_up && !is_collective;
    });
    is_independent
}

impl Expander<'_> {
    /// Adds a `for` loop to the most fuel that a cube can use. Returns how often its body can run, in f32.
    pub(super) fn budget(&mut self, elem: ElemType, [start, end, _]: [Val; 3], cost: u64) -> Val {
        let end = self.total(Op::Max, elem, &[start, end]);
        let length = self.total(Op::Sub, elem, &[end, start]);
        let mut rounds = self.cast(Op::Cast, elem.bits_type(), F32, length);
        if let Some(outer) = self.open.most_rounds {
            rounds = self.total(Op::Mul, F32, &[rounds, outer]);
        }
        self.push(Kind::Budget(cost), &[rounds], &[]);
        rounds
    }
}
