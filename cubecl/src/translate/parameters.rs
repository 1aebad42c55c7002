//! What a launch gives a kernel: buffers, scalars, shapes and positions.

use std::collections::{HashMap, HashSet};

use cubecl_ir::attributes::{ATTR_BUFFER_BINDING, BufferBindingAttr, FuncInterface};
use cubecl_ir::dialect::BlockPtrExt;
use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::dialect::general::{BufferLenOp, ReadBuiltinOp, ReadScalarOp, ShapeOp, StrideOp};
use cubecl_ir::prelude::{Ptr, Typed};
use pliron::basic_block::BasicBlock;
use refcube_ir::pass::Rewrite;
use refcube_ir::{Builtin, Document, Error, Id, Kernel, Module, Op, Type, Variable, VariableKind, Verified};

use super::memory::Memory;
use super::{Meaning, Result, Source, Translator, unknown};

/// Where in CubeCL's launch a parameter's argument is. A resource is a buffer or a tensor map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The resource at this position.
    Buffer(usize),
    /// The same, if it holds atomics of just this many bytes, each of which is the top of a word.
    Widened(usize, usize),
    /// This many bytes into the block of scalars and metadata.
    Scalar(usize),
    /// The extents of the tensor that has this position among the tensors.
    Shape(usize),
    /// Its strides.
    Strides(usize),
    /// Of the tensor map at this position among the resources: this one of its extents and then its strides.
    MapAxis(usize, usize),
}

pub struct Parameter {
    pub origin: Origin,
    pub is_read: bool,
    pub is_written: bool,
}

impl Translator<'_> {
    pub(super) fn parameter(&self, origin: Origin, name: &str, ty: Type) -> Variable {
        let mut parameters = self.parameters.borrow_mut();
        if let Some((_, known)) = parameters.iter().find(|(known, _)| *known == origin) {
            return *known;
        }
        let kind = match origin {
            Origin::Scalar(_) | Origin::MapAxis(..) => VariableKind::GlobalScalar,
            _ => VariableKind::GlobalOutputArray,
        };
        let parameter = self.code.fresh(name, kind, ty);
        parameters.push((origin, parameter));
        parameter
    }

    fn binding(&self, position: usize) -> Option<BufferBindingAttr> {
        let function = self.definition.body.state().entry_func;
        function.get_arg_attr::<BufferBindingAttr>(self.ctx, position, &ATTR_BUFFER_BINDING).map(|it| *it)
    }

    pub(super) fn declare_resources(&self, entry: Ptr<BasicBlock>) -> Result<()> {
        let arguments = entry.arguments(self.ctx);
        if arguments.len() != self.tensor_maps.len() {
            let (wanted, given) = (arguments.len(), self.tensor_maps.len());
            return Err(format!("the kernel takes {wanted} buffers, and the launch gives {given}"));
        }
        for (position, argument) in arguments.into_iter().enumerate() {
            let origin = Origin::Buffer(position);
            let meaning = if let Some(map) = self.tensor_maps[position] {
                self.parameter(origin, &format!("tensor_map_{position}"), self.scalar_type(map.elem_ty));
                Meaning::TensorMap(position)
            } else {
                let (item, lanes) = self.list_layout(argument)?;
                let size = self.ty(self.item_of(argument)?)?.elem().size();
                let origin = if size < item.elem().size() { Origin::Widened(position, size) } else { origin };
                let root = self.parameter(origin, &format!("buffer_{position}"), item);
                Meaning::List(Memory { array: root, root, lanes })
            };
            self.define(argument, meaning);
        }
        Ok(())
    }

    /// The parameter for the resource at `position`. Those come first.
    pub(super) fn resource(&self, position: usize) -> Variable {
        self.parameters.borrow()[position].1
    }

    pub(super) fn launch_value(&self, source: Source, name: &str) -> Result<Variable> {
        let (ctx, code, info) = (self.ctx, &self.code, &self.definition.info);
        let ty = self.type_of(source.result(ctx))?;
        let axis = |tensor, origin: fn(usize) -> Origin| {
            let is_it = |&at: &usize| self.binding(at).is_some_and(|it| it.ext_meta_pos == Some(tensor));
            let position = (0..self.tensor_maps.len()).find(is_it).ok_or("this is no tensor")?;
            let name = format!("{}_{name}", code.name_of(self.resource(position)));
            Ok(code.op(Op::Load, &[self.parameter(origin(tensor), &name, ty), self.operand(source, 0)?]))
        };
        match name {
            "shape" => axis(self.typed::<ShapeOp>(source)?.buffer_idx(ctx).0, Origin::Shape),
            "stride" => axis(self.typed::<StrideOp>(source)?.buffer_idx(ctx).0, Origin::Strides),
            "read_builtin" => {
                let builtin = self.typed::<ReadBuiltinOp>(source)?.builtin(ctx).0;
                Ok(code.op_as(Op::Cast, ty, self.builtin(builtin)?))
            }
            "buffer_len" => {
                let position = self.typed::<BufferLenOp>(source)?.buffer_idx(ctx).0;
                let entry = self.definition.body.state().entry_func.get_entry_block(ctx);
                match self.meaning(entry.deref(ctx).get_argument(position))? {
                    Meaning::List(Memory { root, lanes: 1, .. }) => Ok(code.op(Op::Len, &[root])),
                    // Only CubeCL's own count is in the items that the kernel means.
                    _ => {
                        let lengths = info.sized_meta.ok_or("the launch has no lengths")?.offset;
                        let origin = Origin::Scalar(lengths + info.buffer_len_index(position) * ty.size());
                        Ok(self.parameter(origin, &format!("length_{position}"), ty))
                    }
                }
            }
            _ => {
                let elem = self.their_elem(source.result(ctx).get_type(ctx));
                let field = info.scalars.iter().find(|field| Some(field.ty) == elem);
                let id = self.typed::<ReadScalarOp>(source)?.id(ctx).0;
                let offset = field.ok_or("the launch has no such scalar")?.offset + id * ty.size();
                let part = |part| {
                    let (ty, name) = (ty.with_width(1), format!("scalar_{}_{id}", ty.elem()));
                    self.parameter(Origin::Scalar(offset + part as usize * ty.size()), &name, ty)
                };
                Ok(code.join(&(0..ty.width()).map(part).collect::<Vec<_>>()))
            }
        }
    }

    fn builtin(&self, theirs: cubecl_ir::Builtin) -> Result<Variable> {
        let code = &self.code;
        let cube_dim = self.definition.settings.cube_dim;
        let builtin = crate::counterparts::our_builtin(theirs).map_or_else(unknown, Ok)?;
        Ok(match builtin.split() {
            // CubeCL counts cube after cube, and refcube row after row of the whole grid.
            (Builtin::AbsolutePos, None) if cube_dim.num_elems() != cube_dim.x => {
                let [cube, unit] =
                    [Builtin::CubePos, Builtin::UnitPos].map(|it| code.to_index(code.builtin(it)));
                code.op(Op::Add, &[code.with(Op::Mul, cube, cube_dim.num_elems()), unit])
            }
            _ => code.builtin(builtin),
        })
    }
}

/// `text` as a name that the text form takes. It is a safe file name too.
fn identifier(text: &str) -> String {
    let name: String =
        text.chars().take(120).map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect();
    if refcube_ir::parse(&format!("kernel {name}() {{}}")).is_ok() { name } else { format!("the_{name}") }
}

/// By the id of a parameter or array: whether it is read, and whether it is written.
fn accesses(kernel: &Kernel) -> HashMap<Id, (bool, bool)> {
    let (mut roots, mut accesses) = (HashMap::new(), HashMap::<_, (bool, bool)>::new());
    kernel.body.walk(&mut |instruction| {
        for (at, operand) in instruction.operands.iter().enumerate() {
            let Some(id) = operand.kind.id().filter(|_| !operand.is_single_assignment()) else { continue };
            let root = *roots.get(&id).unwrap_or(&id);
            let (is_read, is_written) = accesses.entry(root).or_default();
            let writes = instruction.op.info().signature.slot(at).is_some_and(|slot| slot.is_written());
            *is_written |= writes;
            match instruction.op {
                op if op.makes_slice() && at == 0 => {
                    roots.extend(instruction.results[0].kind.id().zip(Some(root)))
                }
                Op::Len => {}
                Op::Store
                | Op::AtomicStore
                | Op::MatrixStore
                | Op::CopyRange
                | Op::BarrierCopy
                | Op::TensorStore
                    if writes => {}
                _ => *is_read = true,
            }
        }
    });
    accesses
}

/// Gives `kernel` its name and the parameters that it uses, and its ops the lines of its own text.
pub fn finish(
    mut kernel: Kernel,
    name: &str,
    mut declared: Vec<(Origin, Variable)>,
) -> std::result::Result<(Verified, Vec<Parameter>), Error> {
    Rewrite::DropDeadCode.apply(&mut kernel, &mut || true);
    let accesses = accesses(&kernel);
    let id = |variable: &Variable| variable.kind.id().unwrap_or_default();
    declared.retain(|(_, variable)| accesses.contains_key(&id(variable)));

    // A parameter's id must be its position, so all other ids make room.
    let mut names = Vec::new();
    let (mut parameters, mut kinds, mut taken) = (Vec::new(), HashMap::new(), HashSet::new());
    for (position, (origin, variable)) in (0..).zip(&declared) {
        let (is_read, is_written) = accesses[&id(variable)];
        let kind = match origin {
            Origin::Scalar(_) | Origin::MapAxis(..) => VariableKind::GlobalScalar(position),
            _ if is_written => VariableKind::GlobalOutputArray(position),
            _ => VariableKind::GlobalInputArray(position),
        };
        let mut name = identifier(kernel.name_of(variable));
        while !taken.insert(name.clone()) {
            name = format!("{name}_{position}");
        }
        names.push(name);
        kinds.insert(variable.kind, kind);
        parameters.push(Parameter { origin: *origin, is_read, is_written });
    }
    kernel.body.arguments = declared.iter().map(|(_, variable)| *variable).collect();
    kernel.body.walk_regions_mut(&mut |region| {
        let used = region.body.iter_mut().flat_map(|it| it.operands.iter_mut().chain(&mut it.results));
        for Variable { kind, .. } in used.chain(&mut region.arguments) {
            use VariableKind::*;
            match kind {
                LocalArray { id, .. }
                | LocalMut { id }
                | LocalConst { id }
                | SharedMemory { id, .. }
                | Matrix { id, .. }
                | Slice { id } => *id += declared.len() as Id,
                _ => *kind = *kinds.get(kind).unwrap_or(kind),
            }
        }
    });
    kernel.names.splice(..0, names);
    kernel.name = identifier(if name.is_empty() { "unnamed" } else { name });

    let file = format!("{}.cube", kernel.name);
    let text = Module { kernels: vec![kernel], ..Module::default() }.verify()?.to_string();
    Ok((Document::parse(&file, &text)?.module, parameters))
}
