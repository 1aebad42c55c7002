//! Ops on scalars and vectors, element by element.

use refcube_ir::{ElemType, Instruction, Op, Trait, Type};

use super::Expander;
use crate::lower::graph::{Val, Vals};

impl Expander<'_> {
    pub(super) fn value_op(&mut self, instruction: &Instruction) -> Vals {
        let Instruction { op, operands, results, .. } = instruction;
        let (result, one) = (results[0].ty, |value| Vals::from([value]));
        let Some(first) = operands.first() else {
            return smallvec::from_elem(self.undefined(result.storage().carrier()), result.width() as usize);
        };
        let (values, elem) = (self.read(first), first.ty.storage().carrier());
        match op {
            _ if op.has(Trait::ElementWise) => {
                let columns: smallvec::SmallVec<Vals, 3> =
                    operands.iter().map(|operand| self.read(operand)).collect();
                let element = |at: usize| {
                    let args: Vals = columns.iter().map(|column| column[at.min(column.len() - 1)]).collect();
                    self.elementwise(instruction, &args)
                };
                (0..result.width() as usize).map(element).collect()
            }
            Op::Constant | Op::Vector => self.read_all(operands),
            Op::Splat => smallvec::from_elem(values[0], result.width() as usize),
            Op::Reinterpret => self.regroup(&values, 8 * elem.size(), 8 * result.storage().size(), result),
            Op::Pack => self.regroup(&values, elem.size_bits(), result.storage().size_bits(), result),
            Op::Unpack => self.regroup(&values, 8 * elem.size(), result.elem().size_bits(), result),
            Op::Extract | Op::Insert => match operands[1].constant() {
                Some(index) if *op == Op::Extract => one(values[index.bits as usize]),
                Some(index) => {
                    let mut values = values;
                    values[index.bits as usize] = self.read_one(&operands[2]);
                    values
                }
                None => self.index_vector(instruction, &values),
            },
            Op::Sum => one(self.sum(elem, &values)),
            Op::Dot => {
                let others = self.read(&operands[1]);
                one(self.dot(elem, &values, &others))
            }
            _ => {
                let square = self.dot(elem, &values, &values);
                let magnitude = self.apply(Op::Sqrt, elem, &[square]);
                match op {
                    Op::Magnitude => one(magnitude),
                    _ => values.iter().map(|&value| self.apply(Op::Div, elem, &[value, magnitude])).collect(),
                }
            }
        }
    }

    /// One element of an elementwise instruction.
    pub(super) fn elementwise(
        &mut self,
        Instruction { op, operands, results, .. }: &Instruction,
        args: &[Val],
    ) -> Val {
        let elem = operands[usize::from(*op == Op::Select)].ty.storage().carrier();
        match op {
            Op::Cast | Op::CastSat => self.cast(*op, elem, results[0].ty.elem(), args[0]),
            Op::Shl | Op::Shr => {
                let amount = self.shift_amount(operands[1].ty.elem(), elem, args[1]);
                self.apply(*op, elem, &[args[0], amount])
            }
            _ => self.apply(*op, elem, args),
        }
    }

    fn sum(&mut self, elem: ElemType, values: &[Val]) -> Val {
        values[1..].iter().fold(values[0], |sum, &value| self.apply(Op::Add, elem, &[sum, value]))
    }

    fn dot(&mut self, elem: ElemType, left: &[Val], right: &[Val]) -> Val {
        let products: Vals =
            left.iter().zip(right).map(|(&a, &b)| self.apply(Op::Mul, elem, &[a, b])).collect();
        self.sum(elem, &products)
    }

    /// Cuts a run of fields of `from` bits into the elements of `result`, which have `to` bits. Low bits first.
    fn regroup(&mut self, fields: &[Val], from: usize, to: usize, result: Type) -> Vals {
        let holder = |bits: usize| ElemType::unsigned(bits.div_ceil(8)).expect("fields have 4 to 64 bits");
        let (narrow, wide, count) = (holder(from.min(to)), holder(from.max(to)), from.max(to) / from.min(to));
        let nibble = |this: &mut Self, field: Val| match from.min(to) {
            4 => {
                let low = this.constant(ElemType::U8, 0xf);
                this.total(Op::And, ElemType::U8, &[field, low])
            }
            _ => field,
        };
        let mut out = Vals::with_capacity(result.width() as usize);
        if from == to {
            out.extend(fields);
        } else if from > to {
            for (&field, part) in fields.iter().flat_map(|field| (0..count).map(move |part| (field, part))) {
                let shift = self.constant(wide, (part * to) as u64);
                let shifted = self.total(Op::Shr, wide, &[field, shift]);
                let cut = self.cast(Op::Cast, wide, narrow, shifted);
                out.push(nibble(self, cut));
            }
        } else {
            for group in fields.chunks(count) {
                let mut joined = self.constant(wide, 0);
                for (part, &field) in group.iter().enumerate() {
                    let field = nibble(self, field);
                    let operands =
                        [self.cast(Op::Cast, narrow, wide, field), self.constant(wide, (part * from) as u64)];
                    let shifted = self.total(Op::Shl, wide, &operands);
                    joined = self.total(Op::Or, wide, &[joined, shifted]);
                }
                out.push(joined);
            }
        }
        out
    }
}
