//! Statements on values. The op table says what each op takes; only the guards of partial ops are written here.

use refcube_ir::op::Slot;
use refcube_ir::{
    Attribute, Builtin, ConstantScalarValue, ElemType, Op, Overflow, StorageType, Type, Variable,
    VariableKind,
};

use super::maker::{Maker, Place};
use crate::agreement::Doubt;

/// How often to draw an op before giving up on finding one for a type.
const TRIES: u32 = 12;

impl Maker<'_> {
    pub fn compute(&mut self) -> Option<()> {
        let (subject, profile) = (self.subject()?, self.profile);
        let focus = self.plan.focus.filter(|_| self.choices.one_in(6));
        let op = focus
            .filter(|&op| self.takes(op, subject.ty))
            .or_else(|| self.op_for(&profile.value_ops, subject.ty));
        let result = op.and_then(|op| self.apply(op, subject));
        if result.is_none() {
            self.facts_of(&subject)?.is_read = false;
        }
        result
    }

    /// A few of the commonest ops, each feeding the next, as in real kernels. It is what compilers combine.
    pub fn chain(&mut self) -> Option<()> {
        let ty = self.any_type();
        let first = self.value(ty);
        self.keep(first)?;
        for _ in 0..2 + self.choices.below(2) {
            let value = self.pool.pop()?;
            self.mark_read(&[value]);
            let op =
                self.op_for(&[Op::Add, Op::Mul, Op::Sub, Op::Mul, Op::Xor, Op::And, Op::Shl, Op::Shr], ty)?;
            self.is_exact(op, ty.elem()).then_some(())?;
            if matches!(op, Op::Shl | Op::Shr) || !self.choices.one_in(3) {
                self.apply(op, value)?;
            } else {
                let result = self.literal(ty).and_then(|literal| self.op(op, &[value, literal]));
                self.keep(result)?;
            }
        }
        Some(())
    }

    fn doubt(&self, op: Op, elem: ElemType) -> Option<Doubt> {
        let capabilities = &self.profile.device.capabilities;
        let is_ruled_out =
            op == Op::Mul && elem.is_float() && capabilities.contracts && !self.plan.has_products;
        if is_ruled_out {
            Some(Doubt::Unbounded)
        } else {
            Doubt::of(op, elem, capabilities, self.plan.has_products)
        }
    }

    pub fn is_exact(&self, op: Op, elem: ElemType) -> bool {
        self.doubt(op, elem).is_none()
    }

    fn takes(&self, op: Op, t: Type) -> bool {
        let is_of_vectors = matches!(
            op,
            Op::Extract | Op::Insert | Op::Sum | Op::Dot | Op::Magnitude | Op::Normalize | Op::Pack
        );
        let widens = matches!(op, Op::Splat | Op::Vector);
        op.info().signature.class.admits(t)
            && self.profile.has(op, t)
            && if t.width() > 1 { op != Op::Splat && !(widens && t.width() > 2) } else { !is_of_vectors }
            && self.doubt(op, t.elem()) != Some(Doubt::Unbounded)
    }

    pub fn op_for(&mut self, ops: &[Op], t: Type) -> Option<Op> {
        (0..TRIES).find_map(|_| self.choices.among(ops).filter(|&op| self.takes(op, t)))
    }

    fn apply(&mut self, op: Op, subject: Variable) -> Option<()> {
        let (t, slots) = (subject.ty, op.info().signature.operands);
        let first = slots.iter().position(|&slot| slot == Slot::T)?;
        let own = first + usize::from(slots.get(first + 1) == Some(&Slot::T) && self.choices.one_in(3));
        let mut operands = Vec::with_capacity(slots.len());
        for (position, &slot) in slots.iter().enumerate() {
            operands.push(match slot {
                _ if position == own => subject,
                Slot::Index => self.below(t.width())?,
                Slot::Condition if t.width() == 1 || self.choices.one_in(2) => self.condition()?,
                Slot::Condition => self.value(Type::vector(ElemType::Bool, t.width()))?,
                Slot::Amounts => self.amount(t)?,
                Slot::Rest => self.value(t.with_width(1))?,
                _ => self.value(slot.ty(t, self.plan.index_type)?)?,
            });
        }
        let result = match op {
            Op::Constant => self.literal(t).and_then(|it| self.op(op, &[it])),
            Op::Div | Op::Rem | Op::DivFloor | Op::RemFloor if t.elem().is_int() => {
                self.divide(op, operands[0], operands[1])
            }
            Op::Cast | Op::CastSat => self.cast(op, subject),
            _ => {
                let stated = self.stated(op, t);
                self.op_as(op, stated, &operands)
            }
        }?;
        // What is only near the right answer goes straight to an output, where its bound applies.
        if self.is_exact(op, t.elem()) { self.keep(Some(result)) } else { self.store(result) }
    }

    fn stated(&mut self, op: Op, t: Type) -> Option<Type> {
        match op {
            Op::Splat => Some(t.with_width(self.choices.of([2, 3, 4]))),
            Op::Pack => Some(StorageType::Packed(t.elem(), t.width()).into()),
            Op::Reinterpret => self.type_of_size(t.size()),
            _ => None,
        }
    }

    /// A scalar, or a short vector.
    fn type_of_size(&mut self, size: usize) -> Option<Type> {
        let fits = |elem: &ElemType| {
            *elem != ElemType::Bool && [1, 2, 4].map(|width| width * elem.size()).contains(&size)
        };
        let elem = (0..TRIES).find_map(|_| self.choices.among(&self.profile.elems).filter(fits))?;
        Some(Type::vector(elem, (size / elem.size()) as u32))
    }

    fn amount(&mut self, t: Type) -> Option<Variable> {
        let bits = t.elem().size_bits() as u32;
        let amount = if self.choices.one_in(4) { (bits - 1).into() } else { self.below(bits)? };
        let other = self.any_type().with_width(1);
        let is_cast = other != amount.ty && other == other.elem().into() && other.elem().is_int();
        let amount = if is_cast { self.op_as(Op::Cast, Some(other), &[amount])? } else { amount };
        self.widened(amount, t)
    }

    fn divide(&mut self, op: Op, dividend: Variable, divisor: Variable) -> Option<Variable> {
        let (t, is_signed) = (divisor.ty, divisor.ty.elem().is_signed_int());
        let is_safe = divisor.constant().is_some_and(|it| ![0, -1].contains(&it.as_int()));
        if is_safe || self.slips() {
            return self.op(op, &[dividend, divisor]);
        }
        let (guard, bound) = match self.choices.below(3) {
            0 if is_signed => (Op::Min, -2),
            // The undefined quotient is computed, and then dropped.
            1 => (Op::Gt, 0),
            _ => (Op::Max, 1),
        };
        let bound = self.widened(Self::number(t, bound), t)?;
        let guarded = self.op(guard, &[divisor, bound])?;
        if guard != Op::Gt {
            return self.op(op, &[dividend, guarded]);
        }
        let quotient = self.op(op, &[dividend, divisor])?;
        self.op(Op::Select, &[guarded, quotient, dividend])
    }

    fn cast(&mut self, op: Op, value: Variable) -> Option<Variable> {
        let (from, planned) = (value.ty.elem(), self.any_type().elem());
        let to = if planned == from || self.choices.one_in(3) {
            self.choices.among(&self.profile.elems)?
        } else {
            planned
        };
        let stated = Some(Type::vector(to, value.ty.width()));
        if op == Op::CastSat || !from.is_float() || !to.is_int() || self.slips() {
            return self.op_as(op, stated, &[value]);
        }
        // Three quarters of the integer's range, which every float but an unsigned one rounds to inside it.
        let range = (from != ElemType::UE8M0).then(|| to.int_range())?;
        let [low, high] = [*range.start(), *range.end() + 1].map(|end| {
            let end = 0.75 * end as f64;
            let bits =
                from.format().map_or(end.to_bits(), |format| format.narrow(end, Overflow::Clamp).into());
            self.widened(ConstantScalarValue { elem: from, bits }.into(), value.ty)
        });
        let clamped = self.op(Op::Clamp, &[value, low?, high?])?;
        self.op_as(op, stated, &[clamped])
    }

    pub fn variable(&mut self, first: Variable) -> Option<Variable> {
        let variable = self.fresh(|id| VariableKind::LocalMut { id }, first.ty);
        self.push(Op::Var, &[first], &[variable]).map(|_| variable)
    }

    pub fn declare(&mut self) -> Option<()> {
        let first = self.subject()?;
        let variable = self.variable(first);
        self.keep(variable)
    }

    pub fn assign(&mut self) -> Option<()> {
        let variables = self.pool.iter().rev().filter(|it| matches!(it.kind, VariableKind::LocalMut { .. }));
        let target = *variables.take(1 + self.choices.below(3) as usize).last()?;
        let is_unread = self.is_unread(&target);
        self.mark_read(&[target]);
        let (value, op) = (self.value(target.ty)?, self.choices.of([Op::Add, Op::Xor, Op::Sub]));
        let combines = is_unread && self.takes(op, target.ty) && self.is_exact(op, target.ty.elem());
        if combines {
            self.push(op, &[target, value], &[target])
        } else {
            self.push(Op::Copy, &[value], &[target])
        }?;
        self.facts_of(&target)?.is_read = false;
        Some(())
    }

    pub fn plane_op(&mut self) -> Option<()> {
        let (profile, subject) = (self.profile, self.subject()?);
        let capabilities = &profile.device.capabilities;
        let is_allowed = (self.place.is_together || capabilities.has_divergent_plane_ops)
            && (self.plan.has_whole_planes() || capabilities.has_partial_planes);
        let op = self.op_for(&profile.plane_ops, subject.ty).filter(|_| is_allowed)?;

        let result = match op.info().signature.operands {
            [_, Slot::U32] => self.shuffle(op, subject),
            [Slot::T] => self.op(op, &[subject]),
            slots => {
                self.store(subject)?;
                let operands = slots.iter().map(|_| self.condition()).collect::<Option<Vec<_>>>()?;
                self.op(op, &operands)
            }
        };
        self.keep(result)
    }

    /// The source is active, or else the result is dropped.
    fn shuffle(&mut self, op: Op, value: Variable) -> Option<Variable> {
        let (size, lane) = (self.plan.plane_dim, self.builtin(Builtin::UnitPosPlane));
        if !(self.place.is_together && self.plan.has_whole_planes() || self.slips()) {
            let (end, op) = (
                self.choices.of([Op::PlaneMin, Op::PlaneMax]),
                self.choices.of([Op::PlaneShuffle, Op::PlaneBroadcast]),
            );
            let source = self.op(end, &[lane])?;
            return self.op(op, &[value, source]);
        }
        let distance = self.choices.below(size);
        let is_inside = match op {
            Op::PlaneShuffle => return self.below(size).and_then(|source| self.op(op, &[value, source])),
            Op::PlaneShuffleUp => self.op(Op::Ge, &[lane, distance.into()])?,
            Op::PlaneShuffleDown => self.op(Op::Lt, &[lane, (size - distance).into()])?,
            Op::PlaneShuffleXor if !size.is_power_of_two() => return None,
            _ => return self.op(op, &[value, distance.into()]),
        };
        let shuffled = self.op(op, &[value, distance.into()])?;
        self.op(Op::Select, &[is_inside, shuffled, value])
    }

    /// An undefined value that is overwritten or dropped before it can matter, or an op that changes nothing.
    pub fn oddity(&mut self) -> Option<()> {
        let subject = self.subject()?;
        let (t, position) = (subject.ty, self.builtin(Builtin::UnitPos));
        let result = match self.choices.below(5) {
            0 => {
                let vector = self.fresh(|id| VariableKind::LocalMut { id }, t.with_width(2));
                self.push(Op::Var, &[], &[vector])?;
                for at in u32::from(self.slips())..2 {
                    let element =
                        if at == 0 && t.width() == 1 { subject } else { self.value(t.with_width(1))? };
                    self.push(Op::Insert, &[vector, at.into(), element], &[vector])?;
                }
                self.facts_of(&vector)?.is_read = false;
                Some(vector)
            }
            1 => {
                let (undefined, always) = (self.op_as(Op::Undefined, Some(t), &[])?, self.always()?);
                self.op(Op::Select, &[always, subject, undefined])
            }
            2 => {
                let (always, place) = (self.always()?, Place { is_together: false, ..self.place });
                let regions = [Op::Yield, Op::Unreachable]
                    .map(|op| self.region(place, Vec::new(), |_| Some((op, Vec::new()))));
                self.control(
                    Op::If,
                    &[always],
                    &[],
                    regions.into_iter().collect::<Option<_>>()?,
                    Attribute::None,
                )?;
                return self.store(subject);
            }
            3 => {
                let op = self.choices.of([Op::Fence, Op::SyncAsyncProxy]);
                self.effect(op, &[])?;
                return self.store(subject);
            }
            _ => {
                self.store(subject)?;
                let (builtin, _) = self.choices.of(Builtin::ALL);
                let builtin = self.builtin(builtin);
                self.op(
                    Op::Xor,
                    &[
                        builtin,
                        if builtin.ty == position.ty { position } else { Self::number(builtin.ty, 1) },
                    ],
                )
            }
        };
        self.keep(result)
    }

    /// True in every unit, which no compiler can know.
    fn always(&mut self) -> Option<Variable> {
        let bound = self.plan.units - u32::from(self.slips());
        self.op(Op::Lt, &[self.builtin(Builtin::UnitPos), bound.into()])
    }

    pub fn print(&mut self) -> Option<()> {
        let value = self.nearby(|it| it.ty == it.ty.elem().into())?;
        let conversion = match value.ty.elem().is_float() {
            true => self.choices.of(["g", ".3f", "+e", "#12.5G"]),
            false => self.choices.of(["d", "u", "#x", "-+6.3d", "08o"]),
        };
        let format = Attribute::Format(format!("%u: %{conversion}\n"));
        self.push(Op::Printf, &[self.builtin(Builtin::UnitPos), value], &[])?.attribute = format;
        Some(())
    }
}
