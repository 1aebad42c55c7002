//! Two basic ops as one function, so that what passes between them stays in a machine register.

use refcube_ir::{ElemType, Op};

use super::{Func, Lane, Visitor, float, int};
use crate::features;

/// Receives the function of a basic op: one of the commonest, from two `T`s to a `T`.
pub trait Basic<T>: Sized {
    type Output;

    fn take(self, f: impl Fn(T, T) -> T + Copy + Send + Sync + 'static) -> Self::Output;
}

/// Hands a basic op to a visitor on its own.
pub struct Alone<V>(pub V);

impl<T: Lane, V: Visitor> Basic<T> for Alone<V> {
    type Output = V::Output;

    fn take(self, f: impl Fn(T, T) -> T + Copy + Send + Sync + 'static) -> V::Output {
        self.0.cheap(move |a, b, ()| f(a, b))
    }
}

/// `outer(inner(a, b), c)`.
#[derive(Clone, Copy)]
pub struct Fused {
    pub inner: Func,
    pub outer: Func,
}

impl Fused {
    /// Only 32-bit types fuse, since each pair of ops is compiled for each SIMD level.
    pub fn new(inner: Func, outer: Func) -> Option<Self> {
        let is_basic = |func: Func| match func.op {
            Op::Add | Op::Sub | Op::Mul => matches!(func.ty, ElemType::F32 | ElemType::U32 | ElemType::I32),
            Op::And | Op::Or | Op::Xor => matches!(func.ty, ElemType::U32 | ElemType::I32),
            _ => false,
        };
        let is_shift = matches!(inner.op, Op::Shl | Op::Shr) && inner.ty == ElemType::U32 && !inner.is_guard;
        let fits =
            (is_basic(inner) || is_shift) && is_basic(outer) && inner.ty.is_float() == outer.ty.is_float();
        (features::SIMD && fits).then_some(Self { inner, outer })
    }

    pub fn visit<V: Visitor>(self, visitor: V) -> V::Output {
        let next = Inner(self, visitor);
        match self.inner.op {
            _ if self.inner.ty.is_float() => float::basic::<f32, _>(self.inner.op, next),
            Op::Shl => next.take(|a: u32, b| int::shl(a, b).unwrap_or(Lane::undefined())),
            Op::Shr => next.take(|a: u32, b| int::shr(a, b).unwrap_or(Lane::undefined())),
            op => int::basic::<u32, _>(op, next),
        }
    }
}

struct Inner<V>(Fused, V);

struct Outer<V, F>(V, F);

impl<V: Visitor> Basic<f32> for Inner<V> {
    type Output = V::Output;

    fn take(self, inner: impl Fn(f32, f32) -> f32 + Copy + Send + Sync + 'static) -> V::Output {
        float::basic(self.0.outer.op, Outer(self.1, inner))
    }
}

impl<V: Visitor> Basic<u32> for Inner<V> {
    type Output = V::Output;

    fn take(self, inner: impl Fn(u32, u32) -> u32 + Copy + Send + Sync + 'static) -> V::Output {
        int::basic(self.0.outer.op, Outer(self.1, inner))
    }
}

impl<T: Lane, V: Visitor, F: Fn(T, T) -> T + Copy + Send + Sync + 'static> Basic<T> for Outer<V, F> {
    type Output = V::Output;

    fn take(self, outer: impl Fn(T, T) -> T + Copy + Send + Sync + 'static) -> V::Output {
        let Self(visitor, inner) = self;
        visitor.cheap(move |a, b, c| outer(inner(a, b), c))
    }
}
