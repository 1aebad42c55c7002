//! Barrier objects and asynchronous copies, as atomics and fences in shared memory.
//!
//! The unit that starts a copy makes it at once, which is one of the orders that the hardware allows. The
//! barrier is what orders the copy before other units' reads, and `flight` finds the reads that this leaves.

use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::dialect::barrier::{CopyAsyncOp, MemCopyAsyncOp};
use refcube_ir::ElemType::{U32, U64};
use refcube_ir::{Builtin, Op, StorageType, Type, Variable};

use super::memory::Pointer;
use super::{Meaning, Result, Source, Translator, unknown};

/// A barrier is three words.
pub const LAYOUT: (Type, u32) = (Type::Data(StorageType::Atomic(U64), 1), 3);
/// The arrivals that a phase takes.
const COUNT: u32 = 0;
/// All arrivals so far in the low half, and the bytes still expected in the high half.
const PROGRESS: u32 = 1;
/// How many phases have ended.
const PHASES: u32 = 2;

impl Translator<'_> {
    /// The barrier that is `source`'s first operand, unless it is a unit's own, which has no state; and its slot.
    pub(super) fn barrier_of(&self, source: Source) -> Result<(Option<Pointer>, Variable)> {
        match self.meaning(source.operand(self.ctx, 0))? {
            Meaning::UnitBarrier(first) => Ok((None, self.unit_slot(first))),
            _ => self.pointer(source, 0).map(|barrier| (Some(barrier), self.shared_slot(barrier))),
        }
    }

    pub(super) fn barrier(&self, source: Source, name: &str) -> Result<Option<Variable>> {
        if name == "copy_async" {
            return self.copy_bytes(source).map(|()| None);
        }
        let (code, (barrier, slot)) = (&self.code, self.barrier_of(source)?);
        let [zero, one] = [0u32, 1].map(Variable::from);
        if name.starts_with("memcpy_async") {
            let cooperates =
                source.as_op::<MemCopyAsyncOp>(self.ctx).is_some_and(|it| it.cooperative(self.ctx).0);
            let bytes = self.copy_items(source, cooperates, self.ticket(slot))?;
            barrier.filter(|_| name.ends_with("_tx")).inspect(|&barrier| self.complete_bytes(barrier, bytes));
            return Ok(None);
        }
        if name == "commit_copy_async" {
            // The copies are done, and the unit's own arrival publishes them.
            self.commit_flights(slot);
            return Ok(None);
        }
        let Some(barrier) = barrier else {
            if name.contains("wait") {
                self.land(slot);
            }
            return Ok(Some(zero));
        };
        let operands = self.operands(source, 1)?;
        let wait_for = |token| self.wait_while(barrier, slot, |phases| code.op(Op::Le, &[phases, token]));
        match name {
            "init" => {
                for (word, value) in [(COUNT, operands[0]), (PROGRESS, zero), (PHASES, zero)] {
                    self.access(Op::Store, barrier, word, Some(code.op_as(Op::Cast, U64, value)));
                }
                self.forget_phases(slot);
            }
            "arrive" => return Ok(Some(self.advance(barrier, one, zero))),
            "arrive_and_expect_tx" => return Ok(Some(self.advance(barrier, operands[0], operands[1]))),
            "expect_tx" => _ = self.advance(barrier, zero, operands[0]),
            "arrive_and_wait" => wait_for(self.advance(barrier, one, zero)),
            "wait" => wait_for(operands[0]),
            "wait_parity" => self.wait_while(barrier, slot, |phases| {
                code.with(Op::Eq, code.with(Op::And, code.op(Op::Xor, &[phases, operands[0]]), 1), 0)
            }),
            _ => return unknown(),
        }
        Ok(None)
    }

    fn access(&self, op: Op, barrier: Pointer, word: u32, value: Option<Variable>) -> Variable {
        self.code.op(op, &self.address(barrier, word).into_iter().chain(value).collect::<Vec<_>>())
    }

    /// Counts arrivals and expected bytes, ends the phase if nothing is missing, and gives the phase's number.
    fn advance(&self, barrier: Pointer, arrivals: Variable, bytes: Variable) -> Variable {
        let code = &self.code;
        let [arrivals, bytes] = [arrivals, bytes].map(|number| code.op_as(Op::Cast, U64, number));
        let step = code.op(Op::Add, &[code.with(Op::Shl, bytes, 32), arrivals]);
        let count = self.access(Op::Load, barrier, COUNT, None);
        code.effect(Op::Fence, &[]);
        let before = self.access(Op::AtomicAdd, barrier, PROGRESS, Some(step));
        let after = code.op(Op::Add, &[before, step]);
        let has_all_bytes = code.with(Op::Le, after, u32::MAX);
        let has_all_arrivals = code.with(Op::Eq, code.op(Op::Rem, &[after, count]), 0);
        code.if_(code.op(Op::And, &[has_all_bytes, has_all_arrivals]), || {
            code.effect(Op::Fence, &[]);
            self.access(Op::AtomicMax, barrier, PHASES, Some(code.op(Op::Div, &[after, count])));
        });
        code.op_as(Op::Cast, U32, code.op(Op::Div, &[code.with(Op::And, before, u32::MAX), count]))
    }

    /// Tells `barrier` that this many of the bytes which it expects have arrived.
    pub(super) fn complete_bytes(&self, barrier: Pointer, bytes: Variable) {
        let zero = 0u32.into();
        self.advance(barrier, zero, self.code.op(Op::Sub, &[zero, self.code.op_as(Op::Cast, U32, bytes)]));
    }

    fn wait_while(&self, barrier: Pointer, slot: Variable, is_early: impl FnOnce(Variable) -> Variable) {
        let code = &self.code;
        let phases = || code.op_as(Op::Cast, U32, self.access(Op::AtomicLoad, barrier, PHASES, None));
        code.while_(|| Some(is_early(phases())), || {});
        self.land_if_new(slot, phases);
        code.effect(Op::Fence, &[]);
    }

    /// `memcpy_async`, by one unit or by its whole cube. Gives the number of bytes.
    fn copy_items(&self, source: Source, cooperates: bool, ticket: Option<Variable>) -> Result<Variable> {
        let code = &self.code;
        let (from, to, count) =
            (self.pointer(source, 1)?, self.pointer(source, 2)?, self.operand(source, 3)?);
        let (item, memory, start) = (from.window.ty, to.memory, self.byte_of(to));
        let [from, to] = [from, to].map(|pointer| self.rest(pointer, item));
        let [first, step] = match cooperates {
            true => [Builtin::UnitPos, Builtin::CubeDim].map(|it| code.to_index(code.builtin(it))),
            false => [0, 1].map(|number| code.index(number)),
        };
        code.for_([first, count, step], |at| {
            code.effect(Op::Store, &[to, at, code.op(Op::Load, &[from, at])]);
            let address = code.op(Op::Add, &[start, code.with(Op::Mul, at, item.size() as u32)]);
            self.start_flight(memory, address, item.size() as u32, ticket);
        });
        Ok(code.with(Op::Mul, count, item.size() as u64))
    }

    /// `copy_async`: a few bytes, of which those that the source lacks are zero.
    fn copy_bytes(&self, source: Source) -> Result<()> {
        let (code, copy) = (&self.code, self.typed::<CopyAsyncOp>(source)?);
        let (from, to, available) =
            (self.pointer(source, 0)?, self.pointer(source, 1)?, self.operand(source, 2)?);
        let bytes = copy.copy_length(self.ctx).0;
        let item = Some(from.window.ty).filter(|item| bytes.is_multiple_of(item.size()));
        let item = item.unwrap_or(from.window.ty.with_width(1));
        let (memory, start, ticket) = (to.memory, self.byte_of(to), self.ticket(self.uncommitted_slot()));
        let [from, to] = [from, to].map(|pointer| self.rest(pointer, item));
        for at in 0..(bytes / item.size()) as u32 {
            let load = || code.op(Op::Load, &[from, at.into()]);
            let value = match copy.checked(self.ctx).0 {
                true => {
                    code.if_or(code.with(Op::Gt, available, at * item.size() as u32), load, code.zero(item))
                }
                false => load(),
            };
            code.effect(Op::Store, &[to, at.into(), value]);
            self.start_flight(
                memory,
                code.with(Op::Add, start, at * item.size() as u32),
                item.size() as u32,
                ticket,
            );
        }
        Ok(())
    }
}
