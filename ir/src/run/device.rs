//! What a device is, and which kernels and launches it can take.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{Capabilities, ElemType, Error, Op, Type, VariableKind, VerifiedKernel};

/// The kind of a device, numbered as in the Minos Compute Library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum DeviceType {
    Cpu = 2,
    Gpu = 4,
    Fpga = 8,
}

/// The state of a device, numbered as in the Minos Compute Library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum DeviceStatus {
    None = 0,
    Ready = 1,
    Allocated = 2,
    Error = 3,
    Full = 4,
}

/// Describes a backend's device. Each kernel and launch is checked against it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// Its number within its backend.
    pub id: u64,
    /// For people.
    pub name: String,
    /// For people.
    pub vendor: String,
    /// Its kind.
    pub type_: DeviceType,
    /// Its state.
    pub status: DeviceStatus,
    /// The most bytes that a launch's buffers may take.
    pub mem_size: u64,
    /// Compute units times `wgsize`.
    pub pes: u64,
    /// The axes of a cube.
    pub ndims: u64,
    /// The most units in a cube.
    pub wgsize: u64,
    /// The most units along each axis of a cube.
    pub wisize: [u64; 3],
    /// The most cubes along each axis.
    pub max_cubes: [u32; 3],
    /// The units in a plane, unless a launch asks for another number.
    pub plane_dim: u32,
    /// The least and the most that it may ask for.
    pub plane_dim_range: (u32, u32),
    /// The most bytes of shared memory in a cube.
    pub shared_memory: u64,
    /// The element types that it has.
    pub types: Vec<ElemType>,
    /// The ops that it has.
    pub ops: Vec<Op>,
    /// How it may differ from the reference.
    #[serde(default)]
    pub capabilities: Capabilities,
}

impl DeviceInfo {
    /// Refuses a kernel that needs an op, a type or more shared memory than the device has.
    pub fn check_kernel(&self, kernel: VerifiedKernel<'_>) -> Result<(), Error> {
        let mut has_op = [false; Op::ALL.len()];
        self.ops.iter().for_each(|&op| has_op[op as usize] = true);
        let lacks =
            |what: &dyn core::fmt::Display| Error::unsupported(format!("{} lacks `{what}`", self.name));
        let types = self.types.iter().fold(0u32, |all, &elem| all | 1 << elem as u32);
        let is_missing =
            |ty: &Type| types >> ty.elem() as u32 & 1 == 0 || !self.capabilities.has_shape_of(*ty);
        let missing = kernel.body.arguments.iter().map(|param| param.ty).find(is_missing);
        let (mut refusal, mut shared) =
            (missing.map(|ty| lacks(&ty).at(&kernel.module().sources, kernel.location)), 0u64);
        kernel.body.walk(&mut |instruction| {
            let variables = || instruction.operands.iter().chain(&instruction.results);
            let mut error = variables().map(|it| it.ty).find(is_missing).map(|ty| lacks(&ty));
            let mut uses = variables().map(|it| (instruction.op, it.ty.elem()));
            if let Some((op, elem)) = uses.find(|it| self.capabilities.missing.contains(it)) {
                error = error.or(Some(lacks(&format_args!("{op}.{elem}"))));
            }
            if !has_op[instruction.op as usize] || !self.capabilities.has_product_of(instruction) {
                error = Some(lacks(&instruction.op));
            }
            for result in &instruction.results {
                if let VariableKind::SharedMemory { length, .. } = result.kind {
                    shared = shared.saturating_add(u64::from(length) * result.ty.size() as u64);
                    if shared > self.shared_memory {
                        let most = self.shared_memory;
                        error = Some(Error::invalid(format!(
                            "shared memory comes to {shared} bytes; the limit is {most}"
                        )));
                    }
                }
            }
            if refusal.is_none() {
                refusal = error.map(|error| error.at(&kernel.module().sources, instruction.location));
            }
        });
        refusal.map_or(Ok(()), Err)
    }

    /// Refuses a grid that the device cannot take.
    pub fn check_grid(&self, cubes: [u32; 3], cube_dim: [u32; 3], plane_dim: u32) -> Result<(), Error> {
        for (axis, name) in ["X", "Y", "Z"].into_iter().enumerate() {
            let (units, most) = (cube_dim[axis], self.wisize[axis]);
            if units == 0 || u64::from(units) > most {
                return Err(Error::invalid(format!(
                    "a cube has 1 to {most} units along {name}, not {units}"
                )));
            }
            let (count, most) = (cubes[axis], self.max_cubes[axis]);
            if count == 0 || count > most {
                return Err(Error::invalid(format!(
                    "a launch has 1 to {most} cubes along {name}, not {count}"
                )));
            }
        }
        let units: u128 = cube_dim.iter().map(|&units| u128::from(units)).product();
        if units > self.wgsize.into() {
            return Err(Error::invalid(format!("a cube has at most {} units, not {units}", self.wgsize)));
        }
        let (least, most) = self.plane_dim_range;
        match (least..=most).contains(&plane_dim) {
            true => Ok(()),
            false => Err(Error::invalid(format!("a plane has {least} to {most} units, not {plane_dim}"))),
        }
    }
}
