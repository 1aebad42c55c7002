//! Units that wait on each other's atomics. What they do depends on an order, so only programs that may fault have them.

use refcube_ir::{Attribute, Builtin, Data, ElemType, Fill, Op, StorageType, Type, Variable, VariableKind};

use super::maker::{Maker, Place};

impl Maker<'_> {
    pub fn wait(&mut self) -> Option<()> {
        (self.settings.may_fault && !self.place.is_in_loop).then_some(())?;
        let zeros = |count: u32| Data::Fill(Fill::Zeros, vec![count as usize]);
        let flags =
            self.param(VariableKind::GlobalOutputArray, StorageType::Atomic(ElemType::U32).into(), zeros(1))?;
        let data = self.param(VariableKind::GlobalOutputArray, Type::U32, zeros(1))?;
        let (value, few) = (self.value(Type::U32)?, 1 + self.choices.below(40));
        let takes_part = self.op(Op::Lt, &[self.builtin(Builtin::UnitPos), few.into()])?;
        match self.choices.one_in(2) {
            true => self.guarded(takes_part, None, |m| {
                m.under_lock(flags, data, value).map(|()| (Op::Yield, Vec::new()))
            }),
            false => self.pass_message(flags, data, value),
        }
    }

    /// A loop that ends once `attempt` holds, after `then`.
    fn spin(
        &mut self,
        attempt: impl FnOnce(&mut Self) -> Option<Variable>,
        then: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let place = Place { is_together: false, is_in_loop: true, jump: None, ..self.place };
        let body = self.region(place, Vec::new(), |m| {
            let succeeds = attempt(m)?;
            m.guarded(succeeds, None, |m| then(m).map(|()| (Op::Break, Vec::new())))?;
            Some((Op::Yield, Vec::new()))
        })?;
        self.control(Op::Loop, &[], &[], vec![body], Attribute::None)
    }

    fn under_lock(&mut self, lock: Variable, data: Variable, value: Variable) -> Option<()> {
        let [zero, one] = [0u32, 1].map(Variable::from);
        self.spin(
            |m| {
                m.op(Op::AtomicCompareExchange, &[lock, zero, zero, one])
                    .and_then(|old| m.op(Op::Eq, &[old, zero]))
            },
            |m| {
                m.sync(Op::Fence)?;
                let sum = m.op(Op::Load, &[data, zero]).and_then(|old| m.op(Op::Add, &[old, value]))?;
                m.effect(Op::Store, &[data, zero, sum])?;
                m.sync(Op::Fence)?;
                if m.slips() { Some(()) } else { m.effect(Op::AtomicStore, &[lock, zero, zero]) }
            },
        )
    }

    /// A unit of the first cube writes, and everyone waits for it.
    fn pass_message(&mut self, flag: Variable, data: Variable, value: Variable) -> Option<()> {
        let ([zero, one], position) = ([0u32, 1].map(Variable::from), self.builtin(Builtin::AbsolutePos));
        let sender = Self::number(position.ty, self.choices.below(self.plan.cube_dim[0]));
        let is_sender = self.op(Op::Eq, &[position, sender])?;
        self.guarded(is_sender, None, |m| {
            m.effect(Op::Store, &[data, zero, value])?;
            m.sync(Op::Fence)?;
            m.effect(Op::AtomicStore, &[flag, zero, one]).map(|()| (Op::Yield, Vec::new()))
        })?;
        self.spin(
            |m| m.op(Op::AtomicLoad, &[flag, zero]).and_then(|seen| m.op(Op::Ne, &[seen, zero])),
            |_| Some(()),
        )?;
        let between = self.choices.of([Op::SyncPlane, Op::SyncCube, Op::Fence]);
        self.sync(between)?;
        self.sync(Op::Fence)?;
        let message = self.op(Op::Load, &[data, zero]);
        self.keep(message)
    }
}
