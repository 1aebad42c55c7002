//! Runs ops on 8- and 16-bit integers on 32 bits, where they [chain](crate::step::chain).
//!
//! Each result is cast back, and keeps the value that it was cast from as its *twin*. The next op takes the twin, so the
//! schedule drops the casts in between.

use refcube_ir::ElemType::{Bool, I32, U32};
use refcube_ir::{ConstantScalarValue, ElemType, Op};

use super::Expander;
use crate::features;
use crate::lower::graph::{Val, Vals};
use crate::scalar::Func;

/// A 32-bit value whose low bits are those of a narrow integer.
#[derive(Clone, Copy)]
pub struct Twin {
    value: Val,
    /// The narrow type whose value it has, if its high bits are known.
    extends: Option<ElemType>,
}

fn is_small(elem: ElemType) -> bool {
    elem.is_int() && elem.size() < 4
}

fn word(elem: ElemType) -> ElemType {
    if elem.is_unsigned_int() { U32 } else { I32 }
}

impl Expander<'_> {
    /// `None` if `func` is to run as it stands. With checks all do, since a twin's high bits would change which
    /// operands settle an undefined result.
    pub(super) fn promoted(&mut self, func @ Func { op, ty, to, .. }: Func, args: &[Val]) -> Option<Val> {
        let is_wanted = features::SIMD && self.settings.is_fast && !self.settings.has_checks;
        if !is_wanted || !(is_small(ty) || is_small(to)) || !ty.is_int() || self.may_be_undefined(func, args)
        {
            return None;
        }
        let reads_high_bits = match op {
            Op::Cast if !to.is_int() || ty.size().max(to.size()) > 4 => return None,
            Op::Cast => to.size() > ty.size(),
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl => false,
            Op::Shr | Op::Min | Op::Max | Op::Lt | Op::Le | Op::Eq | Op::Ne => true,
            _ => return None,
        };
        let wide: Vals = args.iter().map(|&arg| self.widened(ty, arg, reads_high_bits)).collect();
        let value = match op {
            Op::Cast => wide[0],
            _ => self.exact_node(Func::new(op, word(ty), if to == Bool { Bool } else { word(ty) }), &wide),
        };
        if !is_small(to) {
            return Some(value);
        }
        let narrow = self.exact_node(Func::new(Op::Cast, U32, to), &[value]);
        let is_exact = reads_high_bits && (ty.is_unsigned_int() || !to.is_unsigned_int());
        self.twins.insert(narrow, Twin { value, extends: is_exact.then_some(to) });
        Some(narrow)
    }

    /// `value` on 32 bits, of which only its own are set unless it must be `exact`.
    fn widened(&mut self, elem: ElemType, value: Val, exact: bool) -> Val {
        if !is_small(elem) {
            return value;
        }
        if let Some(bits) = self.graph.values[value as usize].constant {
            let number = ConstantScalarValue { elem, bits }.as_int();
            return self.constant(U32, (number as u32).into());
        }
        match self.twins.get(&value).copied() {
            None => self.exact_node(Func::new(Op::Cast, elem, U32), &[value]),
            Some(twin) if !exact || twin.extends == Some(elem) => twin.value,
            Some(twin) if elem.is_unsigned_int() => {
                let mask = self.constant(U32, elem.mask());
                self.total(Op::And, U32, &[twin.value, mask])
            }
            Some(twin) => {
                let spare = self.constant(U32, 32 - elem.size_bits() as u64);
                let raised = self.total(Op::Shl, U32, &[twin.value, spare]);
                self.total(Op::Shr, I32, &[raised, spare])
            }
        }
    }
}
