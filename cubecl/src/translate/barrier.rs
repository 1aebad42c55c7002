//! Barrier objects and asynchronous copies.

use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::dialect::barrier::{CopyAsyncOp, MemCopyAsyncOp};
use refcube_ir::{Builtin, Op, Type, Variable};

use super::memory::{Memory, Pointer};
use super::{Result, Source, Translator, unknown};

impl Translator<'_> {
    /// A barrier that only its own unit can use is one of a shared array.
    pub(super) fn declare_unit_barrier(&self) -> Pointer {
        let code = &self.code;
        let root =
            code.shared("unit_barriers", Type::BARRIER, self.definition.settings.cube_dim.num_elems(), 8);
        let own = code.to_index(code.builtin(Builtin::UnitPos));
        Pointer { memory: Memory { array: root, root, lanes: 1 }, window: root, index: own, position: own }
    }

    /// The array and index of the barrier that is `source`'s first operand.
    pub(super) fn barrier_of(&self, source: Source) -> Result<[Variable; 2]> {
        self.pointer(source, 0).map(|barrier| [barrier.memory.root, barrier.position])
    }

    pub(super) fn barrier(&self, source: Source, name: &str) -> Result<Option<Variable>> {
        match name {
            "copy_async" => return self.copy_bytes(source).map(|()| None),
            "memcpy_async" => return self.copy_items(source, Op::BarrierCopy).map(|()| None),
            "memcpy_async_tx" => return self.copy_items(source, Op::BarrierCopyBulk).map(|()| None),
            _ => {}
        }
        let (barrier, operands) = (self.barrier_of(source)?, self.operands(source, 1)?);
        let apply = |op, rest: &[Variable]| self.code.op(op, &[&barrier, rest].concat());
        let arrive = || apply(Op::BarrierArrive, &[1u32.into()]);
        match name {
            "arrive" => return Ok(Some(arrive())),
            "arrive_and_expect_tx" => {
                apply(Op::BarrierExpect, &operands[1..]);
                return Ok(Some(apply(Op::BarrierArrive, &operands[..1])));
            }
            "init" => apply(Op::BarrierInit, &operands),
            "commit_copy_async" => apply(Op::BarrierCommit, &[]),
            "expect_tx" => apply(Op::BarrierExpect, &operands),
            "arrive_and_wait" => apply(Op::BarrierWait, &[arrive()]),
            "wait" => apply(Op::BarrierWait, &operands),
            "wait_parity" => apply(Op::BarrierWaitParity, &operands),
            _ => return unknown(),
        };
        Ok(None)
    }

    /// By one unit, or by its whole cube.
    fn copy_items(&self, source: Source, op: Op) -> Result<()> {
        let (code, [barriers, index]) = (&self.code, self.barrier_of(source)?);
        let (from, to, count) =
            (self.pointer(source, 1)?, self.pointer(source, 2)?, self.operand(source, 3)?);
        let [from, to] = [from, to].map(|pointer| self.rest(pointer, from.window.ty));
        let copy = |at, count| code.effect(op, &[barriers, index, to, at, from, at, count]);
        if source.as_op::<MemCopyAsyncOp>(self.ctx).is_some_and(|it| it.cooperative(self.ctx).0) {
            let [first, step] =
                [Builtin::UnitPos, Builtin::CubeDim].map(|it| code.to_index(code.builtin(it)));
            code.for_([first, count, step], |at| copy(at, code.index(1)));
        } else {
            copy(code.index(0), count);
        }
        Ok(())
    }

    /// `copy_async`, whose lengths CubeCL gives in bytes.
    fn copy_bytes(&self, source: Source) -> Result<()> {
        let (code, copy) = (&self.code, self.typed::<CopyAsyncOp>(source)?);
        let (from, to, available) =
            (self.pointer(source, 0)?, self.pointer(source, 1)?, self.operand(source, 2)?);
        let bytes = copy.copy_length(self.ctx).0;
        let item = Some(from.window.ty).filter(|item| bytes.is_multiple_of(item.size()));
        let item = item.unwrap_or(from.window.ty.with_width(1));
        let [from, to] = [from, to].map(|pointer| self.rest(pointer, item));
        let (zero, count) = (code.index(0), code.index(bytes / item.size()));
        let given =
            if copy.checked(self.ctx).0 { code.with(Op::Div, available, item.size() as u32) } else { count };
        code.effect(Op::CopyAsync, &[to, zero, from, zero, count, given]);
        Ok(())
    }
}
