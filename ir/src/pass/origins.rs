//! Where each array and slice comes from.

use alloc::vec::Vec;

use crate::{Instruction, Kernel, TensorMap, Variable, VariableKind};

/// By id, the instruction that makes each of a kernel's arrays and slices.
pub struct Origins<'a>(Vec<Option<&'a Instruction>>);

impl<'a> Origins<'a> {
    /// `kernel` must define each variable once, before its uses.
    pub fn of(kernel: &'a Kernel) -> Self {
        let mut origins = alloc::vec![None; kernel.names.len()];
        kernel.body.walk(&mut |instruction| {
            if let Some(id) =
                instruction.results.first().filter(|it| it.is_array()).and_then(|it| it.kind.id())
            {
                origins[id as usize] = Some(instruction);
            }
        });
        Self(origins)
    }

    /// `None` for a buffer or a constant.
    pub fn maker(&self, array: Variable) -> Option<&'a Instruction> {
        *self.0.get(array.kind.id()? as usize)?
    }

    /// The buffer or declared array under `array`.
    pub fn root(&self, mut array: Variable) -> Variable {
        while let Some(parent) = self.maker(array).and_then(|it| it.operands.first()) {
            array = *parent;
        }
        array
    }

    /// Whether `array` lies in shared memory.
    pub fn is_shared(&self, array: Variable) -> bool {
        matches!(self.root(array).kind, VariableKind::SharedMemory { .. })
    }

    /// What `map` describes, if it is a tensor map.
    pub fn tensor_map(&self, map: Variable) -> Option<TensorMap<'a>> {
        TensorMap::of(self.maker(map)?)
    }
}
