//! Asynchronous copies of runs of items.
//!
//! The unit that starts a copy makes it at once, which is one of the orders that the hardware allows. The
//! barrier is what orders the copy before other units' reads, and `flight` finds the accesses that this leaves.

use refcube_ir::{Op, Variable};

use super::Expander;
use super::alarm::Fault;

/// The copy engine moves aligned runs of this many bytes.
pub const CHUNK: u32 = 16;

impl Expander<'_> {
    /// `barrier_copy` and `barrier_copy_bulk`.
    pub(super) fn copy_items(&self, op: Op, operands: &[Variable]) {
        let (code, &[_, _, to, to_index, from, from_index, count]) = (&self.code, operands) else {
            unreachable!("it was verified")
        };
        let barrier =
            if op == Op::BarrierCopy { self.live_barrier(operands) } else { self.barrier(operands) };
        let [target, source] = [self.address(to, to_index), self.address(from, from_index)];
        let bytes = self.bytes(to, count);
        if op == Op::BarrierCopyBulk {
            self.expect_aligned(to, target, CHUNK);
            self.expect_aligned(from, source, CHUNK);
            let is_odd = code.with(Op::Ne, code.with(Op::Rem, bytes, CHUNK), 0);
            self.alarm(is_odd, Fault::OddSize(CHUNK), Some((self.origins.root(to), target)));
        }
        code.repeat(code.to_index(count), |at| {
            let [to_index, from_index] =
                [to_index, from_index].map(|first| code.op(Op::SaturatingAdd, &[code.to_index(first), at]));
            code.effect(Op::Store, &[to, to_index, code.op(Op::Load, &[from, from_index])]);
        });
        self.expect_landed(from, source, self.bytes(from, count));
        self.start_filling(to, target, bytes, Some(barrier.slot));
        if op == Op::BarrierCopyBulk {
            self.complete_bytes(barrier, bytes);
        }
    }

    /// `copy_async`.
    pub(super) fn copy_few(&self, operands: &[Variable]) {
        let (code, &[to, to_index, from, from_index, count, given]) = (&self.code, operands) else {
            unreachable!("it was verified")
        };
        let count = count.constant().map_or(0, |count| count.bits as u32);
        let (bytes, target) = (count * to.ty.size() as u32, self.address(to, to_index));
        self.expect_aligned(to, target, bytes);
        code.if_(code.with(Op::Gt, given, 0), || {
            self.expect_aligned(from, self.address(from, from_index), bytes)
        });
        for at in 0..count {
            let load = || code.op(Op::Load, &[from, code.with(Op::Add, from_index, at)]);
            let item = match given.constant() {
                Some(given) if given.bits > at.into() => load(),
                _ => code.if_or(code.with(Op::Gt, given, at), load, code.zero(to.ty.loaded())),
            };
            code.effect(Op::Store, &[to, code.with(Op::Add, to_index, at), item]);
        }
        self.start_filling(to, target, bytes.into(), None);
    }
}
