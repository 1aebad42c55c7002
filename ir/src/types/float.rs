//! One widening and one narrowing routine for every float format below f64.
//!
//! Both are free of data-dependent branches, so that loops over them vectorise.

use super::ElemType;

/// The encoding of a float that is narrower than f64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatFormat {
    /// Explicit fraction bits.
    pub fraction_bits: u32,
    /// The exponent of the least normal value.
    pub least_exponent: i32,
    /// How a cast to this format rounds.
    pub rounding: Rounding,
    /// Unused low bits of the stored form.
    padding: u32,
    /// The sign's bit; zero where there is none.
    sign: u32,
    /// The largest finite code, without padding.
    largest: u32,
    has_infinity: bool,
    has_nan: bool,
}

/// Which neighbour a value between two floats becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    AwayFromZero,
}

/// What a value past the largest float becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// Infinity, else NaN, else the largest value: whichever the format has first.
    Special,
    /// The largest value.
    Clamp,
}

const FRACTION: u32 = 52;
const BIAS: i32 = 1023;

impl FloatFormat {
    const fn ieee(exponent_bits: u32, fraction_bits: u32) -> Self {
        let sign = 1 << (exponent_bits + fraction_bits);
        Self {
            fraction_bits,
            least_exponent: 2 - (1 << (exponent_bits - 1)),
            rounding: Rounding::NearestEven,
            padding: 0,
            sign,
            largest: sign - (1 << fraction_bits) - 1,
            has_infinity: true,
            has_nan: true,
        }
    }

    const fn without_infinity(exponent_bits: u32, fraction_bits: u32, has_nan: bool) -> Self {
        let ieee = Self::ieee(exponent_bits, fraction_bits);
        Self { largest: ieee.sign - 1 - has_nan as u32, has_infinity: false, has_nan, ..ieee }
    }

    pub(super) const fn of(elem: ElemType) -> Option<Self> {
        Some(match elem {
            ElemType::F16 => Self::ieee(5, 10),
            ElemType::BF16 => Self::ieee(8, 7),
            ElemType::F32 | ElemType::Flex32 => Self::ieee(8, 23),
            ElemType::TF32 => Self { padding: 13, rounding: Rounding::NearestAway, ..Self::ieee(8, 10) },
            ElemType::E5M2 => Self::ieee(5, 2),
            ElemType::E4M3 => Self::without_infinity(4, 3, true),
            ElemType::E2M3 => Self::without_infinity(2, 3, false),
            ElemType::E3M2 => Self::without_infinity(3, 2, false),
            ElemType::E2M1 => Self::without_infinity(2, 1, false),
            ElemType::UE8M0 => Self {
                least_exponent: -127,
                rounding: Rounding::AwayFromZero,
                sign: 0,
                ..Self::without_infinity(8, 0, true)
            },
            _ => return None,
        })
    }

    /// The code with every bit but the sign set: the canonical NaN, or the largest value without one.
    const fn all_ones(self) -> u32 {
        u32::MAX >> self.largest.leading_zeros()
    }

    /// 1 where code 0 is already a normal value, because the format has no zero.
    const fn missing_zero(self) -> u64 {
        (self.fraction_bits == 0) as u64
    }

    /// The exact value of `bits`. Bits above the format are ignored; tf32's low 13 count.
    #[inline(always)]
    pub fn widen(self, bits: u32) -> f64 {
        let fraction_bits = self.fraction_bits + self.padding;
        let stored = bits & (u32::MAX >> (self.largest.leading_zeros() - self.padding));
        let code = u64::from(stored) + self.missing_zero();
        let least_normal = ((self.least_exponent + BIAS) as u64) << FRACTION;
        let aligned = code << (FRACTION - fraction_bits);
        let normal = f64::from_bits(aligned + least_normal - (1 << FRACTION));
        let subnormal = f64::from_bits(aligned + least_normal) - f64::from_bits(least_normal);
        let finite = if code >> fraction_bits == 0 { subnormal } else { normal };
        let is_infinite = self.has_infinity & (stored == (self.largest + 1) << self.padding);
        let special = if is_infinite { f64::INFINITY } else { f64::NAN };
        let magnitude = if stored >> self.padding > self.largest { special } else { finite };
        if (bits >> self.padding) & self.sign != 0 { -magnitude } else { magnitude }
    }

    /// Rounds `value` once. NaN becomes the canonical NaN; an unsigned format takes the magnitude.
    #[inline(always)]
    pub fn narrow(self, value: f64, overflow: Overflow) -> u32 {
        let bits = value.abs().to_bits();
        let exponent = (bits >> FRACTION) as i64;
        let significand = bits & ((1 << FRACTION) - 1) | u64::from(exponent != 0) << FRACTION;
        let above_least = exponent - i64::from(self.least_exponent + BIAS);
        let dropped = (i64::from(FRACTION - self.fraction_bits) - above_least.min(0)).min(62) as u64;
        let half = 1u64 << (dropped - 1);
        let increment = match self.rounding {
            Rounding::NearestEven => half - 1 + (significand >> dropped & 1),
            Rounding::NearestAway => half,
            Rounding::AwayFromZero => 2 * half - 1,
        };
        // The hidden bit adds the exponent's missing one, and a carry out of the fraction another.
        let rounded =
            ((above_least.max(0) as u64) << self.fraction_bits) + ((significand + increment) >> dropped);
        let ceiling = self.largest + u32::from((overflow == Overflow::Special) & self.has_nan);
        let code = rounded.saturating_sub(self.missing_zero()).min(u64::from(ceiling)) as u32;
        let is_nan = value.is_nan() | (!self.has_infinity & (code > self.largest));
        let sign = if value.is_sign_negative() { self.sign } else { 0 };
        (if is_nan { self.all_ones() } else { code | sign }) << self.padding
    }
}
