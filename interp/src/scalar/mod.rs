//! What each elementwise op means: one scalar function, which every engine maps.
//!
//! Arithmetic exists for the integers, f32 and f64. Lowering runs a narrower float's in f64 and rounds once.

mod cast;
mod float;

pub mod halves;
mod int;
mod lane;
pub mod mma;
pub mod printf;
pub mod transcendental;
pub mod vectorized;

use alloc::boxed::Box;

pub use float::{Float, canonical_nan};
pub use lane::{BLOCK, Lane};
use refcube_ir::{ElemType, Op};

use crate::features;

/// An op at a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Func {
    pub op: Op,
    /// The type of the first operand; for `select`, of the other two.
    pub ty: ElemType,
    /// The result's type.
    pub to: ElemType,
    /// In place of the result, gives whether it is undefined.
    pub is_guard: bool,
}

/// A function of up to three operands; `()` stands for an absent one.
pub trait Scalar<A, B, C, R>: Fn(A, B, C) -> R + Copy + Send + Sync + 'static {}
impl<A, B, C, R, F: Fn(A, B, C) -> R + Copy + Send + Sync + 'static> Scalar<A, B, C, R> for F {}

/// Receives a [`Func`]'s function with its real types.
pub trait Visitor: Sized {
    type Output;

    /// A function that is worth running only in the lanes that need it.
    fn costly<A: Lane, B: Lane, C: Lane, R: Lane>(self, f: impl Scalar<A, B, C, R>) -> Self::Output;

    /// A function that compilers vectorise.
    fn cheap<A: Lane, B: Lane, C: Lane, R: Lane>(self, f: impl Scalar<A, B, C, R>) -> Self::Output {
        self.costly(f)
    }
}

/// Runs `$body` with `$T` as the Rust type of an integer type.
macro_rules! with_int {
    ($elem:expr, $T:ident => $body:expr) => {
        match $elem {
            ElemType::I8 if $crate::features::SMALL_INTS => { type $T = i8; $body }
            ElemType::I16 if $crate::features::SMALL_INTS => { type $T = i16; $body }
            ElemType::I32 => { type $T = i32; $body }
            ElemType::I64 => { type $T = i64; $body }
            other => $crate::scalar::with_unsigned!(other.size(), $T => $body),
        }
    };
}

/// As [`with_bits`], where the size is an integer's and never a bool's.
macro_rules! with_unsigned {
    ($size:expr, $T:ident => $body:expr) => {
        $crate::scalar::with_bits!($size; if $crate::features::SMALL_INTS, $T => $body)
    };
}

/// Runs `$body` with `$T` as the unsigned integer of a size in bytes.
macro_rules! with_bits {
    ($size:expr $(; if $has_bytes:expr)?, $T:ident => $body:expr) => {
        match $size {
            1 $(if $has_bytes)? => {
                type $T = u8;
                $body
            }
            2 if $crate::features::SMALL_INTS => {
                type $T = u16;
                $body
            }
            4 => {
                type $T = u32;
                $body
            }
            _ => {
                type $T = u64;
                $body
            }
        }
    };
}
pub(crate) use {with_bits, with_int, with_unsigned};

/// Whether `elem` is a float without arithmetic of its own.
pub fn is_narrow(elem: ElemType) -> bool {
    elem.is_float() && !matches!(elem, ElemType::F32 | ElemType::Flex32 | ElemType::F64)
}

/// Whether `op` has a function for `elem` itself, and need not go through f64.
pub fn is_native(op: Op, elem: ElemType) -> bool {
    !is_narrow(elem)
        || matches!(
            (op, elem),
            (Op::Select | Op::Fma, _) | (Op::Add | Op::Sub, ElemType::TF32 | ElemType::UE8M0)
        )
}

impl Func {
    pub fn new(op: Op, ty: ElemType, to: ElemType) -> Self {
        let plain = |elem| if elem == ElemType::Flex32 { ElemType::F32 } else { elem };
        Self { op, ty: plain(ty), to: plain(to), is_guard: false }
    }

    /// Whether some operands give an undefined value.
    pub fn is_partial(self) -> bool {
        match self.op {
            Op::Div | Op::Rem | Op::DivFloor | Op::RemFloor | Op::Shl | Op::Shr => self.ty.is_int(),
            Op::Cast => self.ty.is_float() && self.to.is_int(),
            _ => false,
        }
    }

    pub fn on_bits(self) -> Box<dyn OnBits> {
        self.visit(ToBits)
    }

    pub fn visit<V: Visitor>(self, visitor: V) -> V::Output {
        match (self.op, self.ty) {
            (Op::Cast | Op::CastSat, _) => cast::visit(self, visitor),
            // Between a bool and the byte that stores it.
            (Op::Reinterpret, ElemType::Bool) => visitor.cheap(|a: bool, (), ()| u8::from(a)),
            (Op::Reinterpret, _) => visitor.cheap(|a: u8, (), ()| a != 0),
            (op, ElemType::Bool) => logic(op, visitor),
            (Op::Copy, ty) => with_bits!(ty.size(), T => visitor.cheap(|a: T, (), ()| a)),
            (Op::Select, ty) => with_bits!(ty.size(), T => visitor.costly(select::<T>)),
            (_, ty) if ty.is_int() => int::visit(self, visitor),
            _ => float::visit(self, visitor),
        }
    }
}

#[inline(always)]
fn select<T>(condition: bool, then: T, otherwise: T) -> T {
    if condition { then } else { otherwise }
}

fn logic<V: Visitor>(op: Op, visitor: V) -> V::Output {
    match op {
        Op::Copy => visitor.cheap(|a: bool, (), ()| a),
        Op::Not => visitor.cheap(|a: bool, (), ()| !a),
        Op::And => visitor.cheap(|a: bool, b: bool, ()| a & b),
        Op::Or => visitor.cheap(|a: bool, b: bool, ()| a | b),
        Op::Xor | Op::Ne => visitor.cheap(|a: bool, b: bool, ()| a ^ b),
        Op::Eq => visitor.cheap(|a: bool, b: bool, ()| a == b),
        Op::Select => visitor.cheap(select::<bool>),
        _ => unreachable!("the verifier lets no `{op}` take bools"),
    }
}

/// Gives the visitor a partial function's total form, or its guard. `None` is an undefined value.
macro_rules! partial {
    ($func:expr, $visitor:expr, $class:ident, $f:expr) => {{
        let f = $f;
        match $func.is_guard {
            true => $visitor.cheap(move |a, b, ()| Option::is_none(&f(a, b))),
            false => $visitor.$class(move |a, b, ()| Option::unwrap_or(f(a, b), Lane::undefined())),
        }
    }};
}
use partial;

/// A scalar function on raw bits. Not `dyn Fn`, whose table would hold its code twice.
pub trait OnBits: Send + Sync {
    fn apply(&self, a: u64, b: u64, c: u64) -> u64;
}

impl<F: Fn(u64, u64, u64) -> u64 + Send + Sync> OnBits for F {
    fn apply(&self, a: u64, b: u64, c: u64) -> u64 {
        self(a, b, c)
    }
}

struct ToBits;

impl Visitor for ToBits {
    type Output = Box<dyn OnBits>;

    fn costly<A: Lane, B: Lane, C: Lane, R: Lane>(self, f: impl Scalar<A, B, C, R>) -> Box<dyn OnBits> {
        Box::new(move |a, b, c| f(A::from_raw(a), B::from_raw(b), C::from_raw(c)).to_raw())
    }
}

/// The binary `op` on the bits of any type, for the ops that combine values one at a time.
pub fn combiner(op: Op, elem: ElemType) -> Box<dyn OnBits> {
    if !features::NARROW_FLOATS || is_native(op, elem) {
        return Func::new(op, elem, elem).on_bits();
    }
    let wide = ElemType::F64;
    let [widen, combine, narrow] = [(Op::Cast, elem, wide), (op, wide, wide), (Op::Cast, wide, elem)]
        .map(|(op, ty, to)| Func::new(op, ty, to).on_bits());
    Box::new(move |a, b, _| narrow.apply(combine.apply(widen.apply(a, 0, 0), widen.apply(b, 0, 0), 0), 0, 0))
}
