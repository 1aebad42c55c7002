//! Arrays, slices and atomics.

use cubecl_core::prelude::*;
use cubecl_ir::attributes::ZeroAttr;
use cubecl_ir::dialect::atomic::AtomicStoreOp;
use cubecl_ir::dialect::general::{ShapeOp, StrideOp};
use cubecl_ir::dialect::plane::{AtomicUniformLoadOp, UniformLoadOp};
use cubecl_ir::prelude::Value;
use cubecl_ir::types::ArrayType;
use refcube_ir::{Attribute, ConstantScalarValue, ElemType, Instruction, Op, Variable, VariableKind};

use super::arguments::Source;
use super::kernel::{Exporter, load, store};
use super::table::apply;
use super::types::{literal, repeated, stored, their_type};
use super::values::join;

/// The item type only satisfies Rust: values carry their own types.
type Slice = SliceExpand<u32>;

#[derive(Clone, Copy)]
pub struct Array {
    slice: Value,
    /// The declared array or buffer under it.
    root: Variable,
    /// What it was cut from, and where.
    parent: Option<(Variable, Value)>,
}

impl Array {
    pub fn whole(scope: &Scope, root: Variable, list: Value, length: Value) -> Self {
        let slice = from_raw_parts::<u32>(scope, list, scope.const_usize(0).into(), length.into());
        Self { slice: slice.expand.value(scope), root, parent: None }
    }

    pub fn cut(self, scope: &Scope, start: Value, end: Value) -> Self {
        let parent = self.typed();
        Self {
            slice: parent.__expand_slice_method(scope, start.into(), end.into()).expand.value(scope),
            ..self
        }
    }

    fn typed(self) -> Slice {
        cubecl_ir::ExpandValue::from(self.slice).into()
    }

    fn length(self, scope: &Scope) -> Value {
        self.typed().__extract_length(scope).expand.value(scope)
    }

    fn pointer(self, scope: &Scope, index: Value) -> Value {
        self.typed().__expand_index_method(scope, NativeExpand::<usize>::from(index)).expand.value(scope)
    }

    /// CubeCL has no plain access to an atomic.
    fn read(self, scope: &Scope, index: Value) -> Value {
        let (pointer, ty) = (self.pointer(scope, index), self.root.ty);
        match ty.storage().is_atomic() {
            true => apply(scope, Op::AtomicLoad, ty.elem(), &[pointer]),
            false => cast_value(scope, load(scope, pointer), their_type(scope, ty)),
        }
    }

    fn write(self, scope: &Scope, index: Value, value: Value) {
        let (pointer, ty) = (self.pointer(scope, index), stored(self.root.ty));
        match ty.storage().is_atomic() {
            true => scope.register(&AtomicStoreOp::new(scope.ctx_mut(), pointer, value)),
            false => store(scope, pointer, cast_value(scope, value, their_type(scope, ty))),
        }
    }
}

/// An op on values of type `usize`.
fn on_indices(scope: &Scope, op: Op, operands: [Value; 2]) -> Value {
    apply(scope, op, ElemType::U32, &operands)
}

impl Exporter<'_> {
    /// An index as a `usize`. One that is too large for that stays out of all bounds.
    pub(super) fn index(&self, scope: &Scope, index: &Variable) -> Value {
        let mut value = self.value(scope, index);
        if index.ty.size() > self.address_type.size() {
            value =
                apply(scope, Op::Min, ElemType::U64, &[value, repeated(scope, index.ty, u32::MAX.into())]);
        }
        cast_value(scope, value, usize::__expand_as_type(scope))
    }

    /// How many items of `array` also lie in everything under it.
    fn limit(&self, scope: &Scope, array: Array) -> Value {
        let Some((parent, start)) = array.parent else { return array.length(scope) };
        let limit = self.limit(scope, self.arrays[&parent.kind]);
        let room = on_indices(scope, Op::Sub, [on_indices(scope, Op::Max, [limit, start]), start]);
        on_indices(scope, Op::Min, [array.length(scope), room])
    }

    pub(super) fn declare_array(&mut self, scope: &Scope, array: Variable, attribute: &Attribute) {
        let length = array.length().unwrap_or(0) as usize;
        let ty = ArrayType::get(scope.ctx(), their_type(scope, stored(array.ty)), length.max(1));
        let list = match (array.kind, attribute) {
            (_, Attribute::Align(bytes)) => scope.create_shared(ty, Some(*bytes as usize)),
            (VariableKind::SharedMemory { .. }, _) => scope.create_shared(ty, None),
            _ => scope.create_local_mut(ty, Some(ZeroAttr::new(ty).into())),
        };
        let whole = Array::whole(scope, array, list, scope.const_usize(length));
        self.arrays.insert(array.kind, whole);
        // CubeCL has no constant arrays, so each unit fills one of its own.
        if let VariableKind::ConstantArray { id, .. } = array.kind {
            let items = self.kernel.module().constants[id as usize].bits.chunks(array.ty.width() as usize);
            for (at, item) in items.enumerate() {
                let element = |&bits| literal(scope, ConstantScalarValue { elem: array.ty.elem(), bits });
                whole.write(
                    scope,
                    scope.const_usize(at),
                    join(scope, &item.iter().map(element).collect::<Vec<_>>()),
                );
            }
        }
    }

    /// Exports an op whose first operand is an array, and gives its result if that is a value.
    pub(super) fn access(&mut self, scope: &Scope, instruction: &Instruction) -> Option<Value> {
        let Instruction { op, operands, results, .. } = instruction;
        let (array, is_atomic) = (self.arrays[&operands[0].kind], operands[0].ty.storage().is_atomic());
        let (ctx, index) = (scope.ctx_mut(), || self.index(scope, &operands[1]));
        let as_result = |value| Some(cast_value(scope, value, their_type(scope, results[0].ty)));
        let source = operands[0].kind.id().and_then(|id| self.plan.sources.get(id as usize));
        match (op, source) {
            (Op::Len, _) => return as_result(array.length(scope)),
            (Op::Rank, Some(Source::Items { rank, .. })) => return as_result(scope.const_usize(*rank)),
            (Op::Shape | Op::Stride, Some(Source::Items { resource, .. })) => {
                let (axis, tensor) = (index(), self.plan.tensors_before(*resource));
                return as_result(match op {
                    Op::Shape => scope.register_with_result(&ShapeOp::new(ctx, axis, tensor)),
                    _ => scope.register_with_result(&StrideOp::new(ctx, axis, tensor)),
                });
            }
            (Op::Slice, _) => {
                let start = index();
                let end = on_indices(scope, Op::Max, [start, self.index(scope, &operands[2])]);
                let slice = Array { parent: Some((operands[0], start)), ..array.cut(scope, start, end) };
                self.arrays.insert(results[0].kind, slice);
            }
            (Op::Load, _) => return Some(array.read(scope, index())),
            (Op::Store | Op::AtomicStore, _) => array.write(scope, index(), self.value(scope, &operands[2])),
            (Op::LoadOr | Op::StoreIfInBounds, _) => {
                let (index, value) = (index(), self.value(scope, &operands[2]));
                let fits = on_indices(scope, Op::Lt, [index, self.limit(scope, array)]).into();
                if *op == Op::StoreIfInBounds {
                    if_expand(scope, fits, |scope| array.write(scope, index, value));
                    return None;
                }
                let cell = scope.create_local_mut(their_type(scope, results[0].ty), None);
                store(scope, cell, value);
                if_expand(scope, fits, |scope| store(scope, cell, array.read(scope, index)));
                return Some(load(scope, cell));
            }
            (Op::UniformLoad, _) => {
                // CubeCL's is for shared memory only.
                if !matches!(array.root.kind, VariableKind::SharedMemory { .. }) {
                    sync_cube::expand(scope);
                    return Some(array.read(scope, index()));
                }
                let pointer = array.pointer(scope, index());
                return as_result(match is_atomic {
                    true => scope.register_with_result(&AtomicUniformLoadOp::new(ctx, pointer)),
                    false => scope.register_with_result(&UniformLoadOp::new(ctx, pointer)),
                });
            }
            _ => {
                let mut values = self.values(scope, &operands[2..]);
                values.insert(0, array.pointer(scope, index()));
                return Some(apply(scope, *op, array.root.ty.elem(), &values));
            }
        }
        None
    }
}
