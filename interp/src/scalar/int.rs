//! Integer ops.

use num_traits::{
    AsPrimitive, CheckedRem, PrimInt, WrappingAdd, WrappingMul, WrappingNeg, WrappingShl, WrappingShr,
    WrappingSub,
};
use refcube_ir::{ElemType, Op};

use super::{Func, Lane, Visitor, partial, with_int, with_unsigned};

pub trait Int:
    Lane
    + PrimInt
    + CheckedRem
    + WrappingAdd
    + WrappingSub
    + WrappingMul
    + WrappingNeg
    + WrappingShl
    + WrappingShr
    + AsPrimitive<i128>
    + AsPrimitive<u32>
{
    const BITS: u32 = 8 * size_of::<Self>() as u32;
}

impl<T> Int for T where
    T: Lane
        + PrimInt
        + CheckedRem
        + WrappingAdd
        + WrappingSub
        + WrappingMul
        + WrappingNeg
        + WrappingShl
        + WrappingShr
        + AsPrimitive<i128>
        + AsPrimitive<u32>
{
}

pub fn visit<V: Visitor>(func: Func, visitor: V) -> V::Output {
    // Where the sign makes no difference, one function serves both.
    match with_unsigned!(func.ty.size(), T => signless::<T, V>(func, visitor)) {
        Ok(output) => output,
        Err(visitor) if func.op == Op::Dp4a => visitor.cheap(dp4a),
        Err(visitor) => with_int!(func.ty, T => signed::<T, V>(func, visitor)),
    }
}

fn signless<T: Int, V: Visitor>(func: Func, v: V) -> Result<V::Output, V> {
    Ok(match func.op {
        Op::Add => v.cheap(|a: T, b: T, ()| a.wrapping_add(&b)),
        Op::Sub => v.cheap(|a: T, b: T, ()| a.wrapping_sub(&b)),
        Op::Mul => v.cheap(|a: T, b: T, ()| a.wrapping_mul(&b)),
        Op::And => v.cheap(|a: T, b: T, ()| a & b),
        Op::Or => v.cheap(|a: T, b: T, ()| a | b),
        Op::Xor => v.cheap(|a: T, b: T, ()| a ^ b),
        Op::Neg => v.cheap(|a: T, (), ()| a.wrapping_neg()),
        Op::Not => v.cheap(|a: T, (), ()| !a),
        Op::Eq => v.cheap(|a: T, b: T, ()| a == b),
        Op::Ne => v.cheap(|a: T, b: T, ()| a != b),
        Op::Shl => partial!(func, v, cheap, shl::<T>),
        Op::ReverseBits => v.cheap(|a: T, (), ()| a.reverse_bits()),
        Op::CountOnes => v.cheap(|a: T, (), ()| a.count_ones()),
        Op::LeadingZeros => v.cheap(|a: T, (), ()| a.leading_zeros()),
        Op::TrailingZeros => v.cheap(|a: T, (), ()| a.trailing_zeros()),
        Op::FindFirstSet => v.cheap(|a: T, (), ()| if a.is_zero() { 0 } else { a.trailing_zeros() + 1 }),
        _ => return Err(v),
    })
}

fn signed<T: Int, V: Visitor>(func: Func, v: V) -> V::Output {
    match func.op {
        Op::Lt => v.cheap(|a: T, b: T, ()| a < b),
        Op::Le => v.cheap(|a: T, b: T, ()| a <= b),
        Op::Min => v.cheap(|a: T, b: T, ()| a.min(b)),
        Op::Max => v.cheap(|a: T, b: T, ()| a.max(b)),
        Op::Abs => v.cheap(|a: T, (), ()| if a < T::zero() { a.wrapping_neg() } else { a }),
        Op::SaturatingAdd => v.cheap(|a: T, b: T, ()| a.saturating_add(b)),
        Op::SaturatingSub => v.cheap(|a: T, b: T, ()| a.saturating_sub(b)),
        Op::MulHi => v.cheap(|a: T, b: T, ()| mul_hi(a, b)),
        Op::Shr => partial!(func, v, cheap, shr::<T>),
        Op::Div => partial!(func, v, costly, |a: T, b: T| a.checked_div(&b)),
        Op::Rem => partial!(func, v, costly, |a: T, b: T| a.checked_rem(&b)),
        Op::DivFloor => partial!(func, v, costly, |a: T, b: T| floored(a, b).map(|(quotient, _)| quotient)),
        Op::RemFloor => partial!(func, v, costly, |a: T, b: T| floored(a, b).map(|(_, remainder)| remainder)),
        op => unreachable!("lowering leaves no `{op}` on integers"),
    }
}

#[inline(always)]
fn shl<T: Int>(a: T, b: T) -> Option<T> {
    amount(b).map(|b| a.wrapping_shl(b))
}

#[inline(always)]
fn shr<T: Int>(a: T, b: T) -> Option<T> {
    amount(b).map(|b| a.wrapping_shr(b))
}

#[inline(always)]
fn amount<T: Int>(amount: T) -> Option<u32> {
    (amount.to_raw() < u64::from(T::BITS)).then_some(amount.as_())
}

#[inline(always)]
fn mul_hi<T: Int>(a: T, b: T) -> T {
    let (a, b): (i128, i128) = (a.as_(), b.as_());
    T::from_raw((a.wrapping_mul(b) >> T::BITS) as u64)
}

#[inline(always)]
fn floored<T: Int>(a: T, b: T) -> Option<(T, T)> {
    let (quotient, remainder) = (a.checked_div(&b)?, a.checked_rem(&b)?);
    let rounded_up = !remainder.is_zero() && (remainder < T::zero()) != (b < T::zero());
    Some(if rounded_up { (quotient - T::one(), remainder + b) } else { (quotient, remainder) })
}

#[inline(always)]
fn dp4a(a: i32, b: i32, c: i32) -> i32 {
    let product = |shift: u32| i32::from((a >> shift) as i8) * i32::from((b >> shift) as i8);
    c.wrapping_add(product(0) + product(8) + product(16) + product(24))
}
