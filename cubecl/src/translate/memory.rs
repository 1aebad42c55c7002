//! Variables, arrays and atomics.

use cubecl_ir::AddressSpace;
use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::dialect::memory::{CopyOp, DeclareVariableOp};
use cubecl_ir::prelude::{TypeHandle, Typed, Value};
use cubecl_ir::types::barrier::BarrierType;
use cubecl_ir::types::matrix::MatrixType;
use cubecl_ir::types::{ArrayType, PointerType, RuntimeArrayType};
use pliron::common_traits::Named;
use refcube_ir::ElemType::{BF16, F16, F32};
use refcube_ir::{ConstantScalarValue, ElemType, Op, StorageType, Type, Variable};

use super::arithmetic::without_kind;
use super::{Meaning, Result, Source, Translator, unknown};

/// An array as CubeCL sees it.
#[derive(Clone, Copy)]
pub struct Memory {
    /// `root`, or a view of all of it.
    pub array: Variable,
    /// The buffer or declared array.
    pub root: Variable,
    /// How many items of `array` make one of CubeCL's: more than 1 for an atomic vector.
    pub lanes: u32,
}

/// An item of a slice.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub memory: Memory,
    /// The slice, as a window on `memory.array`.
    pub window: Variable,
    /// Counts CubeCL's items from the start of `window`.
    pub index: Variable,
    /// Counts them from the start of `memory`.
    pub position: Variable,
}

impl Translator<'_> {
    /// The type of the items that stand for one of type `ty`, and how many that takes.
    fn layout(&self, ty: TypeHandle) -> Result<(Type, u32)> {
        if self.type_as::<BarrierType>(ty).is_some() {
            return Ok((Type::BARRIER, 1));
        }
        let ty = self.ty(ty)?;
        let elem = match ty.elem() {
            _ if !ty.storage().is_atomic() => return Ok((ty, 1)),
            ElemType::I8 | ElemType::I16 => ElemType::I32,
            ElemType::U8 | ElemType::U16 => ElemType::U32,
            elem => elem,
        };
        Ok((StorageType::Atomic(elem).into(), ty.width()))
    }

    pub(super) fn list_layout(&self, list: Value) -> Result<(Type, u32)> {
        self.layout(self.item_of(list)?)
    }

    /// The type of the items of the array that `list` points to.
    pub(super) fn item_of(&self, list: Value) -> Result<TypeHandle> {
        let array = self.type_as::<PointerType>(list.get_type(self.ctx)).map(|pointer| pointer.inner);
        let item = array.and_then(|array| {
            let fixed = self.type_as::<ArrayType>(array).map(|array| array.inner);
            fixed.or_else(|| self.type_as::<RuntimeArrayType>(array).map(|array| array.inner))
        });
        item.ok_or_else(|| "an operand is no array".into())
    }

    pub(super) fn memory(&self, source: Source, name: &str) -> Result<Option<Meaning>> {
        let (ctx, code) = (self.ctx, &self.code);
        let meaning = |at| self.meaning(source.operand(ctx, at));
        match name {
            "declare_variable" => return self.declare(source).map(Some),
            "index" => return self.index(source).map(|pointer| Some(Meaning::Item(pointer))),
            "load" if self.is_masked(source) => return Ok(Some(Meaning::Masked(self.pointer(source, 0)?))),
            "load" => return self.read(meaning(0)?).map(Some),
            "uniform_load" | "atomic_uniform_load" => {
                code.effect(Op::SyncCube, &[]);
                return match name {
                    "uniform_load" => self.read(meaning(0)?).map(Some),
                    _ => Ok(self.atomic(source, "load")?.map(Meaning::Value)),
                };
            }
            "store" => self.write(meaning(0)?, meaning(1)?)?,
            "copy" => match self.typed::<CopyOp>(source)?.len(ctx).0 {
                1 => self.write(meaning(1)?, self.read(meaning(0)?)?)?,
                count => {
                    let (from, to) = (self.pointer(source, 0)?, self.pointer(source, 1)?);
                    let [to, from] = [to, from].map(|pointer| self.address(pointer, 0));
                    code.effect(Op::CopyRange, &[to[0], to[1], from[0], from[1], code.index(count)]);
                }
            },
            "free" => {
                let Meaning::List(Memory { root, .. }) = meaning(0)? else { return unknown() };
                let (now, most) = self.shared_bytes.get();
                let bytes = root.length().unwrap_or(0) as usize * root.ty.size();
                self.shared_bytes.set((now.saturating_sub(bytes), most));
                self.freed.borrow_mut().push(root);
            }
            _ => return unknown(),
        }
        Ok(None)
    }

    fn declare(&self, source: Source) -> Result<Meaning> {
        let (ctx, code) = (self.ctx, &self.code);
        let declaration = self.typed::<DeclareVariableOp>(source)?;
        let (ty, first) = (declaration.value_ty(ctx).get_type(ctx), declaration.initializer(ctx));
        let is_shared = declaration.addr_space(ctx).0 == AddressSpace::Shared;
        let array = self.type_as::<ArrayType>(ty);
        if !is_shared && array.is_none() {
            let name = source.result(ctx).given_name(ctx).filter(|_| first.is_some());
            return Ok(match (name.as_ref().map(|name| name.as_ref()), self.type_as::<MatrixType>(ty)) {
                (_, Some(matrix)) => Meaning::Variable(self.declare_matrix(matrix)?),
                (Some("inv_break_flag"), _) => Meaning::Flag(Op::Break),
                (Some("inv_return_flag"), _) => Meaning::Flag(Op::Return),
                _ if self.type_as::<BarrierType>(ty).is_some() => Meaning::Item(self.declare_unit_barrier()),
                _ => {
                    let ty = self.ty(ty)?;
                    let first = first.map(|first| self.constant(&**first, ty)).transpose()?;
                    Meaning::Variable(code.var(ty, first))
                }
            });
        }
        let (their_item, count) = array.map_or((ty, 1), |array| (array.inner, array.length));
        let (item, lanes) = self.layout(their_item)?;
        let length =
            u32::try_from(count.saturating_mul(lanes as usize)).map_err(|_| "the array is too long")?;
        let root = if is_shared {
            let is_barrier = item == Type::BARRIER;
            let bytes = count * if is_barrier { item } else { self.ty(their_item)? }.size();
            let (now, most) = self.shared_bytes.get();
            self.shared_bytes.set((now + bytes, most.max(now + bytes)));
            let name = if is_barrier { "barrier" } else { "shared_array" };
            code.shared(name, item, length, declaration.alignment(ctx).0.next_power_of_two())
        } else {
            code.local(item, length)
        };
        if let Some(first) = first {
            let first = self.constant(&**first, item.loaded())?;
            code.repeat(length.into(), |at| code.effect(Op::Store, &[root, at, first]));
        }
        let (memory, zero) = (Memory { array: root, root, lanes }, code.index(0));
        Ok(match array {
            Some(_) => Meaning::List(memory),
            None => Meaning::Item(Pointer { memory, window: root, index: zero, position: zero }),
        })
    }

    pub(super) fn pointer(&self, source: Source, at: usize) -> Result<Pointer> {
        match self.meaning(source.operand(self.ctx, at))? {
            Meaning::Item(pointer) => Ok(pointer),
            _ => Err("an operand does not point into an array".into()),
        }
    }

    /// `window`, or if its memory is freed an empty slice, through which every access is a fault.
    pub(super) fn unless_freed(&self, memory: Memory, window: Variable) -> Variable {
        if !self.freed.borrow().contains(&memory.root) {
            return window;
        }
        let empty = self.code.op(Op::Slice, &[window, 0u32.into(), 0u32.into()]);
        self.code.rename(empty, &format!("{}_after_free", self.code.name_of(memory.root)));
        empty
    }

    /// The array and index of one lane of an item.
    pub(super) fn address(&self, Pointer { memory, window, index, .. }: Pointer, lane: u32) -> [Variable; 2] {
        let first = self.code.with(Op::Mul, index, memory.lanes);
        [self.unless_freed(memory, window), self.code.with(Op::Add, first, lane)]
    }

    /// The array and index of an item, for an op that heeds only where its slice starts: cubek gives short ones.
    pub(super) fn start_of(&self, Pointer { memory, position, .. }: Pointer) -> [Variable; 2] {
        [self.unless_freed(memory, memory.array), position]
    }

    pub(super) fn load(&self, pointer: Pointer) -> Variable {
        let lanes =
            (0..pointer.memory.lanes).map(|lane| self.code.op(Op::Load, &self.address(pointer, lane)));
        self.code.join(&lanes.collect::<Vec<_>>())
    }

    fn read(&self, place: Meaning) -> Result<Meaning> {
        let code = &self.code;
        Ok(match place {
            Meaning::Variable(variable) if variable.is_value() => {
                Meaning::Value(code.op(Op::Copy, &[variable]))
            }
            // A unit that cleared it has left.
            Meaning::Flag(_) => Meaning::Value(ConstantScalarValue::bool(true).into()),
            Meaning::Item(pointer) => Meaning::Value(self.load(pointer)),
            Meaning::List(Memory { array, root, lanes: 1 }) if root.length().is_some() => {
                let count = root.length().unwrap_or(0) * root.ty.size() as u32 / array.ty.size() as u32;
                Meaning::Items((0..count).map(|at| code.op(Op::Load, &[array, at.into()])).collect())
            }
            _ => return Err("this cannot be read as a value".into()),
        })
    }

    pub(super) fn write(&self, place: Meaning, value: Meaning) -> Result<()> {
        let code = &self.code;
        let store = |[array, at]: [Variable; 2], value| {
            code.effect(Op::Store, &[array, at, self.downcast(value, array.ty)]);
        };
        match (place, value) {
            (Meaning::Flag(exit), _) => code.effect(exit, &[]),
            (Meaning::Variable(variable), Meaning::Value(value)) => {
                code.assign(variable, self.downcast(value, variable.ty));
            }
            (Meaning::Item(pointer), Meaning::Value(value)) => store(self.address(pointer, 0), value),
            (Meaning::List(memory), Meaning::Items(items)) => {
                (0u32..).zip(items).for_each(|(at, item)| store([memory.array, at.into()], item));
            }
            _ => return Err("this cannot be assigned".into()),
        }
        Ok(())
    }

    /// An atomic vector is atomic element by element, as on CUDA. A narrow integer is the top of a word.
    pub(super) fn atomic(&self, source: Source, name: &str) -> Result<Option<Variable>> {
        let (code, name) = (&self.code, format!("atomic_{}", without_kind(name.trim_end_matches("_weak"))));
        let op = Op::from_name(&name).map_or_else(unknown, Ok)?;
        let (pointer, values) = (self.pointer(source, 0)?, self.operands(source, 1)?);
        if let (Op::AtomicAdd, &[vector]) = (op, &*values)
            && matches!((vector.ty.elem(), vector.ty.width()), (F16 | BF16 | F32, 2 | 4) | (F16 | BF16, 8))
        {
            let [array, index] = self.address(pointer, 0);
            return Ok(Some(code.op(Op::AtomicAddVector, &[array, index, vector])));
        }
        let own =
            values.first().map_or_else(|| self.type_of(source.result(self.ctx)), |value| Ok(value.ty))?;
        let (own, word) = (own.elem(), pointer.window.ty.elem());
        let below = 8 * (word.size() - own.size().min(word.size())) as u32;
        let shift = |op, value| if below == 0 { value } else { code.with(op, value, below) };
        let lane = |lane| {
            let words =
                values.iter().map(|&it| shift(Op::Shl, code.op_as(Op::Cast, word, code.element(it, lane))));
            let old = code.op(op, &self.address(pointer, lane).into_iter().chain(words).collect::<Vec<_>>());
            (op != Op::AtomicStore).then(|| code.op_as(Op::Cast, own, shift(Op::Shr, old)))
        };
        let olds: Vec<_> = (0..pointer.memory.lanes).filter_map(lane).collect();
        Ok((!olds.is_empty()).then(|| code.join(&olds)))
    }
}
