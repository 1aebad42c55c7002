//! A kernel of ours, for one launch, as a kernel of CubeCL's.

use std::collections::HashMap;
use std::sync::Arc;

use cubecl_core::prelude::buffer_len::expand_buffer_length_native;
use cubecl_core::prelude::*;
use cubecl_ir::UIntKind;
use cubecl_ir::dialect::general::{ReadBuiltinOp, ReadScalarOp};
use cubecl_ir::dialect::memory::{LoadOp, StoreOp};
use cubecl_ir::prelude::Value;
use refcube_ir::{
    Attribute, Builtin, Instruction, Op, Region, Variable, VariableKind, Verified, VerifiedKernel,
};

use super::arguments::{Plan, Source};
use super::memory::Array;
use super::table::apply;
use super::types::{literal, repeated, stored, their_type};
use crate::counterparts::{their_builtin, their_elem};

/// What CubeCL's launcher takes for a kernel.
pub struct Exported {
    /// It holds one kernel.
    pub module: Arc<Verified>,
    /// Tells that kernel from all others, in CubeCL's caches.
    pub number: u64,
    pub plan: Plan,
    pub settings: KernelSettings,
    /// On a device with no plane ops, whose planes are only a way to number units.
    pub nominal_plane_dim: Option<u32>,
    pub properties: (Arc<DeviceProperties>, Arc<TargetProperties>),
}

impl KernelMetadata for Exported {
    fn id(&self) -> KernelId {
        let KernelSettings { cube_dim, address_type, execution_mode, .. } = self.settings;
        let id = KernelId::new::<Self>().info((self.number, self.plan.clone()));
        id.cube_dim(cube_dim).address_type(address_type).mode(execution_mode)
    }

    fn address_type(&self) -> ElemType {
        self.settings.address_type.unsigned_type()
    }
}

impl CubeKernel for Exported {
    fn define(&self) -> KernelDefinition {
        let mut builder = KernelBuilder::new(self.settings.clone());
        builder.device_properties(&self.properties.0);
        builder.runtime_properties((*self.properties.1).clone());
        for kernel in self.module.kernels() {
            let mut exporter = Exporter {
                kernel,
                plan: &self.plan,
                address_type: self.settings.address_type,
                is_one_row: self.settings.cube_dim.num_elems() == self.settings.cube_dim.x,
                nominal_plane_dim: self.nominal_plane_dim,
                values: HashMap::new(),
                arrays: HashMap::new(),
                loops: Vec::new(),
            };
            exporter.declare_inputs(&mut builder);
            exporter.statements(&builder.scope, &kernel.body);
        }
        builder.build()
    }
}

/// Walks our kernel, and appends CubeCL's operations to a scope.
pub struct Exporter<'a> {
    pub kernel: VerifiedKernel<'a>,
    pub plan: &'a Plan,
    pub address_type: AddressType,
    is_one_row: bool,
    nominal_plane_dim: Option<u32>,
    /// For an assignable variable, a pointer.
    values: HashMap<VariableKind, Value>,
    pub arrays: HashMap<VariableKind, Array>,
    /// The variables that hold each enclosing loop's results.
    pub loops: Vec<Vec<Value>>,
}

pub fn load(scope: &Scope, pointer: Value) -> Value {
    scope.register_with_result(&LoadOp::new(scope.ctx_mut(), pointer))
}

pub fn store(scope: &Scope, pointer: Value, value: Value) {
    scope.register(&StoreOp::new(scope.ctx_mut(), pointer, value));
}

impl Exporter<'_> {
    fn declare_inputs(&mut self, builder: &mut KernelBuilder) {
        if self.plan.needs_filler() {
            builder.scalar(UIntKind::U32.into());
        }
        let mut lists = Vec::new();
        for resource in &self.plan.resources {
            let item = their_type(&builder.scope, stored(resource.item));
            lists.push(if resource.axes.is_some() { builder.tensor(item) } else { builder.buffer(item) });
        }
        for (&param, source) in self.kernel.get().body.arguments.iter().zip(&self.plan.sources) {
            match source {
                Source::Unused => {}
                Source::Scalar => {
                    let ty = stored(param.ty);
                    let (id, scope) = (builder.scalar(their_elem(ty.elem())), &builder.scope);
                    let read = ReadScalarOp::new(scope.ctx_mut(), their_type(scope, ty), id);
                    let value =
                        cast_value(scope, scope.register_with_result(&read), their_type(scope, param.ty));
                    self.values.insert(param.kind, value);
                }
                Source::Items { resource, part, .. } => {
                    let (scope, list) = (&builder.scope, lists[*resource]);
                    let whole = Array::whole(scope, param, list, expand_buffer_length_native(scope, list));
                    let bounds = part.as_ref().map(|it| [it.start, it.end].map(|at| scope.const_usize(at)));
                    self.arrays.insert(
                        param.kind,
                        bounds.map_or(whole, |[start, end]| whole.cut(scope, start, end)),
                    );
                }
            }
        }
        self.kernel.get().body.walk(&mut |instruction| {
            for &operand in &instruction.operands {
                let is_constant = matches!(operand.kind, VariableKind::ConstantArray { .. });
                if is_constant && !self.arrays.contains_key(&operand.kind) {
                    self.declare_array(&builder.scope, operand, &Attribute::None);
                }
            }
        });
    }

    fn builtin(&self, scope: &Scope, builtin: Builtin, ty: refcube_ir::Type) -> Value {
        use Builtin::*;
        let read = |builtin| {
            let own = match builtin {
                CubePos | CubeCount | AbsolutePos => usize::__expand_as_type(scope),
                _ => u32::__expand_as_type(scope),
            };
            let value =
                scope.register_with_result(&ReadBuiltinOp::new(scope.ctx_mut(), own, their_builtin(builtin)));
            cast_value(scope, value, their_type(scope, ty))
        };
        let of = |op, a, b| apply(scope, op, ty.elem(), &[a, b]);
        match (builtin, self.nominal_plane_dim.map(|dim| move || repeated(scope, ty, dim.into()))) {
            (PlaneDim, Some(dim)) => return dim(),
            (PlanePos, Some(dim)) => return of(Op::Div, read(UnitPos), dim()),
            (UnitPosPlane, Some(dim)) => return of(Op::Rem, read(UnitPos), dim()),
            (AbsolutePos, _) if !self.is_one_row => {}
            _ => return read(builtin),
        }
        // We count row after row of the whole grid, and CubeCL cube after cube.
        let axes = [[AbsolutePosY, CubeCountY, CubeDimY], [AbsolutePosX, CubeCountX, CubeDimX]];
        axes.into_iter().fold(read(AbsolutePosZ), |outer, axis| {
            let [position, count, dim] = axis.map(read);
            of(Op::Add, of(Op::Mul, outer, of(Op::Mul, count, dim)), position)
        })
    }

    pub(super) fn value(&self, scope: &Scope, variable: &Variable) -> Value {
        match variable.kind {
            VariableKind::ConstantScalar(scalar) => literal(scope, scalar),
            VariableKind::Builtin(builtin) => self.builtin(scope, builtin, variable.ty),
            VariableKind::LocalMut { .. } => load(scope, self.values[&variable.kind]),
            kind => self.values[&kind],
        }
    }

    pub(super) fn values(&self, scope: &Scope, variables: &[Variable]) -> Vec<Value> {
        variables.iter().map(|variable| self.value(scope, variable)).collect()
    }

    pub(super) fn define(&mut self, scope: &Scope, variable: &Variable, value: Value) {
        match variable.kind {
            VariableKind::LocalMut { .. } => store(scope, self.values[&variable.kind], value),
            kind => _ = self.values.insert(kind, value),
        }
    }

    /// Exports all of `region` but its terminator, and gives that.
    pub(super) fn statements<'r>(&mut self, scope: &Scope, region: &'r Region) -> &'r Instruction {
        let (last, rest) = region.body.split_last().expect("a verified region has a terminator");
        for instruction @ Instruction { op, operands, results, attribute, .. } in rest {
            match op {
                Op::Var => {
                    let (ty, first) = (results[0].ty, operands.first());
                    let first = first.map_or_else(|| repeated(scope, ty, 0), |it| self.value(scope, it));
                    self.values.insert(results[0].kind, scope.create_local_mut(their_type(scope, ty), None));
                    self.define(scope, &results[0], first);
                }
                Op::Local | Op::Shared => self.declare_array(scope, results[0], attribute),
                Op::SyncPlane => sync_plane::expand(scope),
                Op::SyncCube => sync_cube::expand(scope),
                Op::SyncStorage => sync_storage::expand(scope),
                _ if !instruction.regions.is_empty() => self.control(scope, instruction),
                _ => {
                    let value = match operands.first().is_some_and(Variable::is_array) {
                        true => self.access(scope, instruction),
                        false => Some(self.compute(scope, instruction)),
                    };
                    results.iter().zip(value).for_each(|(result, value)| self.define(scope, result, value));
                }
            }
        }
        last
    }
}
