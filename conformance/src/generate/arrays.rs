//! Statements on memory that no other unit writes.

use refcube_ir::{ConstantArray, Data, ElemType, Op, Type, Variable, VariableKind};

use super::maker::Maker;
use super::params::SLACK;

#[derive(Clone, Copy)]
pub struct Array {
    pub variable: Variable,
    /// It has at least this many items in every unit, and that is not 0.
    pub length: u32,
    /// Whether the unit may write it.
    pub is_own: bool,
}

impl Maker<'_> {
    fn array(&mut self) -> Option<Array> {
        let declared = self.arrays.iter().rev().take(1 + self.choices.below(2) as usize).next_back().copied();
        if let Some(array) = declared.filter(|_| !self.choices.one_in(4)) {
            return Some(array);
        }
        let ty = self.any_type();
        if !self.choices.one_in(4) {
            return Some(Array { variable: self.input(ty)?, length: self.plan.total + SLACK, is_own: false });
        }
        let (id, length) = (self.constants.len(), 1 + self.choices.below(8));
        let constant = ConstantArray { name: format!("TABLE{id}"), ty, bits: self.elements(ty, length) };
        let variable = constant.variable(id);
        self.constants.push(constant);
        Some(Array { variable, length, is_own: false })
    }

    /// A window that may start elsewhere in each unit, and may reach past the end.
    fn slice(&mut self, array: Array) -> Option<Array> {
        let furthest = self.choices.below(array.length.min(4));
        let start = if self.choices.one_in(2) { furthest.into() } else { self.below(furthest + 1)? };
        let end = furthest + 1 + self.choices.below(array.length - furthest + 2);
        let variable = self.op(Op::Slice, &[array.variable, start, end.into()])?;
        Some(Array { variable, length: end.min(array.length) - furthest, ..array })
    }

    fn view(&mut self, array: Array) -> Option<Array> {
        let from = array.variable.ty;
        let elem = self.choices.of([ElemType::U8, ElemType::U32, ElemType::I16, from.elem()]);
        let to = Type::vector(elem, self.choices.of([1, 1, 2, 4]));
        let length = array.length * from.size() as u32 / to.size() as u32;
        let is_whole = !matches!(array.variable.kind, VariableKind::Slice { .. });
        let is_aligned = is_whole || to.alignment() <= from.alignment() || self.slips();
        if length == 0 || !is_aligned || from.elem() == ElemType::Bool {
            return None;
        }
        Some(Array { variable: self.op_as(Op::View, Some(to), &[array.variable])?, length, ..array })
    }

    /// An index that lies on either side of the end, or far past it.
    fn risky_index(&mut self, length: u32) -> Option<Variable> {
        match self.choices.below(4) {
            0 => self.word(),
            1 => Some((length - 1 + self.choices.below(3)).into()),
            _ => {
                let near = self.below(4)?;
                self.op(Op::Add, &[near, length.saturating_sub(2).into()])
            }
        }
    }

    pub fn access(&mut self) -> Option<()> {
        let mut array = self.array()?;
        for _ in 0..self.choices.of([0, 0, 1, 1, 1, 2]) {
            array = if self.choices.one_in(3) { self.view(array) } else { self.slice(array) }?;
        }
        let Array { variable, length, is_own } = array;
        let roll = self.choices.below(if is_own { 12 } else { 8 });
        let loaded = match roll {
            3 | 4 => {
                let operands = [variable, self.risky_index(length)?, self.value(variable.ty)?];
                self.op(Op::LoadOr, &operands)
            }
            5 => return self.guarded_load(array),
            6 => self.metadata(variable),
            8.. => {
                let is_lenient = roll > 9;
                let index = if is_lenient { self.risky_index(length) } else { self.below(length) }?;
                let value = self.value(variable.ty)?;
                self.effect(
                    if is_lenient { Op::StoreIfInBounds } else { Op::Store },
                    &[variable, index, value],
                )?;
                let written = *self.arrays.iter().rfind(|it| it.is_own)?;
                self.below(written.length).and_then(|index| self.op(Op::Load, &[written.variable, index]))
            }
            _ => self.below(length).and_then(|index| self.op(Op::Load, &[variable, index])),
        };
        self.keep(loaded)
    }

    fn guarded_load(&mut self, Array { variable, length, .. }: Array) -> Option<()> {
        let (index, default) = (self.risky_index(length)?, self.value(variable.ty)?);
        let is_inside = self.op(Op::Lt, &[index, length.into()])?;
        self.guarded(is_inside, Some(default), |m| {
            Some((Op::Yield, vec![m.op(Op::Load, &[variable, index])?]))
        })
    }

    fn metadata(&mut self, array: Variable) -> Option<Variable> {
        let op = self.choices.of([Op::Len, Op::Rank, Op::Shape, Op::Stride]);
        if op == Op::Len || !array.is_buffer() {
            return self.op(Op::Len, &[array]);
        }
        let shape = (0..3).map(|_| 1 + self.choices.below(4) as usize).collect();
        let tensor = self.param(
            VariableKind::GlobalInputArray,
            Type::U32,
            Data::Fill(refcube_ir::Fill::Zeros, shape),
        )?;
        if op == Op::Rank {
            self.op(op, &[tensor])
        } else {
            self.below(3).and_then(|axis| self.op(op, &[tensor, axis]))
        }
    }

    pub fn local_array(&mut self) -> Option<()> {
        let (ty, length) = (self.any_type(), 2 + self.choices.below(3));
        let variable = self.fresh(|id| VariableKind::LocalArray { id, length }, ty);
        self.push(Op::Local, &[], &[variable])?;
        if self.choices.one_in(2) {
            let (input, count) = (self.input(ty)?, length - u32::from(self.slips()));
            let from = self.own_index(0)?;
            self.effect(Op::CopyRange, &[variable, 0u32.into(), input, from, count.into()])?;
        } else {
            for at in u32::from(self.slips())..length {
                let value = self.value(ty)?;
                self.effect(Op::Store, &[variable, at.into(), value])?;
            }
        }
        self.arrays.push(Array { variable, length, is_own: true });
        let loaded = self.below(length).and_then(|index| self.op(Op::Load, &[variable, index]));
        self.keep(loaded)
    }

    /// Reads back the unit's own item of an output, perhaps written under another name or only in some units.
    pub fn revisit(&mut self) -> Option<()> {
        let (value, index) = (self.subject()?, self.own_index(0)?);
        let is_short = self.choices.one_in(3);
        let length =
            self.plan.total - if is_short { 1 + self.choices.below(4).min(self.plan.total - 1) } else { 0 };
        let buffer = self.filled(VariableKind::GlobalOutputArray, value.ty, length)?;
        let loaded = if is_short {
            self.effect(Op::StoreIfInBounds, &[buffer, index, value])?;
            self.value(value.ty).and_then(|default| self.op(Op::LoadOr, &[buffer, index, default]))
        } else {
            let before = self.op(Op::Load, &[buffer, index]);
            self.keep(before)?;
            let alias = Data::Alias(self.names[buffer.kind.id()? as usize].clone(), None);
            let target = if self.choices.one_in(2) {
                self.param(VariableKind::GlobalOutputArray, value.ty, alias)?
            } else {
                buffer
            };
            let index = if self.slips() { self.below(length)? } else { index };
            self.effect(Op::Store, &[target, index, value])?;
            self.op(Op::Load, &[buffer, index])
        };
        self.keep(loaded)
    }
}
