//! How elements are stored, and vectors of them.

use alloc::format;
use alloc::string::String;
use core::fmt;

use serde::{Deserialize, Serialize};

use super::ElemType;
use super::hash::hashed_enum;
use crate::{Variable, VariableKind, limits};

hashed_enum! {
    /// One element of a vector, as it lies in memory.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
    pub enum StorageType {
        /// One element.
        Scalar(ElemType),
        /// Several elements in 8, 16, 32 or 64 bits, filled from the low bits.
        Packed(ElemType, u32),
        /// An array element that atomic ops may access.
        Atomic(ElemType),
    }
}

impl StorageType {
    /// The type of the elements inside.
    pub const fn elem_type(self) -> ElemType {
        match self {
            Self::Scalar(elem) | Self::Packed(elem, _) | Self::Atomic(elem) => elem,
        }
    }

    /// How many elements are inside.
    pub const fn packing_factor(self) -> u32 {
        match self {
            Self::Packed(_, factor) => factor,
            _ => 1,
        }
    }

    /// Whether this is [`Self::Atomic`].
    pub const fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic(_))
    }

    /// The size in bytes.
    pub const fn size(self) -> usize {
        self.size_bits().div_ceil(8)
    }

    /// The size in bits.
    pub const fn size_bits(self) -> usize {
        self.elem_type().size_bits().saturating_mul(self.packing_factor() as usize)
    }

    /// Converts a constant to this type's element type, clamping what does not fit. Any other variable is
    /// returned as it is.
    pub fn from_constant(self, variable: Variable) -> Variable {
        match variable.kind {
            VariableKind::ConstantScalar(value) => value.convert(self.elem_type()).into(),
            _ => variable,
        }
    }

    /// Whether the elements are integers.
    pub const fn is_int(self) -> bool {
        self.elem_type().is_int()
    }

    /// Whether the elements are signed integers.
    pub const fn is_signed_int(self) -> bool {
        self.elem_type().is_signed_int()
    }

    /// Whether the elements are unsigned integers.
    pub const fn is_unsigned_int(self) -> bool {
        self.elem_type().is_unsigned_int()
    }

    /// Whether the elements are floats.
    pub const fn is_float(self) -> bool {
        self.elem_type().is_float()
    }

    /// The element type that buffers and registers of this type hold: a packed value is its raw bits.
    pub const fn carrier(self) -> ElemType {
        match (self, ElemType::unsigned(self.size())) {
            (Self::Packed(..), Some(bits)) => bits,
            _ => self.elem_type(),
        }
    }

    fn check(self) -> Result<(), String> {
        use ElemType::*;
        match self {
            Self::Scalar(_) | Self::Atomic(I32 | U32 | I64 | U64 | F16 | BF16 | F32 | F64) => Ok(()),
            Self::Atomic(elem) => Err(format!(
                "`{elem}` cannot be atomic: only 32- and 64-bit integers, f16, bf16, f32 and f64 can"
            )),
            Self::Packed(elem, 2..) if elem != Bool && matches!(self.size_bits(), 8 | 16 | 32 | 64) => Ok(()),
            Self::Packed(..) => {
                Err(format!("`{self}` must hold two or more numbers that fill 8, 16, 32 or 64 bits"))
            }
        }
    }
}

impl From<ElemType> for StorageType {
    fn from(elem: ElemType) -> Self {
        Self::Scalar(elem)
    }
}

impl fmt::Display for StorageType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(elem) => write!(f, "{elem}"),
            Self::Packed(elem, factor) => write!(f, "packed<{elem}, {factor}>"),
            Self::Atomic(elem) => write!(f, "atomic<{elem}>"),
        }
    }
}

/// A type whose bits a kernel cannot see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Opaque {
    Barrier,
    Token,
    TensorMap,
}

/// The type of a value, or of an array's items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Type {
    /// A storage type and a vector width; a scalar has width 1.
    Data(StorageType, u32),
    /// A handle.
    Opaque(Opaque),
}

impl Type {
    /// A scalar `bool`.
    pub const BOOL: Type = Type::scalar(ElemType::Bool);
    /// A scalar `u32`.
    pub const U32: Type = Type::scalar(ElemType::U32);

    /// An item of a shared array, at which units arrive and wait.
    pub const BARRIER: Type = Type::Opaque(Opaque::Barrier);
    /// A value that names a barrier's phase.
    pub const TOKEN: Type = Type::Opaque(Opaque::Token);
    /// The type of the slice that `tensor_map` gives.
    pub const TENSOR_MAP: Type = Type::Opaque(Opaque::TensorMap);

    /// One element.
    pub const fn scalar(elem: ElemType) -> Self {
        Self::vector(elem, 1)
    }

    /// `width` elements.
    pub const fn vector(elem: ElemType, width: u32) -> Self {
        Self::Data(StorageType::Scalar(elem), width)
    }

    /// The storage type. A handle is stored in 64 bits.
    pub const fn storage(self) -> StorageType {
        match self {
            Self::Data(storage, _) => storage,
            Self::Opaque(_) => StorageType::Scalar(ElemType::U64),
        }
    }

    /// The element type.
    pub const fn elem(self) -> ElemType {
        self.storage().elem_type()
    }

    /// The vector width.
    pub const fn width(self) -> u32 {
        match self {
            Self::Data(_, width) => width,
            Self::Opaque(_) => 1,
        }
    }

    /// The same storage type at another width.
    pub const fn with_width(self, width: u32) -> Self {
        Self::Data(self.storage(), width)
    }

    /// What loading an item of this type gives: the same, but never atomic.
    pub const fn loaded(self) -> Self {
        match self {
            Self::Data(StorageType::Atomic(elem), width) => Self::vector(elem, width),
            _ => self,
        }
    }

    /// The size in bytes.
    pub const fn size(self) -> usize {
        self.storage().size() * self.width() as usize
    }

    /// The alignment that an access needs: the largest power of two in the size, up to 16.
    pub fn alignment(self) -> usize {
        1 << self.size().trailing_zeros().min(4)
    }

    /// Says why, if no value or array item can have this type.
    pub fn check(self) -> Result<(), String> {
        match self {
            Self::Opaque(_) => Ok(()),
            Self::Data(_, width) if !(1..=limits::VECTOR_WIDTH).contains(&width) => {
                Err(format!("a vector has 1 to {} elements, not {width}", limits::VECTOR_WIDTH))
            }
            Self::Data(StorageType::Atomic(_), 2..) => Err(format!("`{self}`: atomics are scalars")),
            Self::Data(storage, _) => storage.check(),
        }
    }
}

impl From<StorageType> for Type {
    fn from(storage: StorageType) -> Self {
        Self::Data(storage, 1)
    }
}

impl From<ElemType> for Type {
    fn from(elem: ElemType) -> Self {
        Self::scalar(elem)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(storage, 1) => write!(f, "{storage}"),
            Self::Data(storage, width) => write!(f, "vec<{storage}, {width}>"),
            Self::Opaque(Opaque::Barrier) => f.write_str("barrier"),
            Self::Opaque(Opaque::Token) => f.write_str("token"),
            Self::Opaque(Opaque::TensorMap) => f.write_str("tensor_map"),
        }
    }
}
