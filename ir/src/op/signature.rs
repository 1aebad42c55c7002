//! Type rules: each op is generic over one type `T`.

use core::fmt;

use serde::Serialize;

use crate::{ElemType, StorageType, Type};

/// An op's type rule.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Signature {
    /// What `T` may be.
    pub class: Class,
    /// The operands.
    pub operands: &'static [Slot],
    /// The result, if there is just one.
    pub result: Option<Slot>,
}

/// A set of types, of any vector width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Class {
    /// Every type of value, packed ones too.
    Any,
    /// Numbers and bool.
    Plain,
    /// Integers and floats.
    Number,
    /// Signed integers and floats.
    Signed,
    /// Floats.
    Float,
    /// Integers.
    Int,
    /// Integers and bool.
    Bits,
    /// Bool.
    Logic,
    /// i32.
    I32,
    /// Packed types.
    Packed,
}

impl Class {
    /// Whether `ty` is in the set.
    pub fn admits(self, ty: Type) -> bool {
        let elem = match ty {
            Type::Data(StorageType::Scalar(elem), _) => elem,
            Type::Data(StorageType::Packed(..), _) => return matches!(self, Self::Any | Self::Packed),
            _ => return false,
        };
        match self {
            Self::Any | Self::Plain => true,
            Self::Number => elem != ElemType::Bool,
            Self::Signed => elem.is_signed_int() || elem.is_float(),
            Self::Float => elem.is_float(),
            Self::Int => elem.is_int(),
            Self::Bits => !elem.is_float(),
            Self::Logic => elem == ElemType::Bool,
            Self::I32 => elem == ElemType::I32,
            Self::Packed => false,
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "values",
            Self::Plain => "numbers or bools",
            Self::Number => "numbers",
            Self::Signed => "signed integers or floats",
            Self::Float => "floats",
            Self::Int => "integers",
            Self::Bits => "integers or bools",
            Self::Logic => "bools",
            Self::I32 => "i32",
            Self::Packed => "packed values",
        })
    }
}

/// An operand or result, in terms of `T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Slot {
    /// A `T`.
    T,
    /// One element of a `T`.
    Element,
    /// Bools, as wide as `T`.
    Bools,
    /// One bool, or bools as wide as `T`.
    Condition,
    /// u32s, as wide as `T`.
    U32s,
    /// i32s, as wide as `T`.
    I32s,
    /// Integers of any type, as wide as `T`.
    Amounts,
    /// One bool.
    Bool,
    /// One u32.
    U32,
    /// A `vec<u32, 4>`.
    Ballot,
    /// One of the kernel's index type; as an operand, a u32 too.
    Index,
    /// An array or slice of `T`, atomic or not.
    Array,
    /// A writable array or slice of `T`, atomic or not.
    MutArray,
    /// An array or slice of `atomic<T>`.
    Atomics,
    /// A writable array or slice of `atomic<T>`.
    MutAtomics,
    /// A buffer that is a parameter.
    Buffer,
    /// A matrix; the first one's elements are `T`.
    Fragment,
    /// A scalar or vector whose type the op's meaning limits.
    Value,
    /// An array of barriers.
    Barriers,
    /// A barrier's token.
    Token,
    /// A tensor map.
    Map,
    /// A tensor map of a writable buffer.
    MutMap,
    /// The type that the instruction states.
    Stated,
    /// A type that the op's meaning derives from its operands.
    Derived,
    /// Any number of values.
    Rest,
}

impl Slot {
    /// The type of a value in this slot, where `T` settles it; else the type that a literal takes there.
    pub fn ty(self, t: Type, index_type: ElemType) -> Option<Type> {
        Some(match self {
            Self::T => t,
            Self::Element => t.with_width(1),
            Self::Bools => Type::vector(ElemType::Bool, t.width()),
            Self::U32s | Self::Amounts => Type::vector(ElemType::U32, t.width()),
            Self::I32s => Type::vector(ElemType::I32, t.width()),
            Self::Bool | Self::Condition => Type::BOOL,
            Self::U32 => Type::U32,
            Self::Ballot => Type::vector(ElemType::U32, 4),
            Self::Index => index_type.into(),
            Self::Barriers => Type::BARRIER,
            Self::Token => Type::TOKEN,
            Self::Map | Self::MutMap => Type::TENSOR_MAP,
            _ => return None,
        })
    }

    /// Whether the operand here is memory.
    pub fn is_array(self) -> bool {
        matches!(self, Self::Array | Self::MutArray | Self::Atomics | Self::MutAtomics | Self::Buffer)
    }

    /// Whether the op writes the memory here.
    pub fn is_written(self) -> bool {
        matches!(self, Self::MutArray | Self::MutAtomics | Self::MutMap)
    }

    /// Whether the operand here says what `T` is.
    pub fn binds(self) -> bool {
        self.is_array() || matches!(self, Self::T | Self::Fragment)
    }
}

impl Signature {
    /// The slot of the operand at `position`.
    pub fn slot(&self, position: usize) -> Option<Slot> {
        self.operands.get(position).or(self.operands.last().filter(|&&last| last == Slot::Rest)).copied()
    }
}
