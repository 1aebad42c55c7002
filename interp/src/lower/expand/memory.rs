//! Arrays, slices and the ops that access them.

use alloc::format;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;

use refcube_ir::ElemType::{Bool, U8, U32, U64};
use refcube_ir::{Attribute, ConstantScalarValue, ElemType, Instruction, Op, Type, Variable, VariableKind};

use super::Expander;
use crate::engine::Shape;
use crate::lower::graph::{Kind, Source, Val, Vals};
use crate::program::{Access, AccessKind, Array, Space};
use crate::scalar::Func;

/// An array or a slice of one.
#[derive(Clone)]
pub struct Place {
    pub array: usize,
    pub name: Rc<str>,
    pub item: Type,
    window: Option<Window>,
    /// Whether some view lies between this and the array.
    is_viewed: bool,
    pub is_intended_race: bool,
}

/// All u64.
#[derive(Clone, Copy)]
struct Window {
    /// In bytes from the start of the array.
    offset: Val,
    /// The items that it says it has.
    length: Val,
    /// Those of them that also lie in everything under it.
    limit: Val,
}

impl Expander<'_> {
    pub(super) fn add_array(&mut self, name: String, space: Space, item: Type, length: u32) -> Place {
        let shared_name = name.as_str().into();
        let elem = item.storage().carrier();
        self.tables.arrays.push(Array {
            name,
            space,
            item_size: item.size(),
            element_size: elem.size(),
            length: length as usize,
            alignment: 16,
            fill: ConstantScalarValue::undefined(elem).bits as u8,
        });
        let array = self.tables.arrays.len() - 1;
        Place { array, name: shared_name, item, window: None, is_viewed: false, is_intended_race: false }
    }

    pub(super) fn place(&mut self, variable: &Variable) -> Place {
        if let Some(place) = self.places.get(&variable.kind) {
            return place.clone();
        }
        let (mut name, mut length) = (self.name_of(variable), variable.length().unwrap_or(0));
        let space = match variable.kind {
            VariableKind::GlobalInputArray(id) | VariableKind::GlobalOutputArray(id) => {
                Space::Global(id as usize)
            }
            VariableKind::SharedMemory { .. } => Space::Shared,
            VariableKind::ConstantArray { id, .. } => {
                let constant = &self.module.constants[id as usize];
                let size = constant.ty.storage().size();
                name = constant.name.clone();
                Space::Constant(
                    constant.bits.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(size)).collect(),
                )
            }
            VariableKind::Matrix { mat, .. } => {
                length = mat.elements();
                Space::Fragment
            }
            _ => Space::Local,
        };
        let place = self.add_array(name, space, variable.ty, length);
        self.places.entry(variable.kind).or_insert(place).clone()
    }

    pub(super) fn name_of(&self, variable: &Variable) -> String {
        match (self.kernel.name_of(variable), variable.kind.id()) {
            ("", Some(id)) => format!("_{id}"),
            (name, _) => name.into(),
        }
    }

    fn window(&mut self, place: &Place) -> Window {
        place.window.unwrap_or_else(|| {
            let operands =
                [self.source(Source::Size(place.array), U64), self.constant(U64, place.item.size() as u64)];
            let length = self.total(Op::Div, U64, &operands);
            Window { offset: self.constant(U64, 0), length, limit: length }
        })
    }

    pub(super) fn wide(&mut self, index: &Variable) -> Val {
        let value = self.read_one(index);
        self.cast(Op::Cast, index.ty.elem(), U64, value)
    }

    pub(super) fn memory(&mut self, instruction: &Instruction) {
        let Instruction { op, operands, results, attribute, .. } = instruction;
        let mut place = self.place(operands.first().unwrap_or_else(|| &results[0]));
        place.is_intended_race = *attribute == Attribute::IntendedRace;
        let values = match op {
            Op::Local => return self.push(Kind::Reset(place.array), &[], &[]),
            Op::Shared => {
                if let Attribute::Align(bytes) = attribute {
                    self.tables.arrays[place.array].alignment = *bytes as usize;
                }
                return;
            }
            Op::Slice | Op::View => return self.slice(instruction, place),
            Op::CopyRange => return self.copy_range(operands, place),
            Op::Len | Op::Rank => {
                let counted = if *op == Op::Len { place } else { self.axes(Op::Shape, &operands[0]) };
                let length = self.window(&counted).length;
                Vals::from([self.cast(Op::CastSat, U64, results[0].ty.elem(), length)])
            }
            Op::Shape | Op::Stride => {
                let (axes, axis) = (self.axes(*op, &operands[0]), self.read_one(&operands[1]));
                self.access(Op::Load, &axes, axis, &[])
            }
            _ => self.element_access(*op, &place, operands),
        };
        self.bind(results, &values);
    }

    fn element_access(&mut self, op: Op, place: &Place, operands: &[Variable]) -> Vals {
        let (index, values) = (self.read_one(&operands[1]), self.read_all(&operands[2..]));
        match op {
            Op::UniformLoad => {
                self.barrier();
                self.access(
                    if place.item.storage().is_atomic() { Op::AtomicLoad } else { Op::Load },
                    place,
                    index,
                    &[],
                )
            }
            Op::LoadOr => {
                let loaded = self.access(op, place, index, &[]);
                let bounds = [self.wide(&operands[1]), self.window(place).limit];
                let (is_inside, elem) = (self.apply(Op::Lt, U64, &bounds), place.item.storage().carrier());
                loaded
                    .iter()
                    .zip(values)
                    .map(|(&item, or)| self.apply(Op::Select, elem, &[is_inside, item, or]))
                    .collect()
            }
            _ => self.access(op, place, index, &values),
        }
    }

    /// A buffer's extents or strides, as an array.
    fn axes(&mut self, op: Op, buffer: &Variable) -> Place {
        if let Some(place) = self.hidden.get(&(op, *buffer)) {
            return place.clone();
        }
        let param = buffer.kind.id().unwrap_or_default() as usize;
        let space = if op == Op::Shape { Space::Shape(param) } else { Space::Stride(param) };
        let place =
            self.add_array(format!("{op}({})", self.name_of(buffer)), space, self.index_type().into(), 0);
        self.hidden.entry((op, *buffer)).or_insert(place).clone()
    }

    /// `extract` or `insert` at an index that is no literal, by way of a local array.
    pub(super) fn index_vector(
        &mut self,
        Instruction { op, operands, .. }: &Instruction,
        elements: &[Val],
    ) -> Vals {
        let ty = operands[0].ty;
        let key = (Op::Extract, Variable::new(VariableKind::LocalConst { id: 0 }, ty));
        if !self.hidden.contains_key(&key) {
            let place = self.add_array(String::new(), Space::Local, ty.with_width(1), ty.width());
            self.hidden.insert(key, place);
        }
        let place = Place { name: self.name_of(&operands[0]).into(), ..self.hidden[&key].clone() };
        let positions: Vec<Val> = (0..ty.width()).map(|at| self.constant(U32, at.into())).collect();
        for (&at, &element) in positions.iter().zip(elements) {
            self.access(Op::Store, &place, at, &[element]);
        }
        let index = self.read_one(&operands[1]);
        if *op == Op::Extract {
            return self.access(Op::Load, &place, index, &[]);
        }
        let value = self.read_one(&operands[2]);
        self.access(Op::Store, &place, index, &[value]);
        positions.iter().map(|&at| self.access(Op::Load, &place, at, &[])[0]).collect()
    }

    fn slice(&mut self, Instruction { op, operands, results, .. }: &Instruction, parent: Place) {
        let outer = self.window(&parent);
        let size = self.constant(U64, parent.item.size() as u64);
        let window = if *op == Op::Slice {
            let (start, end) = (self.wide(&operands[1]), self.wide(&operands[2]));
            let length = self.total(Op::SaturatingSub, U64, &[end, start]);
            let room = self.total(Op::SaturatingSub, U64, &[outer.limit, start]);
            // Where this wraps, the limit is 0.
            let skipped = self.total(Op::Mul, U64, &[start, size]);
            let offset = self.total(Op::Add, U64, &[outer.offset, skipped]);
            Window { offset, length, limit: self.total(Op::Min, U64, &[length, room]) }
        } else {
            let new_size = self.constant(U64, results[0].ty.size() as u64);
            let [length, limit] = [outer.length, outer.limit].map(|items| {
                let bytes = self.total(Op::Mul, U64, &[items, size]);
                self.total(Op::Div, U64, &[bytes, new_size])
            });
            Window { length, limit, ..outer }
        };
        let name = match self.kernel.name_of(&results[0]) {
            "" => format!("{op}({})", parent.name).into(),
            name => name.into(),
        };
        let is_viewed = parent.is_viewed || *op == Op::View;
        self.places.insert(
            results[0].kind,
            Place { name, item: results[0].ty, window: Some(window), is_viewed, ..parent },
        );
    }

    fn copy_range(&mut self, operands: &[Variable], to: Place) {
        let from = Place { is_intended_race: to.is_intended_race, ..self.place(&operands[2]) };
        let [to_start, from_start, count] = [1, 3, 4].map(|position| self.wide(&operands[position]));
        let (zero, one) = (self.constant(U64, 0), self.constant(U64, 1));
        self.count(U64, [zero, count, one], |this, step| {
            let [source, target] =
                [from_start, to_start].map(|start| this.total(Op::SaturatingAdd, U64, &[start, step]));
            let item = this.access(Op::Load, &from, source, &[]);
            this.access(Op::Store, &to, target, &item);
        });
    }

    /// One load, store or atomic. In memory a bool is a byte.
    pub(super) fn access(&mut self, op: Op, place: &Place, index: Val, values: &[Val]) -> Vals {
        let kind = match op {
            Op::Load | Op::LoadOr => AccessKind::Read,
            Op::Store | Op::StoreIfInBounds => AccessKind::Write,
            Op::AtomicLoad => AccessKind::AtomicRead,
            _ => AccessKind::AtomicWrite,
        };
        let carrier = place.item.storage().carrier();
        let elem: ElemType = if carrier == Bool { U8 } else { carrier };
        let mut args = Vals::from([index]);
        args.extend(place.window.iter().flat_map(|window| [window.offset, window.limit]));
        args.extend(values.iter().map(|&value| self.recode(carrier, elem, value)));

        let space = &self.tables.arrays[place.array].space;
        let is_own = matches!(space, Space::Local) || kind == AccessKind::AtomicWrite;
        let may_change = match space {
            Space::Global(param) => {
                matches!(self.kernel.body.arguments[*param].kind, VariableKind::GlobalOutputArray(_))
            }
            _ => matches!(space, Space::Shared | Space::Local | Space::Fragment),
        };
        let count = if op.info().signature.result.is_some() { place.item.width() } else { 0 };
        let outs: Vals = (0..count)
            .map(|_| self.derive(elem, if is_own { Shape::Varying } else { Shape::Uniform }, &args))
            .collect();
        outs.iter()
            .for_each(|&out| self.graph.values[out as usize].is_external = may_change || kind.is_atomic());
        self.open.note_access(kind, &args, !outs.is_empty());

        self.tables.accesses.push(Access {
            array: place.array,
            name: (*place.name).into(),
            location: self.location,
            kind,
            elem,
            width: place.item.width() as usize,
            alignment: if place.is_viewed { place.item.alignment() } else { 1 },
            is_lenient: matches!(op, Op::LoadOr | Op::StoreIfInBounds),
            is_intended_race: place.is_intended_race,
        });
        let id = self.tables.accesses.len() - 1;
        self.push(Kind::Access { id, op, has_window: place.window.is_some() }, &args, &outs);
        outs.iter().map(|&out| self.recode(elem, carrier, out)).collect()
    }

    /// Moves a value between its form in a register and its form in memory.
    fn recode(&mut self, from: ElemType, to: ElemType, value: Val) -> Val {
        if from == to { value } else { self.node(Func::new(Op::Reinterpret, from, to), &[value]) }
    }
}
