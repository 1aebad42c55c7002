//! Slices, and their bounds.
//!
//! CubeCL's slice is a triple of list, offset and length, and an access keeps only the list and a sum. The
//! operations that led there tell which slice it went through.

use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::dialect::vector::CompositeExtractOp;
use cubecl_ir::prelude::{Typed, Value};
use cubecl_ir::types::aggregate::{SliceMetadata, SliceType};
use refcube_ir::{Op, Type, Variable};

use super::memory::{Memory, Pointer};
use super::{Meaning, Result, Source, Translator};

#[derive(Clone, Copy)]
pub struct Slice {
    memory: Memory,
    /// The items that it may reach.
    pub window: Variable,
    offset: Variable,
    length: Variable,
}

impl Translator<'_> {
    /// The slice that `value` is this field of.
    fn owner(&self, value: Value, field: usize) -> Option<(Value, Slice)> {
        let extract = value.defining_op()?.as_op::<CompositeExtractOp>(self.ctx)?;
        let composite = extract.composite(self.ctx);
        match self.meaning(composite) {
            Ok(Meaning::Slice(slice)) if extract.index(self.ctx).0 == field => Some((composite, slice)),
            _ => None,
        }
    }

    /// If `list` and `sum` come from a slice's list and from its offset plus something: the slice, and that.
    pub(super) fn through_slice(&self, list: Value, sum: Value) -> Option<(Slice, Value)> {
        let (composite, slice) = self.owner(list, SliceMetadata::LIST)?;
        let terms = self.operands_of(sum, "math.i_add")?;
        let is_offset = |term| self.owner(term, SliceMetadata::OFFSET).is_some_and(|(of, _)| of == composite);
        (0..2).find(|&at| is_offset(terms[at])).map(|at| (slice, terms[1 - at]))
    }

    fn list(&self, list: Value) -> Result<Memory> {
        match self.meaning(list)? {
            Meaning::List(memory) => Ok(memory),
            _ => Err("an operand is no array".into()),
        }
    }

    pub(super) fn index(&self, source: Source) -> Result<Pointer> {
        let (list, sum) = (source.operand(self.ctx, 0), source.operand(self.ctx, 1));
        let (memory, position) = (self.list(list)?, self.value(sum)?);
        Ok(match self.through_slice(list, sum) {
            Some((Slice { window, .. }, index)) => {
                Pointer { memory, window, index: self.value(index)?, position }
            }
            None => Pointer { memory, window: memory.array, index: position, position },
        })
    }

    /// Translates `source` if it makes a slice, takes one apart or views a list.
    pub(super) fn slice_operation(&self, source: Source, name: &str) -> Result<Option<Meaning>> {
        let ctx = self.ctx;
        let first = || self.meaning(source.operand(ctx, 0));
        Ok(match name {
            "composite.construct"
                if self.type_as::<SliceType>(source.result(ctx).get_type(ctx)).is_some() =>
            {
                Some(Meaning::Slice(self.slice(source)?))
            }
            "composite.extract" => match (first()?, self.typed::<CompositeExtractOp>(source)?.index(ctx).0) {
                (Meaning::Slice(slice), SliceMetadata::LIST) => Some(Meaning::List(slice.memory)),
                (Meaning::Slice(slice), SliceMetadata::OFFSET) => Some(Meaning::Value(slice.offset)),
                (Meaning::Slice(slice), _) => Some(Meaning::Value(slice.length)),
                _ => None,
            },
            "cube.reinterpret_cast" => match first()? {
                Meaning::List(memory) => {
                    let (item, lanes) = self.list_layout(source.result(ctx))?;
                    Some(Meaning::List(Memory { array: self.view(memory.array, item), lanes, ..memory }))
                }
                _ => None,
            },
            _ => None,
        })
    }

    fn slice(&self, source: Source) -> Result<Slice> {
        let (list, sum) = (source.operand(self.ctx, 0), source.operand(self.ctx, 1));
        let (memory, offset, length) = (self.list(list)?, self.value(sum)?, self.operand(source, 2)?);
        let cut = |array, start| {
            let bounds = [start, self.code.op(Op::Add, &[start, length])];
            let [start, end] = bounds.map(|bound| self.code.with(Op::Mul, bound, memory.lanes));
            self.named_after(array, self.code.op(Op::Slice, &[array, start, end]))
        };
        let viewed = self.operands_of(list, "cube.reinterpret_cast");
        let window = if memory.array.ty == Type::BARRIER {
            // Barriers cannot be sliced, so only their array bounds them.
            memory.array
        } else if let Some((parent, start)) = self.through_slice(list, sum) {
            cut(parent.window, self.value(start)?)
        } else if let Some((_, parent)) = viewed.and_then(|of| self.owner(of[0], SliceMetadata::LIST)) {
            self.view(parent.window, memory.array.ty)
        } else if list.defining_op().is_none() || self.is_declared(list) {
            // CubeCL wraps each argument and declaration in a slice of all of it.
            memory.array
        } else {
            cut(memory.array, offset)
        };
        Ok(Slice { memory, window, offset, length })
    }

    fn named_after(&self, array: Variable, window: Variable) -> Variable {
        let name = self.code.name_of(array);
        self.code.rename(window, &format!("{}_slice", name.trim_end_matches("_slice")));
        window
    }

    pub(super) fn view(&self, array: Variable, item: Type) -> Variable {
        if array.ty == item { array } else { self.named_after(array, self.code.op_as(Op::View, item, array)) }
    }

    /// What its slice has left from `pointer` on, as items of type `item`.
    pub(super) fn rest(&self, pointer: Pointer, item: Type) -> Variable {
        let [window, index] = self.address(pointer, 0);
        if index.constant().is_some_and(|index| index.bits == 0) {
            return self.view(window, item);
        }
        let rest = self.code.op(Op::Slice, &[window, index, self.code.op(Op::Len, &[window])]);
        self.view(self.named_after(window, rest), item)
    }
}
