//! What this build has, and the refusal of a kernel that needs more.
//!
//! Code tests these constants, so every build type-checks all of it, and the compiler drops what is off.

use alloc::format;

use refcube_ir::op::{Accuracy, Effect, Slot};
use refcube_ir::{ElemType, Error, Instruction, Kernel, Op, Source, Variable};

use crate::scalar::is_narrow;
use crate::{Checks, Options};

pub const CHECKS: bool = cfg!(feature = "checks");
pub const SIMD: bool = cfg!(feature = "simd");
/// A tape takes memory that [`memory_needed`](crate::PreparedKernel::memory_needed) does not count.
pub const TAPES: bool = cfg!(feature = "std");
pub const SMALL_INTS: bool = cfg!(feature = "small-ints");
pub const F64: bool = cfg!(feature = "f64");
pub const NARROW_FLOATS: bool = cfg!(feature = "narrow-floats");
pub const ATOMICS: bool = cfg!(feature = "atomics");
pub const COMPOSITES: bool = cfg!(feature = "composites");
pub const MATRICES: bool = cfg!(feature = "matrices");
pub const PLANES: bool = cfg!(feature = "planes");
pub const PRINT_FLOATS: bool = cfg!(feature = "print-floats");
pub const TRANSCENDENTALS: bool = cfg!(feature = "transcendentals");

/// The feature that `op` needs, if this build lacks it.
pub fn missing_for_op(op: Op) -> Option<&'static str> {
    let takes = |slot| op.info().signature.operands.contains(&slot);
    let (is_built, feature) = match op.info() {
        _ if op.is_composite() => (COMPOSITES, "composites"),
        _ if takes(Slot::Atomics) || takes(Slot::MutAtomics) => (ATOMICS, "atomics"),
        _ if takes(Slot::Fragment) || op == Op::Matrix => (MATRICES, "matrices"),
        info if info.effect == Effect::Plane => (PLANES, "planes"),
        info if info.accuracy == Accuracy::Approximate => (TRANSCENDENTALS, "transcendentals"),
        _ => return None,
    };
    (!is_built).then_some(feature)
}

/// The feature that `elem` needs, if this build lacks it.
pub fn missing_for_type(elem: ElemType) -> Option<&'static str> {
    let (is_built, feature) = match elem {
        ElemType::F64 => (F64, "f64"),
        _ if is_narrow(elem) => (NARROW_FLOATS, "narrow-floats"),
        _ if elem.is_int() && elem.size() < 4 => (SMALL_INTS, "small-ints"),
        _ => return None,
    };
    (!is_built).then_some(feature)
}

fn refusal(what: &str, feature: &str) -> Error {
    Error::unsupported(format!("`{what}` needs refcube-interp's feature `{feature}`, which this build lacks"))
}

pub fn require_checks(what: &str) -> Result<(), Error> {
    if CHECKS { Ok(()) } else { Err(refusal(what, "checks")) }
}

pub fn check(kernel: &Kernel, sources: &[Source], options: Options) -> Result<(), Error> {
    if options.checks == Checks::All {
        require_checks("Checks::All")?;
    }
    let mut first = kernel.body.arguments.iter().find_map(lack_of_variable).zip(Some(kernel.location));
    kernel.body.walk(&mut |it| first = first.or_else(|| lack_of_instruction(it).zip(Some(it.location))));
    first.map_or(Ok(()), |((what, feature), location)| Err(refusal(what, feature).at(sources, location)))
}

/// What a kernel uses, and the missing feature that it needs.
type Lack = (&'static str, &'static str);

fn lack_of_variable(variable: &Variable) -> Option<Lack> {
    Some(variable.ty.elem().name()).zip(missing_for_type(variable.ty.elem()))
}

fn lack_of_instruction(Instruction { op, operands, results, .. }: &Instruction) -> Option<Lack> {
    let prints_float = *op == Op::Printf && operands.iter().any(|operand| operand.ty.elem().is_float());
    let of_op = if prints_float && !PRINT_FLOATS { Some("print-floats") } else { missing_for_op(*op) };
    operands.iter().chain(results).find_map(lack_of_variable).or(Some(op.name()).zip(of_op))
}
