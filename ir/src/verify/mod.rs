//! The verifier: the only way to the type that backends accept.

mod composite;
mod regions;
mod scope;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Deref;

use hashbrown::HashSet;

use self::regions::Context;
use self::scope::Scope;
use crate::op::{Class, infer};
use crate::text::is_identifier;
use crate::{
    Attribute, ConstantArray, ElemType, Error, Instruction, Kernel, Module, Op, Trait, Type, Variable,
    VariableKind, limits, pass, printf,
};

/// A module that obeys every rule of the IR, with variables numbered in order of definition.
#[derive(Clone, Debug, PartialEq)]
pub struct Verified(Module);

/// One kernel of a [`Verified`] module.
#[derive(Clone, Copy, Debug)]
pub struct VerifiedKernel<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
}

impl Verified {
    /// Every kernel, in order.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = VerifiedKernel<'_>> {
        self.0.kernels.iter().map(|kernel| VerifiedKernel { module: &self.0, kernel })
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<VerifiedKernel<'_>, Error> {
        self.kernels().find(|kernel| kernel.name == name).ok_or_else(|| {
            let names: Vec<&str> = self.0.kernels.iter().map(|kernel| &*kernel.name).collect();
            Error::invalid(format!("there is no kernel `{name}`; the kernels are: {}", names.join(", ")))
        })
    }

    /// Gives the module back, to be changed.
    pub fn into_module(self) -> Module {
        self.0
    }
}

impl Deref for Verified {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}

impl<'a> VerifiedKernel<'a> {
    /// The module that holds the kernel's constants and sources.
    pub fn module(self) -> &'a Module {
        self.module
    }

    /// A copy of the module without its other kernels.
    pub fn isolate(self) -> Verified {
        let Module { constants, sources, .. } = self.module;
        Verified(Module {
            constants: constants.clone(),
            kernels: [self.kernel.clone()].into(),
            sources: sources.clone(),
        })
    }

    /// The kernel, for as long as the module lives.
    pub fn get(self) -> &'a Kernel {
        self.kernel
    }
}

impl Deref for VerifiedKernel<'_> {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        self.kernel
    }
}

impl Module {
    /// Checks every rule of the IR.
    pub fn verify(mut self) -> Result<Verified, Error> {
        let mut names = HashSet::new();
        for constant in &self.constants {
            check_name(&constant.name, &mut names)
                .and_then(|()| check_constant(constant))
                .map_err(Error::invalid)?;
        }
        let constant_names = names.clone();
        for kernel in &self.kernels {
            let at_kernel = |message| Error::invalid(message).at(&self.sources, kernel.location);
            check_name(&kernel.name, &mut names).map_err(at_kernel)?;
            check_params(kernel, &constant_names).map_err(at_kernel)?;
            let mut verifier =
                Verifier { module: &self, kernel, scope: Scope::new(&self, kernel), local_bytes: 0 };
            verifier.region(&kernel.body, Context::of_kernel(), kernel.location)?;
            composite::check(kernel)
                .map_err(|(why, location)| Error::invalid(why).at(&self.sources, location))?;
        }
        drop((names, constant_names));
        self.kernels.iter_mut().for_each(pass::renumber);
        Ok(Verified(self))
    }
}

fn check_name<'a>(name: &'a str, taken: &mut HashSet<&'a str>) -> Result<(), String> {
    if !is_identifier(name) {
        return Err(format!("{name:?} cannot be a name: it is reserved, or no identifier"));
    }
    taken.insert(name).then_some(()).ok_or_else(|| format!("`{name}` is defined twice"))
}

fn check_constant(constant: &ConstantArray) -> Result<(), String> {
    let ConstantArray { name, ty, bits } = constant;
    ty.check()?;
    let carrier = ty.storage().carrier();
    if bits.len() as u64 * carrier.size() as u64 > limits::CONSTANT_BYTES {
        return Err(format!("`{name}` is larger than {} bytes", limits::CONSTANT_BYTES));
    }
    let whole =
        bits.len().is_multiple_of(ty.width() as usize) && bits.iter().all(|&bits| bits <= carrier.mask());
    (whole && Class::Any.admits(*ty))
        .then_some(())
        .ok_or_else(|| format!("`{name}` holds something that is no `{ty}`"))
}

fn check_params(kernel: &Kernel, constant_names: &HashSet<&str>) -> Result<(), String> {
    if !matches!(kernel.index_type, ElemType::U32 | ElemType::U64) {
        return Err(format!("the index type is u32 or u64, not `{}`", kernel.index_type));
    }
    if kernel.names.len() > limits::VARIABLES {
        return Err(format!("a kernel has at most {} variables", limits::VARIABLES));
    }
    let mut names = HashSet::new();
    for (position, (name, param)) in kernel.params().enumerate() {
        check_name(name, &mut names)?;
        if constant_names.contains(name) {
            return Err(format!("`{name}` is both a constant and a parameter"));
        }
        let is_scalar = matches!(param.kind, VariableKind::GlobalScalar(_));
        if !(param.is_buffer() || is_scalar) || param.kind.id() != Some(position as u32) {
            return Err(format!("parameter `{name}` must be a buffer or scalar whose id is {position}"));
        }
        if matches!(param.ty, Type::Opaque(_)) {
            return Err(format!("parameter `{name}` cannot hold a `{}`", param.ty));
        }
        if is_scalar && (param.ty.width() != 1 || !Class::Any.admits(param.ty)) {
            return Err(format!("parameter `{name}` cannot be a `{}`: pass it in a buffer", param.ty));
        }
    }
    Ok(())
}

struct Verifier<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    scope: Scope<'a>,
    local_bytes: u64,
}

impl Verifier<'_> {
    /// Everything about an instruction but its regions and the definition of its results.
    fn operands(&self, instruction: &Instruction) -> Result<(), String> {
        let Instruction { op, operands, results, .. } = instruction;
        let signature = op.info().signature;
        for (position, operand) in operands.iter().enumerate() {
            let writable = self.scope.read(operand)?;
            if signature.slot(position).is_some_and(|slot| slot.is_written())
                && operand.is_array()
                && !writable
            {
                return Err(format!("{} is read-only", self.scope.describe(operand)));
            }
        }
        let stated = results.first().map(|result| result.ty);
        let inferred = infer(*op, operands, stated, self.kernel.index_type)?;
        let has_own_results = op.has(Trait::RecursiveMemoryEffects);
        if !has_own_results && !results.iter().map(|result| result.ty).eq(inferred) {
            return Err(match inferred.zip(stated) {
                Some((inferred, stated)) if inferred != stated => {
                    format!("expected `{stated}`, found `{inferred}`")
                }
                _ => format!("`{op}` has {} results, not {}", inferred.iter().len(), results.len()),
            });
        }
        check_attribute(instruction)
    }

    fn results(&mut self, instruction: &Instruction) -> Result<(), String> {
        use VariableKind::*;
        let Instruction { op, operands, .. } = instruction;
        let fragment = operands.iter().find_map(Variable::matrix);
        for result in &instruction.results {
            let (fits, may_assign) = match (op, result.kind) {
                (Op::Var, kind) => (matches!(kind, LocalMut { .. }), false),
                (Op::Local, kind) => (matches!(kind, LocalArray { .. }), false),
                (Op::Shared, kind) => (matches!(kind, SharedMemory { .. }), false),
                (Op::Matrix, kind) => (matches!(kind, Matrix { .. }), false),
                (_, kind) if op.makes_slice() => (matches!(kind, Slice { .. }), false),
                (_, Matrix { mat, .. }) => {
                    let same = |from: crate::Matrix| crate::Matrix { layout: mat.layout, ..from } == mat;
                    (fragment.is_some_and(same), true)
                }
                (_, LocalMut { .. }) => (fragment.is_none() && instruction.regions.is_empty(), true),
                _ => (fragment.is_none() && result.is_single_assignment(), false),
            };
            if !fits {
                return Err(format!("{} cannot take the result of `{op}`", self.scope.describe(result)));
            }
            if may_assign && (fragment.is_none() || self.scope.is_defined(result)) {
                self.scope.assign(result)?;
                continue;
            }
            let writable = !op.makes_slice() || self.scope.read(&operands[0])?;
            self.scope.define(result, writable)?;
            self.count_storage(result)?;
        }
        Ok(())
    }

    fn count_storage(&mut self, declared: &Variable) -> Result<(), String> {
        let items = match declared.kind {
            VariableKind::LocalArray { length, .. } => length,
            VariableKind::Matrix { mat, .. } => {
                if ![mat.m, mat.n, mat.k].iter().all(|side| (1..=limits::MATRIX_SIDE).contains(side)) {
                    return Err(format!("each of m, n and k is 1 to {}", limits::MATRIX_SIDE));
                }
                mat.elements()
            }
            _ => return Ok(()),
        };
        self.local_bytes += u64::from(items) * declared.ty.size() as u64;
        match self.local_bytes <= limits::LOCAL_BYTES {
            true => Ok(()),
            false => Err(format!("local arrays and matrices take more than {} bytes", limits::LOCAL_BYTES)),
        }
    }
}

fn check_attribute(instruction: &Instruction) -> Result<(), String> {
    let Instruction { op, operands, .. } = instruction;
    match (op, &instruction.attribute) {
        (Op::Shared, Attribute::Align(bytes)) => {
            let least = instruction.results[0].ty.alignment() as u32;
            let fits = bytes.is_power_of_two() && (least..=1024).contains(bytes);
            fits.then_some(())
                .ok_or_else(|| format!("this alignment must be a power of two from {least} to 1024"))
        }
        (Op::Switch, Attribute::Cases(cases)) => {
            let mut seen = HashSet::new();
            let mask = operands[0].ty.elem().mask();
            let distinct = |case: &Vec<u64>| {
                !case.is_empty() && case.iter().all(|&bits| bits <= mask && seen.insert(bits))
            };
            cases.iter().all(distinct).then_some(()).ok_or_else(|| "each case needs values of its own".into())
        }
        (_, &Attribute::Segments([2, step @ 0..=1, carried])) if op.has(Trait::AttrSizedOperandSegments) => {
            if operands.len() as u64 != u64::from(2 + step) + u64::from(carried) {
                return Err(format!("the segments of `{op}` do not add up to its operands"));
            }
            match operands[2..2 + step as usize].iter().find(|step| step.ty != operands[0].ty) {
                Some(step) => Err(format!("the step must be `{}`, not `{}`", operands[0].ty, step.ty)),
                None => Ok(()),
            }
        }
        (Op::Printf, Attribute::Format(format)) => {
            printf::parse(format, operands.iter().map(|it| it.ty)).map(drop)
        }
        (Op::MatrixLoad | Op::MatrixStore, Attribute::Layout(_)) | (Op::TensorMap, Attribute::Map(_)) => {
            Ok(())
        }
        (_, Attribute::IntendedRace) if op.may_race() => Ok(()),
        (Op::TensorMap, _) => Err("`tensor_map` needs a format, as in `#[map(tile = [8, 16])]`".into()),
        (Op::Switch | Op::For | Op::Printf, _) => Err(format!("`{op}` lacks its attribute")),
        (_, Attribute::None) => Ok(()),
        _ => Err(format!("this attribute does not apply to `{op}`")),
    }
}
