//! The Hopper matrix model: a few elements of a row of `D = A·B + C`.
//!
//! It follows Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores".

use core::ops::Range;

use refcube_ir::{ConstantScalarValue, ElemType, Overflow, Rounding};

use super::float::Float;
use crate::simd::one_block_at_a_time;

/// The fraction bits that each term keeps once it is aligned to the largest.
const KEPT_BITS: i64 = 25;
/// Below any product's exponent, so that zeros do not count.
const ZERO_EXPONENT: i64 = -1000;

/// The columns that are worked out together, which compilers vectorise.
pub const COLUMNS: usize = 8;
pub type Bits = [u64; COLUMNS];

/// Elements of neighbouring columns, as the hardware sees them.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    values: [f64; COLUMNS],
    /// A subnormal has its format's least exponent.
    exponents: [i64; COLUMNS],
}

impl Terms {
    #[inline(always)]
    pub fn new(elem: ElemType, bits: Bits) -> Self {
        let mut values = [0.0; COLUMNS];
        let Some(format) = elem.format() else {
            return Self {
                values: bits.map(|bits| ConstantScalarValue { elem, bits }.as_f64()),
                ..Self::default()
            };
        };
        let kept = if elem == ElemType::TF32 { !0x1fff } else { u32::MAX };
        for at in 0..COLUMNS {
            values[at] = format.widen(bits[at] as u32 & kept);
        }
        Self::of(values, format.least_exponent)
    }

    #[inline(always)]
    fn of(values: [f64; COLUMNS], least_exponent: i32) -> Self {
        let mut exponents = [0; COLUMNS];
        for at in 0..COLUMNS {
            let exponent = (values[at].abs().to_bits() >> 52) as i64 - 1023;
            exponents[at] =
                if values[at] == 0.0 { ZERO_EXPONENT } else { exponent.max(least_exponent.into()) };
        }
        Self { values, exponents }
    }
}

/// The factors of one row of A, a few to each [`Terms`], and those of some columns of B, a row to each.
#[derive(Clone, Copy)]
pub struct Factors<'a> {
    pub row: &'a [Terms],
    pub columns: &'a [Terms],
}

impl Factors<'_> {
    /// Exact, but for f64's.
    #[inline(always)]
    fn product(self, k: usize) -> Terms {
        let (row, mut product) = (&self.row[k / COLUMNS], self.columns[k]);
        for at in 0..COLUMNS {
            product.values[at] *= row.values[k % COLUMNS];
            product.exponents[at] += row.exponents[k % COLUMNS];
        }
        product
    }

    /// The bits of `row · column + c` for each column, with inputs of type `input` and an accumulator of type `output`.
    #[inline(always)]
    pub fn dot(self, input: ElemType, output: ElemType, mut c: Bits) -> Bits {
        let depth = self.columns.len();
        if output.format().is_none() {
            return self.in_order(output, c);
        }
        if matches!(input, ElemType::E4M3 | ElemType::E5M2) {
            return self.fp8_dot(c);
        }
        let length = if input == ElemType::TF32 { 4 } else { 16 };
        for start in (0..depth).step_by(length) {
            c = block_sum(
                output,
                start..depth.min(start + length),
                #[inline(always)]
                |k| self.product(k),
                c,
            );
        }
        c
    }

    /// For f64 and the integers.
    fn in_order(self, output: ElemType, c: Bits) -> Bits {
        core::array::from_fn(|at| {
            let pairs = self
                .columns
                .iter()
                .enumerate()
                .map(|(k, b)| (self.row[k / COLUMNS].values[k % COLUMNS], b.values[at]));
            match output {
                ElemType::F64 => pairs
                    .fold(f64::from_bits(c[at]), |sum, (a, b)| libm::fma(a, b, sum))
                    .canonical()
                    .to_bits(),
                _ => (pairs.fold(c[at] as i32, |sum, (a, b)| sum.wrapping_add((a * b) as i32)) as u32).into(),
            }
        })
    }

    /// Hopper's `mma.sync` has no fp8 unit of its own. It widens to f16, sums alternate pairs of each 32 products
    /// in two blocks that start from zero, and adds that to the accumulator in f32.
    fn fp8_dot(self, mut c: Bits) -> Bits {
        const LEAST_F16_EXPONENT: i32 = -14;
        let product = |k: usize| {
            let Some(b) = self.columns.get(k) else { return Terms::of([0.0; COLUMNS], 0) };
            let [row, column] = [[self.row[k / COLUMNS].values[k % COLUMNS]; COLUMNS], b.values]
                .map(|it| [Terms::of(it, LEAST_F16_EXPONENT)]);
            Factors { row: &row, columns: &column }.product(0)
        };
        for start in (0..self.columns.len()).step_by(32) {
            let sum = (0..2).fold([0; COLUMNS], |sum, parity| {
                block_sum(ElemType::F32, 0..16, |at| product(start + at / 2 * 4 + 2 * parity + at % 2), sum)
            });
            c = core::array::from_fn(|at| {
                (f32::from_bits(sum[at] as u32) + f32::from_bits(c[at] as u32)).canonical().to_bits().into()
            });
        }
        c
    }
}

/// Adds some products to `c`. Every step is exact in f64 but for the truncation of each term, and the last rounding.
#[inline(always)]
fn block_sum(output: ElemType, ks: Range<usize>, product: impl Fn(usize) -> Terms, c: Bits) -> Bits {
    let Some(mut format) = output.format() else { return c };
    if output == ElemType::F32 {
        format.rounding = Rounding::TowardZero;
    }
    let c = Terms::new(output, c);
    let Terms { values: mut rough, exponents: mut largest } = c;
    for k in ks.clone() {
        let term = product(k);
        for at in 0..COLUMNS {
            (rough[at], largest[at]) = (rough[at] + term.values[at], largest[at].max(term.exponents[at]));
        }
        one_block_at_a_time();
    }
    let (mut scales, mut sums, mut bits) = ([0.0; COLUMNS], [0.0; COLUMNS], [0; COLUMNS]);
    for at in 0..COLUMNS {
        scales[at] = f64::from_bits(((KEPT_BITS - largest[at].max(ZERO_EXPONENT / 2) + 1023) as u64) << 52);
        sums[at] = truncate(c.values[at] * scales[at]);
    }
    for k in ks {
        let term = product(k);
        for at in 0..COLUMNS {
            sums[at] += truncate(term.values[at] * scales[at]);
        }
        one_block_at_a_time();
    }
    for at in 0..COLUMNS {
        let code = format
            .narrow(if rough[at].is_finite() { sums[at] / scales[at] } else { rough[at] }, Overflow::Special);
        // Even a negative sum that underflows gives +0.
        bits[at] = if format.widen(code) == 0.0 { 0 } else { code.into() };
    }
    bits
}

/// Of a value below 2^51, in a form that vectorises.
#[inline(always)]
fn truncate(value: f64) -> f64 {
    const WHOLE: f64 = (1u64 << 52) as f64;
    let nearest = value.abs() + WHOLE - WHOLE;
    (if nearest > value.abs() { nearest - 1.0 } else { nearest }).copysign(value)
}
