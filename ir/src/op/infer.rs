//! Checks operands against an op's row, and finds its result's type.

use alloc::format;
use alloc::string::String;

use super::{Class, Effect, Op, Slot, Trait};
use crate::{ElemType, Matrix, MatrixIdent, StorageType, Type, Variable, limits};

/// The type of `op`'s one result, if it has one. `stated` is the result type that the instruction gives,
/// which only ops without [`Trait::InferTypeOpAdaptor`] read.
pub fn infer(
    op: Op,
    operands: &[Variable],
    stated: Option<Type>,
    index_type: ElemType,
) -> Result<Option<Type>, String> {
    let signature = op.info().signature;
    let fixed = signature.operands.iter().filter(|&&slot| slot != Slot::Rest).count();
    if operands.len() < fixed || (operands.len() > fixed && signature.slot(fixed).is_none()) {
        let plural = if fixed == 1 { "" } else { "s" };
        return Err(format!("`{op}` takes {fixed} operand{plural}, not {}", operands.len()));
    }
    check_sameness(op, operands)?;
    let slots = (0..).map_while(|position| signature.slot(position));
    let bound = slots.clone().zip(operands).find(|(slot, _)| slot.binds()).map(|(_, it)| it.ty.loaded());
    let t = bound.unwrap_or(Type::U32);
    if bound.is_some() && !signature.class.admits(t) && (op, t) != (Op::Copy, Type::TOKEN) {
        return Err(format!("`{op}` takes {}, not `{t}`", signature.class));
    }
    for (position, (slot, operand)) in slots.zip(operands).enumerate() {
        check_operand(op, slot, operand, t, index_type).map_err(|wanted| {
            format!("operand {} of `{op}` must be {wanted}, not {}", position + 1, describe(operand))
        })?;
    }
    let stated = match (signature.result == Some(Slot::Stated), stated) {
        (true, None) => return Err(format!("`{op}` needs its result's type, as in `{op}<f32>(..)`")),
        (true, Some(stated @ Type::Opaque(_))) => match (op, stated) {
            (Op::Shared, Type::BARRIER) | (Op::Var | Op::Undefined, Type::TOKEN) => stated,
            _ => return Err(format!("`{op}` cannot make a `{stated}`")),
        },
        (true, Some(stated)) => stated.check().map(|()| stated)?,
        (false, _) => t,
    };
    let derived = check_particulars(op, operands, t, stated)?;
    derived.check()?;
    Ok(signature.result.map(|slot| slot.ty(t, index_type).unwrap_or(derived)))
}

fn describe(operand: &Variable) -> String {
    match operand {
        _ if operand.is_array() => format!("an array of `{}`", operand.ty),
        _ if operand.is_value() => format!("`{}`", operand.ty),
        _ => format!("a matrix of `{}`", operand.ty),
    }
}

fn check_sameness(op: Op, operands: &[Variable]) -> Result<(), String> {
    let [first, rest @ ..] = operands else { return Ok(()) };
    // Mostly they are all alike, and then no trait needs looking up.
    if rest.iter().all(|other| other.ty == first.ty) {
        return Ok(());
    }
    for claimed in op.traits() {
        let (what, same): (_, fn(Type, Type) -> bool) = match claimed {
            Trait::SameOperandsAndResultType | Trait::SameTypeOperands => ("type", |a, b| a == b),
            Trait::SameOperandsElementType => ("element type", |a, b| a.storage() == b.storage()),
            Trait::SameOperandsShape => ("width", |a, b| a.width() == b.width()),
            _ => continue,
        };
        if let Some(other) = rest.iter().find(|other| !same(first.ty, other.ty)) {
            let (first, other) = (describe(first), describe(other));
            return Err(format!("`{op}` needs operands of one {what}, not {first} and {other}"));
        }
    }
    Ok(())
}

/// On failure, says what the slot wants.
fn check_operand(
    op: Op,
    slot: Slot,
    operand: &Variable,
    t: Type,
    index_type: ElemType,
) -> Result<(), String> {
    let ty = operand.ty;
    let is_value = operand.is_value() || (operand.matrix().is_some() && op.has(Trait::Tensorizable));
    let holds = |fits: bool, wanted: &dyn Fn() -> String| if fits { Ok(()) } else { Err(wanted()) };
    match slot {
        Slot::Array | Slot::MutArray if !operand.is_array() => Err("an array".into()),
        Slot::Array | Slot::MutArray => holds(ty.loaded() == t, &|| format!("an array of `{t}`")),
        Slot::Atomics | Slot::MutAtomics => {
            holds(operand.is_array() && ty.storage().is_atomic(), &|| "an array of `atomic<..>`".into())
        }
        Slot::Buffer => holds(operand.is_buffer(), &|| "a buffer parameter".into()),
        Slot::Fragment => holds(operand.matrix().is_some(), &|| "a matrix".into()),
        Slot::Barriers => {
            holds(operand.is_array() && ty == Type::BARRIER, &|| "an array of `barrier`".into())
        }
        Slot::Map | Slot::MutMap => {
            holds(operand.is_array() && ty == Type::TENSOR_MAP, &|| "a tensor map".into())
        }
        _ if !is_value => Err("a value".into()),
        Slot::Rest if matches!(op, Op::Var | Op::Yield) || op.info().effect == Effect::Control => Ok(()),
        Slot::Rest | Slot::Value => holds(Class::Any.admits(ty), &|| "a scalar or vector".into()),
        Slot::Amounts => holds(Class::Int.admits(ty), &|| "an integer".into()),
        Slot::Index if ty == Type::U32 => Ok(()),
        Slot::Condition if ty == Type::vector(ElemType::Bool, t.width()) => Ok(()),
        _ => {
            let wanted = slot.ty(t, index_type).unwrap_or(t);
            holds(ty == wanted, &|| format!("`{wanted}`"))
        }
    }
}

/// The rules that a signature cannot spell. Returns the type of a stated or derived result.
fn check_particulars(op: Op, operands: &[Variable], t: Type, stated: Type) -> Result<Type, String> {
    let converts = |allowed: bool, rule: &str| match allowed {
        true => Ok(stated),
        false => Err(format!("`{op}` cannot turn `{t}` into `{stated}`: {rule}")),
    };
    let literal = |position: usize| operands[position].constant().map(|value| value.bits);
    let fragment = |position: usize| operands[position].matrix().map(|mat| (mat.ident, mat.m, mat.n, mat.k));
    match op {
        Op::Constant if literal(0).is_none() => Err("`constant` takes a literal".into()),
        Op::Var | Op::Undefined if stated.storage().is_atomic() => {
            Err("only array items can be atomic".into())
        }
        Op::Var if operands.len() > 1 => Err("`var` takes at most one first value".into()),
        Op::Var => match operands.first() {
            Some(first) if first.ty != stated => Err(format!("expected `{stated}`, found `{}`", first.ty)),
            _ => Ok(stated),
        },
        Op::Matrix if !Class::Number.admits(stated) || stated.width() != 1 => {
            Err(format!("a matrix holds scalar numbers, not `{stated}`"))
        }
        Op::Switch | Op::For if t.width() != 1 => Err(format!("`{op}` takes scalars, not `{t}`")),
        Op::Cast | Op::CastSat => converts(
            Class::Plain.admits(stated) && stated.width() == t.width(),
            "both must be numbers or bools of one width",
        ),
        Op::Reinterpret => converts(
            Class::Any.admits(stated)
                && stated.size() == t.size()
                && ![t, stated].iter().any(|ty| ty.elem() == ElemType::Bool),
            "both must have one size, and neither be bool",
        ),
        Op::Pack => converts(
            Class::Packed.admits(stated) && unpacked(stated) == t,
            "it must hold just those elements",
        ),
        Op::Unpack => Ok(unpacked(t)),
        Op::Splat => converts(stated.with_width(1) == t, "it repeats a scalar of the vector's own type"),
        Op::Vector => {
            Ok(t.with_width(operands.iter().fold(0, |sum, part| part.ty.width().saturating_add(sum))))
        }
        Op::Slice => Ok(operands[0].ty),
        Op::AtomicAddVector => Ok(operands[2].ty),
        Op::Extract | Op::Insert if literal(1).is_some_and(|index| index >= t.width().into()) => {
            Err(format!("this index is past the end of a `{t}`"))
        }
        Op::CopyRange if literal(4).is_none_or(|count| count > limits::COPY_LENGTH) => {
            Err(format!("`copy_range` takes a literal count of at most {}", limits::COPY_LENGTH))
        }
        Op::MatrixStore if operands[3].ty != t => {
            Err(format!("cannot store a matrix of `{}` in an array of `{t}`", operands[3].ty))
        }
        Op::MatrixCast | Op::MatrixMap if fragment(0) != fragment(1) => {
            Err(format!("`{op}` needs matrices of one role and shape"))
        }
        Op::MatrixMma => check_mma(operands).map(|()| t),
        _ => {
            let mut fragments = (0..operands.len()).filter_map(fragment);
            match fragments.next() {
                Some(first) if op.has(Trait::Tensorizable) && fragments.any(|other| other != first) => {
                    Err(format!("`{op}` needs matrices of one role and shape"))
                }
                _ => Ok(stated),
            }
        }
    }
}

fn unpacked(packed: Type) -> Type {
    let storage: StorageType = packed.storage();
    Type::vector(storage.elem_type(), storage.packing_factor() * packed.width())
}

fn check_mma(operands: &[Variable]) -> Result<(), String> {
    use ElemType::*;
    let shape = |mat: Matrix| (mat.m, mat.n, mat.k);
    let roles = [MatrixIdent::Accumulator, MatrixIdent::A, MatrixIdent::B, MatrixIdent::Accumulator];
    let wanted = operands[0].matrix().map(shape);
    let fits = |(operand, role): (&Variable, MatrixIdent)| {
        operand.matrix().is_some_and(|mat| mat.ident == role && Some(shape(mat)) == wanted)
    };
    if !operands.iter().zip(roles).all(fits) {
        return Err(
            "`matrix_mma` takes an accumulator, an A, a B and an accumulator, of one m, n and k".into()
        );
    }
    match [1, 2, 3, 0].map(|position| operands[position].ty.elem()) {
        [F16, F16, F16, F16]
        | [F16, F16, F32, F32]
        | [BF16, BF16, F32, F32]
        | [TF32, TF32, F32, F32]
        | [F64, F64, F64, F64]
        | [E4M3 | E5M2, E4M3 | E5M2, F32, F32]
        | [I8 | U8, I8 | U8, I32, I32] => Ok(()),
        [a, b, c, d] => Err(format!("no matrix model computes `{d}` from `{a}` times `{b}` plus `{c}`")),
    }
}
