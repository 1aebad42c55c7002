//! Statements in which units share memory, each ordered so that it has one result.

use refcube_ir::{Attribute, Builtin, ElemType, Op, StorageType, Type, Variable, VariableKind};

use super::arrays::Array;
use super::maker::Maker;

const ATOMIC_TYPES: [ElemType; 10] = {
    use ElemType::*;
    [U32, I32, U32, I32, U64, I64, F32, F64, F16, BF16]
};

impl Maker<'_> {
    pub fn shared(&mut self, ty: Type, length: u32) -> Option<Variable> {
        let size = u64::from(length) * ty.size() as u64;
        self.shared_bytes =
            Some(self.shared_bytes + size + 256).filter(|&it| it <= self.profile.device.shared_memory)?;
        let array = self.fresh(|id| VariableKind::SharedMemory { id, length }, ty);
        let id = self.names.len() - 1;
        self.names[id] = format!("tile{id}");
        let attribute = if self.choices.one_in(4) {
            Attribute::Align(self.choices.of([32, 128]))
        } else {
            Attribute::None
        };
        self.push(Op::Shared, &[], &[array])?.attribute = attribute;
        Some(array)
    }

    pub fn sync(&mut self, op: Op) -> Option<()> {
        if self.slips() { Some(()) } else { self.effect(op, &[]) }
    }

    /// Keeps the next round's writes from this one's reads.
    pub fn end_round(&mut self, sync: Op) -> Option<()> {
        if self.place.is_in_loop { self.sync(sync) } else { Some(()) }
    }

    /// Each unit writes an item, and reads another unit's.
    pub fn exchange(&mut self) -> Option<()> {
        (self.place.is_together || self.slips()).then_some(())?;
        let (value, units, own) = (self.subject()?, self.plan.units, self.builtin(Builtin::UnitPos));
        let (memory, sync) = match self.choices.below(8) {
            7 => return self.broadcast(value),
            6 if self.plan.has_whole_planes() => {
                let tile = self.shared(value.ty, units)?;
                (self.window(tile, Builtin::PlanePos, self.plan.plane_dim)?, Op::SyncPlane)
            }
            5 => {
                let buffer = self.blank(value.ty, self.plan.total)?;
                (
                    self.window(buffer, Builtin::CubePos, units)?,
                    self.choices.of([Op::SyncStorage, Op::SyncCube]),
                )
            }
            _ => (self.shared(value.ty, units)?, Op::SyncCube),
        };
        let (length, own) = if sync == Op::SyncPlane {
            (self.plan.plane_dim, self.builtin(Builtin::UnitPosPlane))
        } else {
            (units, own)
        };
        let mut value = value;
        for round in 0..1 + u32::from(self.choices.one_in(4)) {
            if round > 0 {
                self.sync(sync)?;
            }
            self.effect(Op::Store, &[memory, own, value])?;
            self.sync(sync)?;
            value = self.below(length).and_then(|other| self.op(Op::Load, &[memory, other]))?;
        }
        self.end_round(sync)?;
        let is_lasting = !self.place.is_in_loop && memory.length().is_some();
        self.arrays.extend(is_lasting.then_some(Array { variable: memory, length, is_own: false }));
        self.keep(Some(value))
    }

    /// The part of `array` that belongs to this plane or cube.
    fn window(&mut self, array: Variable, position: Builtin, length: u32) -> Option<Variable> {
        let start = self.op(Op::Mul, &[self.builtin(position), length.into()])?;
        let end = self.op(Op::Add, &[start, length.into()])?;
        self.op(Op::Slice, &[array, start, end])
    }

    /// One unit writes, and all read.
    fn broadcast(&mut self, value: Variable) -> Option<()> {
        let (cell, writer) = (self.shared(value.ty, 1)?, self.choices.below(self.plan.units));
        let test = if self.slips() { Op::Ge } else { Op::Eq };
        let is_writer = self.op(test, &[self.builtin(Builtin::UnitPos), writer.into()])?;
        self.guarded(is_writer, None, |m| {
            m.effect(Op::Store, &[cell, 0u32.into(), value]).map(|()| (Op::Yield, Vec::new()))
        })?;
        let loaded = self.op(Op::UniformLoad, &[cell, 0u32.into()]);
        self.end_round(Op::SyncCube)?;
        self.keep(loaded)
    }

    pub fn atomics(&mut self) -> Option<()> {
        // Nothing tells an atomic in a loop from a wait.
        (!self.place.is_in_loop || self.profile.device.capabilities.has_independent_progress).then_some(())?;
        let planned =
            Some(self.any_type().elem()).filter(|it| ATOMIC_TYPES.contains(it) && !self.choices.one_in(3));
        let (elem, profile) = (planned.unwrap_or_else(|| self.choices.of(ATOMIC_TYPES)), self.profile);
        let (t, item) = (Type::scalar(elem), Type::from(StorageType::Atomic(elem)));
        let op = self.op_for(&profile.atomic_ops, t)?;
        let is_sum = matches!(op, Op::AtomicAdd | Op::AtomicSub);
        let replaces =
            matches!(op, Op::AtomicLoad | Op::AtomicStore | Op::AtomicExchange | Op::AtomicCompareExchange);
        let commutes = !(replaces || is_sum && elem.is_float()) || self.slips();
        if !commutes || self.choices.one_in(3) {
            // Nothing else touches the unit's own item, so what it finds there is settled.
            let (buffer, index) =
                (self.filled(VariableKind::GlobalOutputArray, item, self.plan.total)?, self.own_index(0)?);
            let old = self.atomic(op, buffer, index)?;
            self.pool.extend(old);
            return Some(());
        }
        if !self.place.is_together || self.choices.one_in(2) {
            let (buffer, index) = (self.filled(VariableKind::GlobalOutputArray, item, 8)?, self.below(8)?);
            return self.atomic(op, buffer, index).map(drop);
        }
        let (tile, own) = (self.shared(item, self.plan.units)?, self.builtin(Builtin::UnitPos));
        self.atomic(Op::AtomicStore, tile, own)?;
        self.sync(Op::SyncCube)?;
        let index = self.below(self.plan.units.min(16))?;
        self.atomic(op, tile, index)?;
        self.sync(Op::SyncCube)?;
        let load = self.choices.of([Op::AtomicLoad, Op::AtomicLoad, Op::Load]);
        let total = self.op(load, &[tile, own]);
        self.keep(total)
    }

    /// Gives the old value, if the op does.
    fn atomic(&mut self, op: Op, array: Variable, index: Variable) -> Option<Option<Variable>> {
        let (signature, mut operands) = (op.info().signature, vec![array, index]);
        for position in 2..signature.operands.len() {
            let is_expected = op == Op::AtomicCompareExchange && position == 2 && !self.choices.one_in(3);
            operands.push(if is_expected {
                self.op(Op::AtomicLoad, &[array, index])
            } else {
                self.value(array.ty.loaded())
            }?);
        }
        if signature.result.is_some() {
            self.op(op, &operands).map(Some)
        } else {
            self.effect(op, &operands).map(|()| None)
        }
    }
}
