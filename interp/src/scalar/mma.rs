//! The Hopper matrix model: a few elements of a row of `D = A·B + C`.
//!
//! It follows Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores".

use core::ops::Range;

use refcube_ir::{ConstantScalarValue, ElemType, Overflow};

use super::float::Float;
use super::halves::{widen_bf16, widen_f16};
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
        let Some(format) = elem.format() else {
            return Self {
                values: bits.map(|bits| ConstantScalarValue { elem, bits }.as_f64()),
                ..Self::default()
            };
        };
        let values = match elem {
            ElemType::F16 => each(
                #[inline(always)]
                |at| widen_f16(bits[at] as u16).into(),
            ),
            ElemType::BF16 => each(
                #[inline(always)]
                |at| widen_bf16(bits[at] as u16).into(),
            ),
            ElemType::F32 | ElemType::TF32 => {
                let kept = if elem == ElemType::TF32 { !0x1fff } else { u32::MAX };
                each(
                    #[inline(always)]
                    |at| f32::from_bits(bits[at] as u32 & kept).into(),
                )
            }
            _ => each(|at| format.widen(bits[at] as u32)),
        };
        Self::of(values, format.least_exponent)
    }

    #[inline(always)]
    fn of(values: [f64; COLUMNS], least_exponent: i32) -> Self {
        // No element is subnormal in f64, so only a zero has a biased exponent of 0.
        let exponent = |at: usize| match (values[at].abs().to_bits() >> 52) as i64 {
            0 => ZERO_EXPONENT,
            biased => (biased - 1023).max(least_exponent.into()),
        };
        Self { values, exponents: each(exponent) }
    }
}

/// As `array::from_fn`, but always inlined, so that it has its caller's SIMD level.
#[inline(always)]
fn each<T: Copy + Default>(f: impl Fn(usize) -> T) -> [T; COLUMNS] {
    let mut all = [T::default(); COLUMNS];
    for (at, one) in all.iter_mut().enumerate() {
        *one = f(at);
    }
    all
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
    /// `shape` is the m and n of the whole product.
    #[inline(always)]
    pub fn dot(self, input: ElemType, output: ElemType, shape: [usize; 2], mut c: Bits) -> Bits {
        let depth = self.columns.len();
        if output.format().is_none() {
            return self.in_order(output, c);
        }
        if matches!(input, ElemType::E4M3 | ElemType::E5M2) {
            return self.fp8_dot(c);
        }
        // Only m16n8k8 is one instruction for 8 products of tf32.
        let length = if input == ElemType::TF32 && (shape, depth) != ([16, 8], 8) { 4 } else { 16 };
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
    let c = Terms::new(output, c);
    let Terms { values: mut rough, exponents: mut largest } = c;
    for k in ks.clone() {
        let term = product(k);
        for at in 0..COLUMNS {
            (rough[at], largest[at]) = (rough[at] + term.values[at], largest[at].max(term.exponents[at]));
        }
        one_block_at_a_time();
    }
    let (mut scales, mut sums) = ([0.0; COLUMNS], [0.0; COLUMNS]);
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
    let exact = each(
        #[inline(always)]
        |at| sums[at] / scales[at],
    );
    let exact = each(
        #[inline(always)]
        |at| if rough[at].is_finite() { exact[at] } else { rough[at] },
    );
    let (codes, sign) = match output.format().filter(|_| output != ElemType::F32) {
        Some(format) => (each(|at| format.narrow(exact[at], Overflow::Special)), 1 << 15),
        None => (
            each(
                #[inline(always)]
                |at| toward_zero(exact[at]),
            ),
            1 << 31,
        ),
    };
    // Even a negative sum that underflows gives +0.
    each(
        #[inline(always)]
        |at| if codes[at] == sign { 0 } else { codes[at].into() },
    )
}

/// The bits of an f32. From 2^128 on it is infinite.
#[inline(always)]
fn toward_zero(value: f64) -> u32 {
    const PAST_RANGE: f64 = 2.0 * (1u128 << 127) as f64;
    let nearest = (value as f32).canonical();
    nearest.to_bits() - u32::from((f64::from(nearest).abs() > value.abs()) & (value.abs() < PAST_RANGE))
}

/// Of a value below 2^51, in a form that vectorises.
#[inline(always)]
fn truncate(value: f64) -> f64 {
    const WHOLE: f64 = (1u64 << 52) as f64;
    let nearest = value.abs() + WHOLE - WHOLE;
    (if nearest > value.abs() { nearest - 1.0 } else { nearest }).copysign(value)
}
