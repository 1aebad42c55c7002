//! Conversions. Lowering takes a narrow float through f64, or the fast engine a 16-bit one through f32.

use num_traits::AsPrimitive;
use refcube_ir::{ConstantScalarValue, ElemType, Op, Overflow, round_to_odd};

use super::float::Float;
use super::int::Int;
use super::{Func, Lane, Visitor, halves, is_narrow, partial, with_bits, with_int, with_unsigned};
use crate::features;

pub fn visit<V: Visitor>(func: Func, v: V) -> V::Output {
    use ElemType::{BF16, Bool, F16, F32, F64};
    let Func { ty: from, to, .. } = func;
    let saturates = func.op == Op::CastSat;
    let overflow = if saturates { Overflow::Clamp } else { Overflow::Special };
    match (from, to, from.format(), to.format()) {
        (Bool, ..) => {
            let [no, yes] = [0, 1].map(|value| ConstantScalarValue::from_int(to, value).bits);
            with_bits!(to.size(), T => v.cheap(move |a: bool, (), ()| T::from_raw(if a { yes } else { no })))
        }
        (F16, F32, ..) if features::NARROW_FLOATS => v.cheap(|a, (), ()| halves::widen_f16(a)),
        (F32, F16, ..) if features::NARROW_FLOATS => v.cheap(|a, (), ()| halves::narrow_f16(a)),
        (BF16, F32, ..) if features::NARROW_FLOATS => v.cheap(|a, (), ()| halves::widen_bf16(a)),
        (F32, BF16, ..) if features::NARROW_FLOATS => v.cheap(|a, (), ()| halves::narrow_bf16(a)),
        (_, _, Some(format), _) if features::NARROW_FLOATS && is_narrow(from) => {
            with_bits!(from.size(), T => v.cheap(move |a: T, (), ()| format.widen(a.as_()).canonical()))
        }
        (F64, _, _, Some(format)) if is_narrow(to) || saturates => {
            with_bits!(to.size(), T => v.cheap(move |a: f64, (), ()| T::from_raw(format.narrow(a, overflow).into())))
        }
        // Only 64-bit integers come this way: f64 holds the others exactly.
        (_, _, _, Some(format)) if features::NARROW_FLOATS && is_narrow(to) => {
            with_bits!(to.size(), T => v.costly(move |bits: u64, (), ()| {
                let exact = ConstantScalarValue { elem: from, bits }.as_int();
                let nearest = exact as f64;
                T::from_raw(format.narrow(round_to_odd(nearest, exact.cmp(&(nearest as i128))), overflow).into())
            }))
        }
        (F64, F64, ..) => v.cheap(|a: f64, (), ()| a.clamp(f64::MIN, f64::MAX).canonical()),
        (F64, F32, ..) => v.cheap(|a: f64, (), ()| (a as f32).canonical()),
        (F32, F64, ..) => v.cheap(|a: f32, (), ()| f64::from(a).canonical()),
        (F32, ..) => with_int!(to, T => float_to_int::<f32, T, V>(func, v)),
        (F64, ..) if features::F64 => with_int!(to, T => float_to_int::<f64, T, V>(func, v)),
        (_, F32, ..) => with_int!(from, T => v.cheap(|a: T, (), ()| AsPrimitive::<f32>::as_(a))),
        (_, F64, ..) if features::F64 => {
            with_int!(from, T => v.cheap(|a: T, (), ()| AsPrimitive::<f64>::as_(a)))
        }
        _ => {
            with_int!(from, T => with_unsigned!(to.size(), U => v.cheap(|a: T, (), ()| AsPrimitive::<U>::as_(a))))
        }
    }
}

fn float_to_int<F: Float + AsPrimitive<T>, T: Int, V: Visitor>(func: Func, v: V) -> V::Output {
    if func.op == Op::CastSat {
        return v.cheap(|a: F, (), ()| a.as_());
    }
    partial!(func, v, cheap, |a: F, ()| {
        let (least, most): (i128, i128) = (T::min_value().as_(), T::max_value().as_());
        // `least - 1` may round to `least`, which itself fits.
        let is_above = (a > F::from_f64((least - 1) as f64)) | (a == F::from_f64(least as f64));
        (is_above & (a < F::from_f64((most + 1) as f64))).then_some(a.as_())
    })
}
