//! Ops from values to a value.

use cubecl_core::prelude::{Scope, broadcast_value, cast_value, reinterpret_value};
use cubecl_ir::dialect::general::SelectOp;
use cubecl_ir::dialect::plane::BroadcastOp;
use cubecl_ir::dialect::vector::{
    CompositeExtractOp, CompositeInsertOp, VectorExtractDynamicOp, VectorInsertDynamicOp,
};
use cubecl_ir::prelude::Value;
use refcube_ir::{ElemType, Instruction, Op, Type, Variable};

use super::kernel::Exporter;
use super::table::apply;
use super::types::{repeated, stored, their_type};

pub fn select(scope: &Scope, condition: Value, then: Value, otherwise: Value) -> Value {
    scope.register_with_result(&SelectOp::new(scope.ctx_mut(), condition, then, otherwise))
}

fn elements(scope: &Scope, value: Value, width: u32) -> Vec<Value> {
    let element = |at| scope.register_with_result(&CompositeExtractOp::new(scope.ctx_mut(), value, at));
    if width == 1 { vec![value] } else { (0..width as usize).map(element).collect() }
}

/// A kernel builds a vector by inserting into one.
pub fn join(scope: &Scope, elements: &[Value]) -> Value {
    (1..elements.len()).fold(broadcast_value(scope, elements[0], elements.len()), |vector, at| {
        scope.register_with_result(&CompositeInsertOp::new(scope.ctx_mut(), vector, elements[at], at))
    })
}

/// `divisor`, or 1 where the quotient is undefined. Our kernels may drop such a quotient; CubeCL's may trap on it.
fn safe_divisor(scope: &Scope, ty: Type, dividend: Value, divisor: Value) -> Value {
    let (elem, one) = (ty.elem(), repeated(scope, ty, 1));
    if !elem.is_signed_int() {
        return apply(scope, Op::Max, elem, &[divisor, one]);
    }
    let is = |value, number| apply(scope, Op::Eq, elem, &[value, repeated(scope, ty, number)]);
    let overflows = [is(dividend, *elem.int_range().start()), is(divisor, -1)];
    let cases = [is(divisor, 0), apply(scope, Op::And, ElemType::Bool, &overflows)];
    select(scope, apply(scope, Op::Or, ElemType::Bool, &cases), one, divisor)
}

impl Exporter<'_> {
    pub(super) fn compute(&self, scope: &Scope, instruction: &Instruction) -> Value {
        let Instruction { op, operands, results, .. } = instruction;
        let (op, to, t) = (*op, results[0].ty, operands.first().unwrap_or(&results[0]).ty);
        let (mut values, elem, width) = (self.values(scope, operands), t.elem(), t.width());
        let known = |at: usize| operands.get(at).and_then(Variable::constant);
        let of = |op, operands: &[Value]| apply(scope, op, elem, operands);
        match op {
            // Any value will do, and a compiler may do more with an undefined one than we allow.
            Op::Undefined => repeated(scope, to, 0),
            Op::Cast => cast_value(scope, values[0], their_type(scope, to)),
            Op::Reinterpret => reinterpret_value(scope, values[0], their_type(scope, to)),
            Op::Splat => broadcast_value(scope, values[0], to.width() as usize),
            Op::Select if width == to.width() => select(scope, values[0], values[1], values[2]),
            Op::Select => {
                select(scope, broadcast_value(scope, values[0], to.width() as usize), values[1], values[2])
            }
            Op::Vector => {
                let parts =
                    operands.iter().zip(values).map(|(it, value)| elements(scope, value, it.ty.width()));
                join(scope, &parts.flatten().collect::<Vec<_>>())
            }
            Op::Extract | Op::Sum if width == 1 => values[0],
            Op::Insert if width == 1 => values[2],
            Op::Extract | Op::Insert => {
                let (ctx, vector) = (scope.ctx_mut(), values[0]);
                let fixed = known(1).map(|at| at.bits as usize).filter(|&at| at < width as usize);
                let at = || self.index(scope, &operands[1]);
                match (fixed, values.get(2)) {
                    (Some(at), None) => scope.register_with_result(&CompositeExtractOp::new(ctx, vector, at)),
                    (None, None) => {
                        scope.register_with_result(&VectorExtractDynamicOp::new(ctx, vector, at()))
                    }
                    (Some(at), Some(&new)) => {
                        scope.register_with_result(&CompositeInsertOp::new(ctx, vector, new, at))
                    }
                    (None, Some(&new)) => {
                        scope.register_with_result(&VectorInsertDynamicOp::new(ctx, vector, new, at()))
                    }
                }
            }
            Op::Dot if width == 1 => of(Op::Mul, &values),
            Op::Magnitude | Op::Normalize if width == 1 => {
                let magnitude = of(Op::Sqrt, &[of(Op::Mul, &[values[0]; 2])]);
                if op == Op::Magnitude { magnitude } else { of(Op::Div, &[values[0], magnitude]) }
            }
            // CubeCL has these for scalars only.
            Op::Dp4a | Op::PlaneAll | Op::PlaneAny => {
                let columns: Vec<_> = values.iter().map(|&value| elements(scope, value, width)).collect();
                let lane = |at: usize| of(op, &columns.iter().map(|column| column[at]).collect::<Vec<_>>());
                join(scope, &(0..width as usize).map(lane).collect::<Vec<_>>())
            }
            Op::PlaneBroadcast if let Some(lane) = known(1) => {
                scope.register_with_result(&BroadcastOp::new(scope.ctx_mut(), values[0], lane.bits as usize))
            }
            // Its `clamp` is Rust's, which takes only bounds that are in order.
            Op::Clamp if elem.is_float() => of(Op::Max, &[of(Op::Min, &[values[0], values[2]]), values[1]]),
            Op::Clamp => of(op, &[values[0], values[1], of(Op::Max, &values[1..])]),
            // Its C++ compilers cannot compare bools.
            Op::Eq | Op::Ne | Op::Xor if elem == ElemType::Bool => {
                let words = [0, 1].map(|at| cast_value(scope, values[at], their_type(scope, stored(t))));
                apply(scope, if op == Op::Eq { op } else { Op::Ne }, ElemType::U32, &words)
            }
            Op::Shl | Op::Shr => of(op, &[values[0], cast_value(scope, values[1], their_type(scope, t))]),
            Op::Div | Op::Rem | Op::RemFloor if elem.is_int() => {
                if known(1).is_none_or(|divisor| [0, -1].contains(&divisor.as_int())) {
                    values[1] = safe_divisor(scope, t, values[0], values[1]);
                }
                of(op, &values)
            }
            _ => of(op, &values),
        }
    }
}
