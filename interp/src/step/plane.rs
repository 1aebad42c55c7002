//! Ops across the active lanes of each plane.

use alloc::boxed::Box;

use refcube_ir::{ConstantScalarValue, ElemType, Location, Op, limits};

use super::{Step, step};
use crate::check::{Cause, Origin};
use crate::engine::{Machine, Mask, Reg, Regs, ones};
use crate::scalar::{OnBits, combiner};

const MOST: usize = limits::PLANE_DIM as usize;

pub fn plane(op: Op, elem: ElemType, args: Regs, outs: Regs, location: Location) -> Box<dyn Step> {
    let out = outs[0];
    let (fold, combine) = match op {
        Op::PlaneElect | Op::PlaneBallot => return step(move |m| vote(m, args.first().copied(), &outs)),
        Op::PlaneAll => (Fold::All, Op::And),
        Op::PlaneAny => (Fold::All, Op::Or),
        Op::PlaneSum => (Fold::All, Op::Add),
        Op::PlaneProd => (Fold::All, Op::Mul),
        Op::PlaneMin => (Fold::All, Op::Min),
        Op::PlaneMax => (Fold::All, Op::Max),
        Op::PlaneInclusiveSum => (Fold::Inclusive, Op::Add),
        Op::PlaneInclusiveProd => (Fold::Inclusive, Op::Mul),
        Op::PlaneExclusiveSum => (Fold::Exclusive(0), Op::Add),
        Op::PlaneExclusiveProd => (Fold::Exclusive(ConstantScalarValue::from_int(elem, 1).bits), Op::Mul),
        _ => return step(move |m| shuffle(m, op, elem, [args[0], args[1], out], location)),
    };
    let combine = combiner(combine, elem);
    step(move |m| fold.run(m, args[0], out, &*combine))
}

/// `plane_elect` has no condition.
fn vote(m: &mut Machine<'_>, condition: Option<Reg>, outs: &[Reg]) {
    let holds = condition.map_or(Mask::NONE, |condition| m.registers.mask(condition));
    for (lanes, present) in m.geometry.planes(m.active.mask) {
        let ballot = holds.window(lanes.clone()) & present;
        for (word, &out) in outs.iter().enumerate() {
            for at in ones(present) {
                let is_first = at == present.trailing_zeros() as usize;
                let bits = if condition.is_some() {
                    ballot.unbounded_shr(32 * word as u32)
                } else {
                    is_first.into()
                };
                m.registers.set(out, lanes.start + at, bits);
            }
            if m.taint.is_on {
                let voters = present & u64::from(u32::MAX).unbounded_shl(32 * word as u32);
                let origin =
                    condition.and_then(|condition| m.taint.first_among(condition, lanes.start, voters));
                ones(present).for_each(|at| m.taint.set(out, lanes.start + at, origin.map(Origin::mixed)));
            }
        }
    }
}

fn shuffle(
    m: &mut Machine<'_>,
    op: Op,
    elem: ElemType,
    [value, selector, out]: [Reg; 3],
    location: Location,
) {
    for (lanes, present) in m.geometry.planes(m.active.mask) {
        let selected = |m: &Machine<'_>, at: usize| m.registers.get(selector, lanes.start + at);
        let first = selected(m, present.trailing_zeros() as usize);
        let is_disputed = op == Op::PlaneBroadcast && ones(present).any(|at| selected(m, at) != first);
        for at in ones(present) {
            let (lane, operand) = (lanes.start + at, selected(m, at));
            let from = match op {
                Op::PlaneShuffleXor => at as u64 ^ operand,
                Op::PlaneShuffleUp => (at as u64).wrapping_sub(operand),
                Op::PlaneShuffleDown => at as u64 + operand,
                _ => operand,
            };
            let source =
                (!is_disputed && from < 64 && present >> from & 1 != 0).then(|| lanes.start + from as usize);
            let bits = source
                .map_or(ConstantScalarValue::undefined(elem).bits, |source| m.registers.get(value, source));
            m.registers.set(out, lane, bits);
            if m.taint.is_on || (source.is_none() && m.program.has_checks()) {
                let cause = if is_disputed { Cause::Broadcast } else { Cause::Shuffle };
                let moved =
                    source.map_or(Some(Origin::new(cause, location)), |source| m.taint.origin(value, source));
                m.taint.set(out, lane, m.taint.origin(selector, lane).map(Origin::mixed).or(moved));
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Fold {
    All,
    Inclusive,
    /// With what the first lane gets.
    Exclusive(u64),
}

impl Fold {
    fn run(self, m: &mut Machine<'_>, value: Reg, out: Reg, combine: &dyn OnBits) {
        for (lanes, present) in m.geometry.planes(m.active.mask) {
            let mut values = [0; MOST];
            ones(present).for_each(|at| values[at] = m.registers.get(value, lanes.start + at));
            let values = &mut values[..lanes.len()];
            match self {
                Self::All => butterfly(values, present, combine),
                _ => scan(values, present, combine),
            }
            let mut before = if let Self::Exclusive(first) = self { first } else { 0 };
            for at in ones(present) {
                let (bits, inputs) = match self {
                    Self::All => (values[0], u64::MAX),
                    Self::Inclusive => (values[at], u64::MAX >> (63 - at)),
                    Self::Exclusive(_) => (core::mem::replace(&mut before, values[at]), (1 << at) - 1),
                };
                m.registers.set(out, lanes.start + at, bits);
                if m.taint.is_on {
                    let origin = m.taint.first_among(value, lanes.start, present & inputs);
                    m.taint.set(out, lanes.start + at, origin.map(Origin::mixed));
                }
            }
        }
    }
}

/// Joins `values[from]` into `values[to]`. A place that no active lane has reached counts for nothing.
#[inline(always)]
fn join(values: &mut [u64], filled: &mut u64, to: usize, from: usize, combine: &dyn OnBits) {
    if *filled >> from & 1 != 0 {
        values[to] =
            if *filled >> to & 1 != 0 { combine.apply(values[from], values[to], 0) } else { values[from] };
        *filled |= 1 << to;
    }
}

/// Leaves the total in `values[0]`: pairs at distance 1, then 2, then 4.
fn butterfly(values: &mut [u64], mut filled: u64, combine: &dyn OnBits) {
    for distance in (0..values.len().next_power_of_two().ilog2()).map(|level| 1 << level) {
        for to in (0..values.len() - distance).step_by(2 * distance) {
            join(values, &mut filled, to, to + distance, combine);
        }
    }
}

/// Every place takes in the one at distance 1 below it, then 2, then 4.
fn scan(values: &mut [u64], mut filled: u64, combine: &dyn OnBits) {
    for distance in (0..values.len().next_power_of_two().ilog2()).map(|level| 1 << level) {
        for to in (distance..values.len()).rev() {
            join(values, &mut filled, to, to - distance, combine);
        }
    }
}
