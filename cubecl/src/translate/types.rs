//! Types and literals.

use cubecl_ir::attributes::ZeroAttr;
use cubecl_ir::interfaces::{ConstantAttr, ScalarType};
use cubecl_ir::prelude::{TypeHandle, Typed, Value, type_cast};
use cubecl_ir::types::{AtomicType, VectorType};
use cubecl_ir::{AddressType, ComplexKind, ConstantValue, FloatKind};
use pliron::attribute::{Attribute, attr_cast};
use pliron::printable::Printable;
use refcube_ir::{ConstantScalarValue, ElemType, Op, StorageType, Type, Variable};

use super::{Result, Translator};
use crate::counterparts::our_elem;

pub fn index_type(address: AddressType) -> ElemType {
    match address {
        AddressType::U32 => ElemType::U32,
        AddressType::U64 => ElemType::U64,
    }
}

impl Translator<'_> {
    /// A complex number is a vector of its two parts.
    pub(super) fn scalar_type(&self, elem: cubecl_ir::ElemType) -> Type {
        use ElemType::*;
        use cubecl_ir::ElemType as Theirs;
        match elem {
            Theirs::Complex(ComplexKind::C32) => Type::vector(F32, 2),
            Theirs::Complex(ComplexKind::C64) => Type::vector(F64, 2),
            Theirs::Float(FloatKind::E2M1x2) => StorageType::Packed(E2M1, 2).into(),
            Theirs::Index => self.code.index_type.into(),
            _ => our_elem(elem).expect("each of CubeCL's other types is one of ours").into(),
        }
    }

    /// A copy of `ty`, if it is a `T`.
    pub(super) fn type_as<T: pliron::r#type::Type + Clone>(&self, ty: TypeHandle) -> Option<T> {
        ty.deref(self.ctx).downcast_ref::<T>().cloned()
    }

    /// CubeCL's own name for a scalar type, or for the elements of a vector.
    pub(super) fn their_elem(&self, ty: TypeHandle) -> Option<cubecl_ir::ElemType> {
        let scalar = self.type_as::<VectorType>(ty).map_or(ty, |vector| vector.inner);
        type_cast::<dyn ScalarType>(&*scalar.deref(self.ctx)).map(|scalar| scalar.elem_type(self.ctx))
    }

    pub(super) fn is_complex(&self, value: Value) -> bool {
        matches!(self.their_elem(value.get_type(self.ctx)), Some(cubecl_ir::ElemType::Complex(_)))
    }

    /// An atomic vector keeps its width here, though no array can have that type.
    pub(super) fn ty(&self, ty: TypeHandle) -> Result<Type> {
        if let Some(atomic) = self.type_as::<AtomicType>(ty) {
            let inner = self.ty(atomic.inner)?;
            return Ok(Type::Data(StorageType::Atomic(inner.elem()), inner.width()));
        }
        let elem = self.their_elem(ty).ok_or_else(|| format!("no value can be a `{}`", ty.disp(self.ctx)))?;
        let (scalar, vector) = (self.scalar_type(elem), self.type_as::<VectorType>(ty));
        Ok(scalar.with_width(scalar.width() * vector.map_or(1, |vector| vector.vectorization as u32)))
    }

    pub(super) fn type_of(&self, value: Value) -> Result<Type> {
        self.ty(value.get_type(self.ctx))
    }

    pub(super) fn constant(&self, attribute: &dyn Attribute, ty: Type) -> Result<Variable> {
        if attribute.is::<ZeroAttr>() {
            return Ok(self.code.zero(ty));
        }
        let constant = attr_cast::<dyn ConstantAttr>(attribute).ok_or("this kind of literal is unknown")?;
        let float = |value| ConstantScalarValue::from_f64(ty.elem(), value).into();
        let scalar = match constant.as_const_val(self.ctx) {
            ConstantValue::Complex(real, imaginary) => {
                return Ok(self.code.join(&[real, imaginary].map(float)));
            }
            ConstantValue::Float(value) => float(value),
            ConstantValue::Int(value) => Variable::integer(ty.elem(), value),
            ConstantValue::UInt(bits) => {
                ConstantScalarValue { elem: ty.elem(), bits: bits & ty.elem().mask() }.into()
            }
            ConstantValue::Bool(value) => ConstantScalarValue::bool(value).into(),
        };
        Ok(self.code.op_as(Op::Splat, ty, scalar))
    }

    /// CubeCL's `downcast` lets f32, flex32 and tf32 stand for each other with no operation between.
    pub(super) fn downcast(&self, value: Variable, ty: Type) -> Variable {
        let is_single = |ty: Type| ty.elem().is_float() && ty.elem().size() == 4;
        let applies = is_single(value.ty) && is_single(ty) && value.ty.width() == ty.width();
        if applies { self.code.op_as(Op::Reinterpret, ty, value) } else { value }
    }
}
