//! One elementwise op on scalars, in terms of the functions that exist.

use refcube_ir::op::Slot;
use refcube_ir::{ConstantScalarValue, ElemType, Op};

use super::Expander;
use crate::check::Cause;
use crate::engine::{Class, Shape};
use crate::lower::graph::{Kind, Link, Val, Vals};
use crate::scalar::{Func, is_narrow, is_native};

impl Expander<'_> {
    /// Nodes for a `func` that exists.
    pub(super) fn node(&mut self, func: Func, args: &[Val]) -> Val {
        self.promoted(func, args).unwrap_or_else(|| self.exact_node(func, args))
    }

    /// A node for `func` as it stands.
    pub(super) fn exact_node(&mut self, func: Func, args: &[Val]) -> Val {
        let out = self.graph.value(Class::of(if func.is_guard { ElemType::Bool } else { func.to }));
        let is_index = func.ty.is_int() && func.ty.size() >= 4;
        for (position, &arg) in args.iter().enumerate() {
            let link = match func.op {
                Op::Add | Op::Sub | Op::Neg | Op::Not if is_index => Link::Keep,
                Op::Mul if is_index => Link::Times(args[1 - position]),
                Op::Shl if is_index && !self.may_be_undefined(func, args) => Link::Keep,
                _ => Link::Flatten,
            };
            self.graph.depend(out, arg, link);
        }
        self.push(Kind::Compute(func), args, &[out]);
        out
    }

    /// An op whose operands and result have one type that has arithmetic, and which is never undefined here.
    pub(super) fn total(&mut self, op: Op, elem: ElemType, args: &[Val]) -> Val {
        self.node(Func::new(op, elem, elem), args)
    }

    pub(super) fn may_be_undefined(&self, func: Func, args: &[Val]) -> bool {
        let second = args.get(1).and_then(|&second| self.graph.values[second as usize].constant);
        func.is_partial()
            && match (func.op, second) {
                (Op::Shl | Op::Shr, Some(amount)) => amount >= func.ty.size_bits() as u64,
                (_, Some(divisor)) => divisor == 0 || divisor == func.ty.mask(),
                (_, None) => true,
            }
    }

    /// A node for `func`, whose undefined results are marked as such.
    fn checked(&mut self, func: Func, args: &[Val]) -> Val {
        let value = self.node(func, args);
        if !self.settings.has_checks || !self.may_be_undefined(func, args) {
            return value;
        }
        let cause = match func.op {
            Op::Shl | Op::Shr => Cause::Shift,
            Op::Cast => Cause::FloatToInt,
            _ => Cause::Division,
        };
        let guard = self.node(Func { is_guard: true, ..func }, args);
        self.birth(cause, func.to, value, guard)
    }

    fn birth(&mut self, cause: Cause, elem: ElemType, value: Val, condition: Val) -> Val {
        let marked = self.derive(elem, Shape::Uniform, &[value, condition]);
        self.push(Kind::Birth(cause), &[value, condition], &[marked]);
        marked
    }

    pub(super) fn undefined(&mut self, elem: ElemType) -> Val {
        let value = self.constant(elem, ConstantScalarValue::undefined(elem).bits);
        if !self.settings.has_checks {
            return value;
        }
        let always = self.constant(ElemType::Bool, 1);
        self.birth(Cause::Declared, elem, value, always)
    }

    /// Any elementwise op but a cast. `elem` is its `T`.
    pub(super) fn apply(&mut self, op: Op, elem: ElemType, args: &[Val]) -> Val {
        let result = op.info().signature.result;
        let to = result.and_then(|slot| slot.ty(elem.into(), self.index_type())).map_or(elem, |ty| ty.elem());
        match op {
            Op::Copy | Op::Constant => args[0],
            Op::Gt => self.apply(Op::Lt, elem, &[args[1], args[0]]),
            Op::Ge => self.apply(Op::Le, elem, &[args[1], args[0]]),
            Op::Clamp | Op::ClampNan => {
                let (min, max) = if op == Op::Clamp { (Op::Min, Op::Max) } else { (Op::MinNan, Op::MaxNan) };
                let capped = self.apply(min, elem, &[args[0], args[2]]);
                self.apply(max, elem, &[capped, args[1]])
            }
            _ if !is_native(op, elem) => {
                let slots = op.info().signature.operands.iter();
                // f32 has over twice their bits, so rounding to it first changes none of these.
                let is_basic = matches!(
                    op,
                    Op::Add
                        | Op::Sub
                        | Op::Mul
                        | Op::Div
                        | Op::Sqrt
                        | Op::Neg
                        | Op::Abs
                        | Op::Min
                        | Op::Max
                        | Op::Lt
                        | Op::Le
                        | Op::Eq
                        | Op::Ne
                );
                let holder = if is_basic && self.is_half(elem) { ElemType::F32 } else { ElemType::F64 };
                let widen = |(slot, &arg): (&Slot, &Val)| match slot {
                    Slot::T => self.cast(Op::Cast, elem, holder, arg),
                    _ => arg,
                };
                let wide: Vals = slots.zip(args).map(widen).collect();
                let value = self.apply(op, holder, &wide);
                if result == Some(Slot::T) { self.cast(Op::Cast, holder, elem, value) } else { value }
            }
            _ => self.checked(Func::new(op, elem, to), args),
        }
    }

    /// Whether `elem` converts to and from f32 directly.
    fn is_half(&self, elem: ElemType) -> bool {
        self.settings.is_fast && matches!(elem, ElemType::F16 | ElemType::BF16)
    }

    /// A shift's amount as the unsigned type of `elem`'s size. What is too large or negative stays too large.
    pub(super) fn shift_amount(&mut self, from: ElemType, elem: ElemType, amount: Val) -> Val {
        match self.graph.values[amount as usize].constant {
            Some(bits) => self.constant(elem, bits.min(elem.mask())),
            None => self.cast(Op::CastSat, from.bits_type(), elem.bits_type(), amount),
        }
    }

    /// `op` is `cast` or `cast_sat`.
    pub(super) fn cast(&mut self, op: Op, from: ElemType, to: ElemType, value: Val) -> Val {
        use ElemType::{Bool, F32, F64};
        let Func { ty: from, to, .. } = Func::new(op, from, to);
        let clamps_float = op == Op::CastSat && from.is_float() && to.is_float();
        let is_exact_in_f64 = from != Bool && from.size() < 8;
        match (from, to) {
            _ if from == to && !clamps_float => value,
            (F32, half) | (half, F32) if op == Op::Cast && self.is_half(half) => {
                self.node(Func::new(op, from, to), &[value])
            }
            (_, Bool) => {
                let (wide, value) = if is_narrow(from) {
                    (F64, self.cast(Op::Cast, from, F64, value))
                } else {
                    (from, value)
                };
                let zero = self.constant(wide, 0);
                self.apply(Op::Ne, wide, &[value, zero])
            }
            (_, F64) if op == Op::Cast || !clamps_float => self.node(Func::new(Op::Cast, from, to), &[value]),
            _ if is_exact_in_f64 && (is_narrow(from) || is_narrow(to) || (clamps_float && from == F32)) => {
                let wide = self.cast(Op::Cast, from, F64, value);
                self.cast(op, F64, to, wide)
            }
            _ if from.is_int() && to.is_int() => {
                let value = if op == Op::CastSat { self.clamp_to(from, to, value) } else { value };
                if from.size() == to.size() {
                    value
                } else {
                    self.node(Func::new(Op::Cast, from, to), &[value])
                }
            }
            _ => self.checked(Func::new(op, from, to), &[value]),
        }
    }

    fn clamp_to(&mut self, from: ElemType, to: ElemType, mut value: Val) -> Val {
        let (own, wanted) = (from.int_range(), to.int_range());
        for (op, bound, is_tighter) in [
            (Op::Max, wanted.start(), wanted.start() > own.start()),
            (Op::Min, wanted.end(), wanted.end() < own.end()),
        ] {
            if is_tighter {
                let bound = self.constant(from, ConstantScalarValue::from_int(from, *bound).bits);
                value = self.total(op, from, &[value, bound]);
            }
        }
        value
    }
}
