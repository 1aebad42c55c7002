//! Barrier objects, as atomics and fences in shared memory.

use refcube_ir::ElemType::{U32, U64};
use refcube_ir::{Kernel, Op, StorageType, Type, Variable};

use super::Expander;

/// What stands for an array of barriers: three arrays with its name and length.
#[derive(Clone, Copy)]
pub struct Barriers {
    /// The arrivals that a phase takes.
    count: Variable,
    /// All arrivals so far in the low half, and the bytes still expected in the high half.
    progress: Variable,
    /// How many phases have ended.
    phases: Variable,
    first_slot: u32,
}

#[derive(Clone, Copy)]
pub struct Barrier {
    all: Barriers,
    index: Variable,
    /// Its number in the watch on copies.
    pub slot: Variable,
}

impl Expander<'_> {
    pub(super) fn declare_barriers(&mut self, kernel: &Kernel) {
        kernel.body.walk(&mut |it| {
            let Some(&array) = it.results.first().filter(|result| result.ty == Type::BARRIER) else { return };
            let length = array.length().unwrap_or(0);
            let [count, progress, phases] =
                [Type::U32, StorageType::Atomic(U64).into(), StorageType::Atomic(U32).into()]
                    .map(|item| self.code.shared(kernel.name_of(&array), item, length, 8));
            self.barriers.insert(array.kind, Barriers { count, progress, phases, first_slot: self.slots });
            self.slots += length;
        });
    }

    /// The one that an op's first two operands name.
    pub(super) fn barrier(&self, operands: &[Variable]) -> Barrier {
        let (all, index) = (self.barriers[&operands[0].kind], operands[1]);
        Barrier { all, index, slot: self.code.with(Op::Add, self.word(index), all.first_slot) }
    }

    /// As [`Self::barrier`], for an op that changes nothing in it, but needs it to exist and be set up.
    pub(super) fn live_barrier(&self, operands: &[Variable]) -> Barrier {
        let (code, barrier) = (&self.code, self.barrier(operands));
        let count = code.op(Op::Load, &[barrier.all.count, barrier.index]);
        code.if_(code.with(Op::Eq, count, 0), || code.effect(Op::Unreachable, &[]));
        barrier
    }

    pub(super) fn set_up(&self, Barrier { all, index, slot }: Barrier, count: Variable) {
        for (array, value) in [(all.count, count), (all.progress, 0u64.into()), (all.phases, 0u32.into())] {
            self.code.effect(Op::Store, &[array, index, value]);
        }
        self.forget_phases(slot);
    }

    /// Counts arrivals and expected bytes, ends the phase if nothing is missing, and gives the phase's number.
    pub(super) fn advance(
        &self,
        Barrier { all, index, .. }: Barrier,
        arrivals: Variable,
        bytes: Variable,
    ) -> Variable {
        let code = &self.code;
        let count = code.op(Op::Load, &[all.count, index]);
        let [arrivals, bytes, count] =
            [arrivals, bytes, count].map(|number| code.op_as(Op::Cast, U64, number));
        let step = code.op(Op::Add, &[code.with(Op::Shl, bytes, 32), arrivals]);
        code.effect(Op::Fence, &[]);
        let before = code.op(Op::AtomicAdd, &[all.progress, index, step]);
        let after = code.op(Op::Add, &[before, step]);
        let has_all_bytes = code.with(Op::Le, after, u32::MAX);
        let has_all_arrivals = code.with(Op::Eq, code.op(Op::Rem, &[after, count]), 0);
        code.if_(code.op(Op::And, &[has_all_bytes, has_all_arrivals]), || {
            code.effect(Op::Fence, &[]);
            code.effect(Op::AtomicMax, &[all.phases, index, self.word(code.op(Op::Div, &[after, count]))]);
        });
        self.word(code.op(Op::Div, &[code.with(Op::And, before, u32::MAX), count]))
    }

    /// Tells `barrier` that this many of the bytes which it expects have come.
    pub(super) fn complete_bytes(&self, barrier: Barrier, bytes: Variable) {
        let zero = 0u32.into();
        self.advance(barrier, zero, self.code.op(Op::Sub, &[zero, bytes]));
    }

    /// `phase` is a token or a parity. The hardware too keeps only the lowest bit of a phase's number.
    pub(super) fn wait(&self, Barrier { all, index, slot }: Barrier, phase: Variable) {
        let (code, phase) =
            (&self.code, if phase.ty == Type::TOKEN { Variable { ty: Type::U32, ..phase } } else { phase });
        let phases = || code.op(Op::AtomicLoad, &[all.phases, index]);
        let is_current = || code.with(Op::Eq, code.with(Op::And, code.op(Op::Xor, &[phases(), phase]), 1), 0);
        code.while_(|| Some(is_current()), || {});
        self.land_if_new(slot, phases);
        code.effect(Op::Fence, &[]);
    }
}
