//! The element types.

use core::fmt;
use core::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::FloatFormat;
use super::hash::hashed_enum;

hashed_enum! {
    /// The type of one number or truth value.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    #[allow(missing_docs)]
    pub enum ElemType {
        Bool,
        I8,
        I16,
        I32,
        I64,
        U8,
        U16,
        U32,
        U64,
        F16,
        BF16,
        /// Stored and computed as f32.
        Flex32,
        /// f32's range with 10 fraction bits, stored in 32 bits.
        TF32,
        F32,
        F64,
        /// OCP fp8 with a NaN and no infinity.
        E4M3,
        /// OCP fp8 with IEEE 754's special values.
        E5M2,
        /// OCP scale: an unsigned power of two, or NaN.
        UE8M0,
        /// OCP fp6, stored in a byte; finite values only.
        E2M3,
        /// OCP fp6, stored in a byte; finite values only.
        E3M2,
        /// OCP fp4; finite values only.
        E2M1,
    }
}

use ElemType::*;

impl ElemType {
    /// Every element type, in declaration order.
    pub const ALL: [ElemType; 21] = [
        Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, Flex32, TF32, F32, F64, E4M3, E5M2, UE8M0,
        E2M3, E3M2, E2M1,
    ];

    /// The name in `.cube` text.
    pub const fn name(self) -> &'static str {
        const NAMES: [&str; 21] = [
            "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "flex32", "tf32",
            "f32", "f64", "e4m3", "e5m2", "ue8m0", "e2m3", "e3m2", "e2m1",
        ];
        NAMES[self as usize]
    }

    /// The type with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|elem| elem.name() == name)
    }

    /// The bits that one element takes in a packed type.
    pub const fn size_bits(self) -> usize {
        match self {
            E2M1 => 4,
            Bool | I8 | U8 | E4M3 | E5M2 | UE8M0 | E2M3 | E3M2 => 8,
            I16 | U16 | F16 | BF16 => 16,
            I32 | U32 | Flex32 | TF32 | F32 => 32,
            I64 | U64 | F64 => 64,
        }
    }

    /// The bytes that one element takes on its own.
    #[inline]
    pub const fn size(self) -> usize {
        self.size_bits().div_ceil(8)
    }

    /// The largest bit pattern that an element may hold.
    pub const fn mask(self) -> u64 {
        if matches!(self, Bool) { 1 } else { u64::MAX >> (64 - 8 * self.size()) }
    }

    /// Whether this is i8 to i64.
    pub const fn is_signed_int(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64)
    }

    /// Whether this is u8 to u64.
    pub const fn is_unsigned_int(self) -> bool {
        matches!(self, U8 | U16 | U32 | U64)
    }

    /// Whether this is an integer; bool is not.
    pub const fn is_int(self) -> bool {
        self.is_signed_int() || self.is_unsigned_int()
    }

    /// Whether this is a float of any width.
    pub const fn is_float(self) -> bool {
        !self.is_int() && !matches!(self, Bool)
    }

    /// The unsigned integer of `size` bytes.
    pub const fn unsigned(size: usize) -> Option<Self> {
        match size {
            1 => Some(U8),
            2 => Some(U16),
            4 => Some(U32),
            8 => Some(U64),
            _ => None,
        }
    }

    /// The unsigned integer that holds this type's bits.
    pub const fn bits_type(self) -> Self {
        Self::unsigned(self.size()).expect("every element takes 1, 2, 4 or 8 bytes")
    }

    /// The values of an integer or bool.
    pub const fn int_range(self) -> RangeInclusive<i128> {
        let mask = self.mask() as i128;
        if self.is_signed_int() { -(mask / 2) - 1..=mask / 2 } else { 0..=mask }
    }

    /// The encoding of a float that is narrower than f64.
    #[inline]
    pub const fn format(self) -> Option<FloatFormat> {
        FloatFormat::of(self)
    }
}

impl fmt::Display for ElemType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
