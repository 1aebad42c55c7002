//! Where slices lie in their arrays, in bytes: alignment, swizzles and the watch on copies go by address.

use refcube_ir::{Kernel, Op, Type, Variable, VariableKind};

use super::Expander;
use super::alarm::Fault;

/// More items than shared memory holds, and few enough that sums of their bytes cannot wrap.
const FAR: u32 = 1 << 18;

/// Two u32. In a buffer they may wrap, and only the low bits of `start` count.
#[derive(Clone, Copy)]
pub struct Window {
    start: Variable,
    end: Variable,
}

impl Expander<'_> {
    pub(super) fn open_windows(&self, kernel: &Kernel) {
        kernel.body.walk(&mut |it| {
            for array in it.operands.iter().filter(|operand| it.op.is_composite() && operand.is_array()) {
                let root = self.origins.root(*array);
                let whole = Window { start: 0u32.into(), end: size_of_array(root).into() };
                self.windows.borrow_mut().insert(root.kind, whole);
            }
        });
    }

    /// After a `slice` or a `view`.
    pub(super) fn narrow_window(&self, operands: &[Variable], result: Variable) {
        let Some(outer) = self.windows.borrow().get(&operands[0].kind).copied() else { return };
        let window = match *operands {
            [parent, start, end] => Window {
                start: self.address(parent, start),
                end: self.code.op(Op::Min, &[self.address(parent, end), outer.end]),
            },
            _ => outer,
        };
        self.windows.borrow_mut().insert(result.kind, window);
    }

    /// The bytes in `count` of `array`'s items.
    pub(super) fn bytes(&self, array: Variable, count: Variable) -> Variable {
        let is_shared = self.origins.is_shared(array);
        let count = match count.constant() {
            Some(count) if count.bits < FAR.into() => {
                return (count.bits as u32 * array.ty.size() as u32).into();
            }
            _ if is_shared => self.code.with(Op::Min, count, FAR),
            _ => count,
        };
        self.code.with(Op::Mul, self.word(count), array.ty.size() as u32)
    }

    /// Where an item starts in the array under it.
    pub(super) fn address(&self, array: Variable, index: Variable) -> Variable {
        let start = self.windows.borrow()[&array.kind].start;
        self.code.op(Op::Add, &[start, self.bytes(array, index)])
    }

    pub(super) fn fits(&self, array: Variable, address: Variable, bytes: Variable) -> Variable {
        let end = self.windows.borrow()[&array.kind].end;
        self.code.op(Op::Le, &[self.code.op(Op::Add, &[address, bytes]), end])
    }

    /// For an op that goes on to reach shared memory through [`Self::whole`].
    pub(super) fn expect_room(&self, array: Variable, address: Variable, bytes: u32) {
        let overruns = self.code.op(Op::Not, &[self.fits(array, address, bytes.into())]);
        self.alarm(overruns, Fault::Overrun, Some((self.origins.root(array), address)));
    }

    pub(super) fn expect_aligned(&self, array: Variable, address: Variable, bytes: u32) {
        let is_off = self.code.with(Op::Ne, self.code.with(Op::And, address, bytes - 1), 0);
        self.alarm(is_off, Fault::Misaligned(bytes), Some((self.origins.root(array), address)));
        self.expect_declared(array, address, bytes);
    }

    /// The array under `array` must itself start at a multiple of `bytes`.
    pub(super) fn expect_declared(&self, array: Variable, address: Variable, bytes: u32) {
        let root = self.origins.root(array);
        if self.origins.maker(root).is_some_and(|it| it.alignment() < bytes) {
            let always = refcube_ir::ConstantScalarValue::bool(true).into();
            self.alarm(always, Fault::Misaligned(bytes), Some((root, address)));
        }
    }

    /// All of the array under `array`, as items of type `item`.
    pub(super) fn whole(&self, array: Variable, item: Type) -> Variable {
        let root = self.origins.root(array);
        let view = self.code.op_as(Op::View, item, root);
        self.code.rename(view, &self.code.name_of(root));
        view
    }
}

/// Of shared memory; a buffer's is not known.
pub fn size_of_array(root: Variable) -> u32 {
    match root.kind {
        VariableKind::SharedMemory { length, .. } => length * root.ty.size() as u32,
        _ => u32::MAX,
    }
}
