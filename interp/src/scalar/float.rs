//! Float ops.

use core::cmp::Ordering;

use num_traits::AsPrimitive;
use num_traits::float::FloatCore;
use refcube_ir::{ElemType, Op, Overflow, round_to_odd};

use super::{Func, Lane, Visitor, with_unsigned};
use crate::features;

pub trait Float: Lane + FloatCore + Into<f64> {
    /// Rounds once.
    fn from_f64(value: f64) -> Self;

    #[inline(always)]
    fn canonical(self) -> Self {
        if self.is_nan() { canonical_nan() } else { self }
    }
}

/// What every arithmetic NaN becomes: all bits but the sign are set.
#[inline(always)]
pub fn canonical_nan<T: Float>() -> T {
    T::from_raw(u64::MAX >> (65 - 8 * size_of::<T>()))
}

impl<T: Lane + FloatCore + Into<f64>> Float for T
where
    f64: AsPrimitive<T>,
{
    #[inline(always)]
    fn from_f64(value: f64) -> T {
        value.as_()
    }
}

pub fn visit<V: Visitor>(func: Func, visitor: V) -> V::Output {
    match (func.op, func.ty.format()) {
        (Op::Fma, None) if features::F64 => {
            visitor.costly(|a: f64, b: f64, c: f64| libm::fma(a, b, c).canonical())
        }
        (Op::Fma, Some(format)) => {
            with_unsigned!(func.ty.size(), T => visitor.costly(move |a: T, b: T, c: T| {
                let [a, b, c] = [a, b, c].map(|operand| format.widen(operand.as_()));
                T::from_raw(format.narrow(fma_to_odd(a, b, c), Overflow::Special).into())
            }))
        }
        // These round other than to nearest even, so a sum that f64 has rounded would mislead them.
        (op @ (Op::Add | Op::Sub), Some(format)) if features::NARROW_FLOATS && func.ty != ElemType::F32 => {
            let sign = if op == Op::Add { 1.0 } else { -1.0 };
            with_unsigned!(func.ty.size(), T => visitor.costly(move |a: T, b: T, ()| {
                let sum = fma_to_odd(sign, format.widen(b.as_()), format.widen(a.as_()));
                T::from_raw(format.narrow(sum, Overflow::Special).into())
            }))
        }
        _ if features::F64 && func.ty == ElemType::F64 => arithmetic::<f64, V>(func.op, visitor),
        _ => arithmetic::<f32, V>(func.op, visitor),
    }
}

fn arithmetic<T: Float, V: Visitor>(op: Op, v: V) -> V::Output {
    match op {
        Op::Add => v.cheap(|a: T, b: T, ()| (a + b).canonical()),
        Op::Sub => v.cheap(|a: T, b: T, ()| (a - b).canonical()),
        Op::Mul => v.cheap(|a: T, b: T, ()| (a * b).canonical()),
        Op::Div => v.cheap(|a: T, b: T, ()| (a / b).canonical()),
        Op::Recip => v.cheap(|a: T, (), ()| (T::one() / a).canonical()),
        Op::Neg => v.cheap(|a: T, (), ()| (-a).canonical()),
        Op::Abs => v.cheap(|a: T, (), ()| a.abs().canonical()),
        Op::Min => v.cheap(|a: T, b: T, ()| min(a, b)),
        Op::Max => v.cheap(|a: T, b: T, ()| max(a, b)),
        Op::MinNan => v.cheap(|a: T, b: T, ()| unless_nan(a, b, min(a, b))),
        Op::MaxNan => v.cheap(|a: T, b: T, ()| unless_nan(a, b, max(a, b))),
        Op::Eq => v.cheap(|a: T, b: T, ()| a == b),
        Op::Ne => v.cheap(|a: T, b: T, ()| a != b),
        Op::Lt => v.cheap(|a: T, b: T, ()| a < b),
        Op::Le => v.cheap(|a: T, b: T, ()| a <= b),
        Op::IsNan => v.cheap(|a: T, (), ()| a.is_nan()),
        Op::IsInfinite => v.cheap(|a: T, (), ()| a.abs() == T::infinity()),
        Op::Powi if features::TRANSCENDENTALS => {
            v.costly(|a: T, b: i32, ()| T::from_f64(libm::pow(a.into(), b.into())).canonical())
        }
        _ => match (unary(op), binary(op)) {
            (Some(f), _) => v.costly(move |a: T, (), ()| through_f64(f, a)),
            (_, Some(f)) => v.costly(move |a: T, b: T, ()| T::from_f64(f(a.into(), b.into())).canonical()),
            _ => unreachable!("lowering leaves no `{op}` on floats"),
        },
    }
}

#[inline(always)]
pub fn through_f64<T: Float>(f: fn(f64) -> f64, value: T) -> T {
    T::from_f64(f(value.into())).canonical()
}

/// The functions that are computed in f64. The exact ones stay exact when rounded again.
pub fn unary(op: Op) -> Option<fn(f64) -> f64> {
    Some(match op {
        Op::Floor => libm::floor,
        Op::Ceil => libm::ceil,
        Op::Trunc => libm::trunc,
        Op::Round => libm::round,
        Op::RoundTiesEven => libm::roundeven,
        Op::Sqrt => libm::sqrt,
        _ if !features::TRANSCENDENTALS => return None,
        Op::Rsqrt => |x| 1.0 / libm::sqrt(x),
        Op::Exp => libm::exp,
        Op::Exp2 => libm::exp2,
        Op::ExpM1 => libm::expm1,
        Op::Ln => libm::log,
        Op::Ln1p => libm::log1p,
        Op::Log2 => libm::log2,
        Op::Log10 => libm::log10,
        Op::Sin => libm::sin,
        Op::Cos => libm::cos,
        Op::Tan => libm::tan,
        Op::Asin => libm::asin,
        Op::Acos => libm::acos,
        Op::Atan => libm::atan,
        Op::Sinh => libm::sinh,
        Op::Cosh => libm::cosh,
        Op::Tanh => libm::tanh,
        Op::Asinh => libm::asinh,
        // libm's own gives numbers for some negative operands.
        Op::Acosh => |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        Op::Atanh => libm::atanh,
        Op::Erf => libm::erf,
        Op::ToDegrees => f64::to_degrees,
        Op::ToRadians => f64::to_radians,
        _ => return None,
    })
}

fn binary(op: Op) -> Option<fn(f64, f64) -> f64> {
    Some(match op {
        Op::Rem => libm::fmod,
        Op::RemFloor => |a, b| match libm::fmod(a, b) {
            0.0 => 0f64.copysign(b),
            remainder if (remainder < 0.0) != (b < 0.0) => remainder + b,
            remainder => remainder,
        },
        _ if !features::TRANSCENDENTALS => return None,
        Op::Atan2 => libm::atan2,
        Op::Powf => libm::pow,
        Op::Hypot => libm::hypot,
        Op::Rhypot => |a, b| {
            // The length may overflow or be subnormal where its reciprocal does neither.
            let scale = if libm::hypot(a, b) <= 1.0 { 8.0 } else { 0.5 };
            scale / libm::hypot(a * scale, b * scale)
        },
        _ => return None,
    })
}

#[inline(always)]
fn min<T: Float>(a: T, b: T) -> T {
    // Of equal operands only zeros can differ, and then any sign bit wins.
    let lesser = if (a < b) | b.is_nan() { a } else { b };
    if a == b { T::from_raw(a.to_raw() | b.to_raw()) } else { lesser.canonical() }
}

#[inline(always)]
fn max<T: Float>(a: T, b: T) -> T {
    let greater = if (a > b) | b.is_nan() { a } else { b };
    if a == b { T::from_raw(a.to_raw() & b.to_raw()) } else { greater.canonical() }
}

#[inline(always)]
fn unless_nan<T: Float>(a: T, b: T, result: T) -> T {
    if a.is_nan() | b.is_nan() { T::nan().canonical() } else { result }
}

/// `a * b + c` for operands of f32 or narrower, whose product f64 holds exactly. Rounding this to their
/// format gives the once-rounded result, which `libm::fmaf` misses for some subnormals.
fn fma_to_odd(a: f64, b: f64, c: f64) -> f64 {
    let product = a * b;
    let sum = product + c;
    let c_part = sum - product;
    let error = (product - (sum - c_part)) + (c - c_part);
    round_to_odd(sum, error.partial_cmp(&0.0).unwrap_or(Ordering::Equal))
}
