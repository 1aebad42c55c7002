//! Types and literals.

use cubecl_core::prelude::{Scope, broadcast_value, cast_value, reinterpret_value};
use cubecl_ir::prelude::{TypeHandle, Value};
use cubecl_ir::types::{AtomicType, VectorType};
use cubecl_ir::{ConstantValue, ExpandValue};
use refcube_ir::{ConstantScalarValue, ElemType, Type};

use crate::counterparts::their_elem;

pub fn their_type(scope: &Scope, ty: Type) -> TypeHandle {
    let (ctx, scalar) = (scope.ctx(), their_elem(ty.elem()).to_type(scope.ctx()));
    match ty.width() {
        _ if ty.storage().is_atomic() => AtomicType::get(ctx, scalar).into(),
        1 => scalar,
        width => VectorType::get(ctx, scalar, width as usize).into(),
    }
}

/// What a `ty` is in memory. CubeCL's bools have no size, so each becomes a word.
pub fn stored(ty: Type) -> Type {
    if ty.elem() == ElemType::Bool { Type::vector(ElemType::U32, ty.width()) } else { ty }
}

fn has_type(scope: &Scope, elem: ElemType) -> bool {
    scope.state().device_properties.as_ref().is_some_and(|it| it.supports_type(their_elem(elem)))
}

pub fn literal(scope: &Scope, scalar @ ConstantScalarValue { elem, bits }: ConstantScalarValue) -> Value {
    let number = scalar.as_f64();
    let value = match elem {
        ElemType::Bool => ConstantValue::Bool(bits != 0),
        _ if elem.is_signed_int() => ConstantValue::Int(scalar.as_int() as i64),
        _ if elem.is_int() => ConstantValue::UInt(bits),
        _ if number.is_finite() && (number != 0.0 || bits == 0) => ConstantValue::Float(number),
        // CubeCL's literals lose a NaN's bits, infinities in WGSL and -0 in C++, so those go by their bits.
        _ if !has_type(scope, elem.bits_type()) => {
            let single = literal(scope, ConstantScalarValue::from_f64(ElemType::F32, number));
            return cast_value(scope, single, their_type(scope, elem.into()));
        }
        _ => {
            let bits = literal(scope, ConstantScalarValue { elem: elem.bits_type(), bits });
            return reinterpret_value(scope, bits, their_type(scope, elem.into()));
        }
    };
    ExpandValue::constant(value, their_elem(elem)).value(scope)
}

/// `number` in each element of a `ty`.
pub fn repeated(scope: &Scope, ty: Type, number: i128) -> Value {
    let scalar = match ty.elem() {
        elem if elem.is_float() => ConstantScalarValue::from_f64(elem, number as f64),
        elem => ConstantScalarValue { elem, bits: number as u64 & elem.mask() },
    };
    broadcast_value(scope, literal(scope, scalar), ty.width() as usize)
}
