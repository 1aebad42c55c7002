//! Finds or makes an operand of a given type, from an unread value where there is one.

use refcube_ir::{Builtin, ConstantScalarValue, Data, ElemType, Op, Type, Variable, VariableKind};

use super::maker::Maker;
use super::params::{SLACK, draw};

/// How far back an operand that something has read already may come from.
const NEARBY: usize = 24;

impl Maker<'_> {
    pub fn number(ty: Type, value: impl Into<i128>) -> Variable {
        ConstantScalarValue::from_int(ty.elem(), value.into()).into()
    }

    /// A scalar as wide as `ty`.
    pub fn widened(&mut self, scalar: Variable, ty: Type) -> Option<Variable> {
        if ty.width() == 1 {
            Some(scalar)
        } else {
            self.op_as(Op::Splat, Some(scalar.ty.with_width(ty.width())), &[scalar])
        }
    }

    pub fn any_type(&mut self) -> Type {
        self.choices.among(&self.plan.types).unwrap_or(Type::U32)
    }

    /// The latest such value, which from now on counts as read.
    pub fn unread(&mut self, is_wanted: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let found = *self.pool.iter().rev().find(|it| self.is_unread(it) && is_wanted(it))?;
        self.mark_read(&[found]);
        Some(found)
    }

    pub fn nearby(&mut self, is_wanted: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let wanted = self.pool.iter().rev().take(NEARBY).filter(|it| is_wanted(it));
        wanted.take(1 + self.choices.below(4) as usize).last().copied()
    }

    /// A value of any type.
    pub fn subject(&mut self) -> Option<Variable> {
        let ty = self.any_type();
        if self.choices.one_in(5) {
            self.loaded(ty)
        } else {
            self.unread(|_| true).or_else(|| self.value(ty))
        }
    }

    pub fn value(&mut self, ty: Type) -> Option<Variable> {
        let roll = self.choices.below(16);
        let known = match roll {
            14.. => self.literal(ty),
            _ => self.unread(|it| it.ty == ty).or_else(|| match roll {
                0..=4 => self.nearby(|it| it.ty == ty),
                5..=9 => self.converted(ty),
                10 | 11 => self.literal(ty),
                12 => self.launch_value(ty),
                _ => None,
            }),
        };
        known.or_else(|| if ty == Type::BOOL { self.comparison() } else { self.loaded(ty) })
    }

    pub fn values(&mut self, types: &[Type]) -> Option<Vec<Variable>> {
        types.iter().map(|&ty| self.value(ty)).collect()
    }

    pub fn literal(&mut self, ty: Type) -> Option<Variable> {
        let elem = ty.storage().carrier();
        let bits = Variable::from(ConstantScalarValue { elem, bits: draw(elem, 3, &mut self.choices.rng()) });
        let is_packed = elem != ty.elem() || ty.storage().packing_factor() > 1;
        let scalar =
            if is_packed { self.op_as(Op::Reinterpret, Some(ty.with_width(1)), &[bits])? } else { bits };
        self.widened(scalar, ty)
    }

    pub fn loaded(&mut self, ty: Type) -> Option<Variable> {
        let (input, offset) = (self.input(ty)?, self.choices.below(SLACK));
        let index = self.own_index(offset).or_else(|| self.own_index(0))?;
        self.op(Op::Load, &[input, index])
    }

    /// A builtin or a scalar argument.
    fn launch_value(&mut self, ty: Type) -> Option<Variable> {
        let (builtin, _) = self.choices.of(Builtin::ALL);
        Some(self.builtin(builtin)).filter(|it| it.ty == ty).or_else(|| self.argument(ty))
    }

    pub fn argument(&mut self, ty: Type) -> Option<Variable> {
        let data = Data::List(self.elements(ty.with_width(1), 1));
        let scalar = self.param(VariableKind::GlobalScalar, ty.with_width(1), data)?;
        self.widened(scalar, ty)
    }

    fn converted(&mut self, ty: Type) -> Option<Variable> {
        let is_plain = |ty: Type| ty.storage().packing_factor() == 1;
        let mut value = self.unread(|it| is_plain(it.ty) && is_plain(ty))?;
        if value.ty.width() != ty.width() && value.ty.width() > 1 {
            let at = self.choices.below(value.ty.width());
            value = self.op(Op::Extract, &[value, at.into()])?;
        }
        if value.ty.elem() != ty.elem() {
            let op = if value.ty.elem().is_float() && ty.elem().is_int() { Op::CastSat } else { Op::Cast };
            value = self.op_as(op, Some(ty.with_width(value.ty.width())), &[value])?;
        }
        if value.ty == ty { Some(value) } else { self.widened(value, ty) }
    }

    /// A u32 that differs from unit to unit.
    pub fn word(&mut self) -> Option<Variable> {
        let position = self.builtin(Builtin::UnitPos);
        if self.choices.one_in(3) {
            Some(position)
        } else {
            self.value(Type::U32).filter(|it| it.constant().is_none()).or(Some(position))
        }
    }

    /// A u32 below `bound`, which is not 0.
    pub fn below(&mut self, bound: u32) -> Option<Variable> {
        let bound = bound + u32::from(self.slips());
        match self.choices.below(6) {
            0 => Some(self.choices.below(bound).into()),
            1 | 2 if bound >= self.plan.units => self.affine(bound),
            roll => {
                let word = self.word()?;
                match roll {
                    3 => self.op(Op::Min, &[word, (bound - 1).into()]),
                    4 => self.op(Op::Rem, &[word, bound.into()]),
                    _ => self.op(Op::And, &[word, ((1u32 << bound.ilog2()) - 1).into()]),
                }
            }
        }
    }

    /// A position in the cube, moved, reversed or transposed to lie below `bound`.
    fn affine(&mut self, bound: u32) -> Option<Variable> {
        let [position, x, y] =
            [Builtin::UnitPos, Builtin::UnitPosX, Builtin::UnitPosY].map(|it| self.builtin(it));
        match self.choices.below(4) {
            0 => self.op(Op::Sub, &[(bound - 1).into(), position]),
            1 => {
                let offset = self.choices.below(bound - self.plan.units + 1);
                self.op(Op::Add, &[position, offset.into()])
            }
            2 => Some(self.choices.of([x, y])),
            _ => {
                let row = self.op(Op::Mul, &[x, self.plan.cube_dim[1].into()])?;
                self.op(Op::Add, &[row, y])
            }
        }
    }

    fn comparison(&mut self) -> Option<Variable> {
        let op = self.choices.of([Op::Lt, Op::Le, Op::Gt, Op::Ge, Op::Lt, Op::Ne]);
        let is_number = |it: &Variable| it.ty == it.ty.elem().into() && it.ty != Type::BOOL;
        match self.unread(is_number) {
            Some(first) => {
                let second = self.loaded(first.ty)?;
                self.op(op, &[first, second])
            }
            None => {
                let edge = self.choices.below(self.plan.units);
                self.op(op, &[self.builtin(Builtin::UnitPos), edge.into()])
            }
        }
    }

    /// Mostly one on which units part ways; else a literal, or one that is the same throughout a cube.
    pub fn condition(&mut self) -> Option<Variable> {
        match self.choices.below(12) {
            0..=8 => self.unread(|it| it.ty == Type::BOOL).or_else(|| self.comparison()),
            9 => Some(ConstantScalarValue::bool(!self.choices.one_in(3)).into()),
            10 => self.op(Op::Eq, &[self.builtin(Builtin::CubePos), 0u32.into()]),
            _ => {
                let argument = self.argument(ElemType::U32.into())?;
                self.op(Op::Ne, &[argument, 1u32.into()])
            }
        }
    }
}
