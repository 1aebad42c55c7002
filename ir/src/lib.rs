//! The IR of refcube: GPU compute kernels in CubeCL's vocabulary.
//!
//! Text, a stored form or the [`ModuleBuilder`] gives a [`Module`]. Only the verifier turns that into
//! [`Verified`], which a [`Backend`] prepares and launches.
//!
//! ```
//! let module = refcube_ir::parse("kernel fill(out: &mut [u32]) { out[UNIT_POS] = 2 * UNIT_POS + 1; }")?;
//! assert!(module.to_string().contains("= 2u32 * UNIT_POS;"));
//! assert_eq!(refcube_ir::Module::from_json(&module.to_json())?, module);
//! # Ok::<(), refcube_ir::Error>(())
//! ```
#![no_std]

extern crate alloc;

mod builder;
mod constant;
mod error;
pub mod limits;
mod module;
pub mod op;
pub mod pass;
pub mod printf;
mod report;
mod run;
mod source;
mod stored;
mod tensor_map;
mod text;
mod types;
mod variable;
mod verify;

#[doc(hidden)]
pub use builder::Emitter;
pub use builder::{KernelBuilder, ModuleBuilder};
pub use constant::{ConstantScalarValue, Element, round_to_odd};
pub use error::{Error, ErrorKind};
pub use module::{Attribute, ConstantArray, Instruction, Kernel, Module, Region};
pub use op::{Op, Trait};
pub use run::*;
pub use source::{Location, Source, Spot};
pub use stored::FORMAT_VERSION;
pub use tensor_map::{MapFormat, TensorMap};
#[cfg(feature = "text")]
pub use text::{Document, parse};
pub use types::{ElemType, FloatFormat, Opaque, Overflow, Rounding, StorageType, Type, TypeHash};
pub use variable::{Builtin, Id, Matrix, MatrixIdent, MatrixLayout, Variable, VariableKind};
pub use verify::{Verified, VerifiedKernel};
