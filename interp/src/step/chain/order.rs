//! Moves an op ahead, to where its argument is still in the accumulator. The elements of a vector then go through the
//! rounds of a loop one by one.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{ChainOp, Operand};

/// The ops that have touched an operand's value.
#[derive(Default)]
struct Users {
    writer: Option<u32>,
    readers: SmallVec<u32, 4>,
}

/// The positions of `ops` in their new order. Two sites that differ must not overlap where either is written.
pub fn following_results(ops: &[ChainOp]) -> Vec<usize> {
    let (mut users, mut earlier) = (HashMap::<Operand, Users>::with_capacity(ops.len()), Vec::new());
    // By op: those in `earlier` that it must come after, and the first to read its result.
    let (mut waits, mut first_readers) = (Vec::<Range<usize>>::new(), vec![None; ops.len()]);
    for (op, at) in ops.iter().zip(0..) {
        let start = earlier.len();
        for &arg in &op.args {
            let Users { writer, readers } = users.entry(arg).or_default();
            writer.inspect(|&writer| _ = first_readers[writer as usize].get_or_insert(at as usize));
            earlier.extend(*writer);
            readers.push(at);
        }
        for ended in op.dying.iter().map(|&reg| Operand::Register(reg)).chain([op.out]) {
            let Users { writer, readers } = users.entry(ended).or_default();
            earlier.extend(writer.replace(at).into_iter().chain(readers.drain(..)).filter(|&it| it != at));
        }
        waits.push(start..earlier.len());
    }
    let (mut order, mut is_done) = (Vec::with_capacity(ops.len()), vec![false; ops.len()]);
    for first in 0..ops.len() {
        let mut next = Some(first);
        while let Some(at) = next
            && !is_done[at]
            && earlier[waits[at].clone()].iter().all(|&other| is_done[other as usize])
        {
            order.push(at);
            (is_done[at], next) = (true, first_readers[at]);
        }
    }
    order
}
