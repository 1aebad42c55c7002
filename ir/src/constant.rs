//! Literal values: their bits, and their decimal text.

use alloc::format;
use alloc::string::{String, ToString};
use core::cmp::Ordering;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{ElemType, FloatFormat, Overflow, Rounding};

/// A literal: an element type and raw bits, so that `-0.0` and every NaN survive any format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConstantScalarValue {
    /// The type.
    pub elem: ElemType,
    /// The stored bits, zero-extended.
    pub bits: u64,
}

/// A Rust type with the layout of an [`ElemType`].
pub trait Element: bytemuck::Pod {
    /// The matching element type.
    const ELEM: ElemType;
}

macro_rules! elements {
    ($($rust:ty => $elem:ident),*) => {$(
        impl Element for $rust {
            const ELEM: ElemType = ElemType::$elem;
        }
    )*};
}
elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
elements!(f32 => F32, f64 => F64);
#[cfg(feature = "half")]
elements!(half::f16 => F16, half::bf16 => BF16);

impl<T: Element> From<T> for ConstantScalarValue {
    fn from(value: T) -> Self {
        Self::from_bytes(T::ELEM, bytemuck::bytes_of(&value))
    }
}

impl ConstantScalarValue {
    /// A truth value.
    pub const fn bool(value: bool) -> Self {
        Self { elem: ElemType::Bool, bits: value as u64 }
    }

    /// The bits of every undefined value: each byte is `0xCD`, and a bool is true.
    #[inline]
    pub const fn undefined(elem: ElemType) -> Self {
        Self { elem, bits: 0xCDCD_CDCD_CDCD_CDCD & elem.mask() }
    }

    /// The element that `bytes` starts with.
    #[inline]
    pub fn from_bytes(elem: ElemType, bytes: &[u8]) -> Self {
        // A copy whose length is not a constant would be a call for each element.
        let bits = match elem.size() {
            1 => bytes[0].into(),
            2 => u16::from_le(bytemuck::pod_read_unaligned(&bytes[..2])).into(),
            4 => u32::from_le(bytemuck::pod_read_unaligned(&bytes[..4])).into(),
            _ => u64::from_le(bytemuck::pod_read_unaligned(&bytes[..8])),
        };
        Self { elem, bits: if elem == ElemType::Bool { u64::from(bits != 0) } else { bits } }
    }

    /// The value of `elem` nearest to `value`. An integer truncates and clamps.
    pub fn from_f64(elem: ElemType, value: f64) -> Self {
        let bits = match elem.format() {
            Some(format) => format.narrow(value, Overflow::Special).into(),
            None if elem == ElemType::F64 => value.to_bits(),
            None if elem == ElemType::Bool => u64::from(value != 0.0),
            None => return Self::from_int(elem, value as i128),
        };
        Self { elem, bits }
    }

    /// The value of `elem` nearest to `value`. An integer clamps.
    pub fn from_int(elem: ElemType, value: i128) -> Self {
        if elem.is_int() {
            let (least, most) = elem.int_range().into_inner();
            return Self { elem, bits: value.clamp(least, most) as u64 & elem.mask() };
        }
        let nearest = value as f64;
        let error = value.cmp(&(nearest as i128));
        Self::from_f64(elem, if elem == ElemType::F64 { nearest } else { round_to_odd(nearest, error) })
    }

    /// The value of an integer or bool.
    pub fn as_int(self) -> i128 {
        let unused = 64 - 8 * self.elem.size();
        if self.elem.is_signed_int() {
            ((self.bits << unused) as i64 >> unused).into()
        } else {
            self.bits.into()
        }
    }

    /// The value; exact for every float.
    pub fn as_f64(self) -> f64 {
        match self.elem.format() {
            Some(format) => format.widen(self.bits as u32),
            None if self.elem == ElemType::F64 => f64::from_bits(self.bits),
            None => self.as_int() as f64,
        }
    }

    pub(crate) fn convert(self, elem: ElemType) -> Self {
        match self.elem {
            same if same == elem => self,
            from if from.is_float() => Self::from_f64(elem, self.as_f64()),
            _ => Self::from_int(elem, self.as_int()),
        }
    }

    /// Reads `true`, `-12`, `0xff`, `1.5e3`, `inf` or `NaN` as an `elem`, rounding once.
    pub fn parse(elem: ElemType, text: &str) -> Result<Self, String> {
        let not_one = || format!("`{text}` is not a `{elem}`");
        let too_large = || format!("`{text}` does not fit in `{elem}`");
        let digits = text.replace('_', "");
        if elem == ElemType::Bool {
            return match &*digits {
                "true" | "1" => Ok(Self::bool(true)),
                "false" | "0" => Ok(Self::bool(false)),
                _ => Err(not_one()),
            };
        }
        if elem.is_int() {
            let value = parse_int(&digits).ok_or_else(not_one)?;
            return elem
                .int_range()
                .contains(&value)
                .then(|| Self::from_int(elem, value))
                .ok_or_else(too_large);
        }
        let value: f64 = digits.parse().map_err(|_| not_one())?;
        let constant = match elem.format() {
            Some(format) => Self::from_f64(elem, settle_tie(format, value, &digits)),
            None => Self::from_f64(elem, value),
        };
        let (stored, is_number) = (constant.as_f64(), digits.bytes().any(|byte| byte.is_ascii_digit()));
        let fits = match is_number {
            true => stored.is_finite() && value.abs() < 1.5 * stored.abs() + 1.0 && stored * value >= 0.0,
            false => stored == value || (stored.is_nan() && value.is_nan()),
        };
        fits.then_some(constant).ok_or_else(too_large)
    }
}

/// Makes an inexact `nearest` odd, so that a second, coarser rounding is as good as a single one. `error`
/// compares the exact value with `nearest`.
#[inline(always)]
pub fn round_to_odd(nearest: f64, error: Ordering) -> f64 {
    let overshot = error == if nearest.is_sign_negative() { Ordering::Greater } else { Ordering::Less };
    f64::from_bits((nearest.to_bits() - u64::from(overshot)) | u64::from(error != Ordering::Equal))
}

/// `nearest` may lie on a rounding boundary of `format` that the decimal `text` only comes close to.
fn settle_tie(format: FloatFormat, nearest: f64, text: &str) -> f64 {
    let narrow = |value: f64| format.narrow(value, Overflow::Special);
    if nearest == 0.0 || !nearest.is_finite() || narrow(nearest.next_down()) == narrow(nearest.next_up()) {
        return nearest;
    }
    let significant = |text: &str| -> String {
        let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
        mantissa.replace(['.', '-', '+'], "").trim_matches('0').into()
    };
    // No boundary of a format this narrow has more digits than these.
    let magnitude = significant(text).cmp(&significant(&format!("{nearest:.200e}")));
    round_to_odd(nearest, if nearest < 0.0 { magnitude.reverse() } else { magnitude })
}

fn parse_int(text: &str) -> Option<i128> {
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, unsigned),
    };
    match u128::from_str_radix(digits, radix) {
        Ok(value) => Some(sign * value.min(1 << 100) as i128),
        Err(error) => (*error.kind() == core::num::IntErrorKind::PosOverflow).then_some(i128::MAX),
    }
}

/// The shortest usual text that reads back as the same value.
impl fmt::Display for ConstantScalarValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Rounding upward, a shortened decimal could read back as the next value.
        let rounds_up = self.elem.format().is_some_and(|format| format.rounding == Rounding::AwayFromZero);
        let text = match self.elem {
            ElemType::Bool => (self.bits != 0).to_string(),
            elem if elem.is_int() => self.as_int().to_string(),
            elem if elem == ElemType::F64 || rounds_up => format!("{:?}", self.as_f64()),
            _ => format!("{:?}", self.as_f64() as f32),
        };
        f.pad(&text)
    }
}
