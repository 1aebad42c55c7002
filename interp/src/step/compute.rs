//! Elementwise steps: a scalar function, mapped over blocks.

use alloc::boxed::Box;

use bytemuck::{Pod, Zeroable};
use fearless_simd::Simd;
use refcube_ir::{ElemType, Op};

use super::rows::{read, write};
use super::{Step, step, wide};
use crate::engine::{Class, Machine, Reg, Shape, ones};
use crate::scalar::transcendental::{estimate, settle};
use crate::scalar::vectorized::{Blocks, Reciprocal, select};
use crate::scalar::{BLOCK, Func, Lane, Scalar, Visitor, with_bits};
use crate::{SimdLevel, features};

#[derive(Clone, Copy)]
struct Operands {
    args: [Reg; 3],
    out: Reg,
    /// Whether the result is uniform or affine, and so a single block.
    is_once: bool,
}

impl Operands {
    #[inline(always)]
    fn map<A: Pod, B: Pod, C: Pod, R: Pod>(&self, m: &mut Machine<'_>, f: impl Fn(A, B, C) -> R) {
        let blocks = if self.is_once { 0..1 } else { m.active.blocks.clone() };
        m.registers.map(self.out, self.args, blocks, f);
    }
}

/// `None` where a call of the scalar function does as well.
pub fn by_blocks(
    func: Func,
    args: [Reg; 3],
    out: Reg,
    class: Class,
    level: SimdLevel,
) -> Option<Box<dyn Step>> {
    let operands = Operands { args, out, is_once: class.shape != Shape::Varying };
    let special = match func.ty {
        ElemType::Bool if !operands.is_once => on_masks(func.op, operands, level),
        ty if ty != ElemType::Bool && func.op == Op::Select => {
            Some(with_bits!(ty.size(), T => wide!(level, |simd, m| {
                operands.map(m, #[inline(always)] |condition, a: [T; BLOCK], b| select(simd, condition, a, b));
            })))
        }
        ElemType::F32 => {
            exact::<f32>(func.op, operands, level).or_else(|| estimated(func.op, operands, level))
        }
        ElemType::F64 => exact::<f64>(func.op, operands, level),
        _ => None,
    };
    special.or_else(|| func.visit(Builder { operands, level }))
}

/// `div` or `rem` of u32s by a uniform one, as a multiplication. Divisors below 2 go to the `general` step.
pub fn divide_by_uniform(
    op: Op,
    [dividend, divisor]: [Reg; 2],
    out: Reg,
    general: Box<dyn Step>,
    level: SimdLevel,
) -> Box<dyn Step> {
    let operands = Operands { args: [dividend; 3], out, is_once: false };
    wide!(level, |simd, m| match Reciprocal::of(m.registers.get(divisor, 0) as u32) {
        None => general.run(m),
        Some(by) if op == Op::Div => operands.map(
            m,
            #[inline(always)]
            |a, (), ()| by_block(simd, move |a, (), ()| by.quotient(a), a, (), ())
        ),
        Some(by) => operands.map(
            m,
            #[inline(always)]
            |a, (), ()| by_block(simd, move |a, (), ()| by.remainder(a), a, (), ())
        ),
    })
}

struct Builder {
    operands: Operands,
    level: SimdLevel,
}

impl Visitor for Builder {
    type Output = Option<Box<dyn Step>>;

    fn costly<A: Lane, B: Lane, C: Lane, R: Lane>(self, f: impl Scalar<A, B, C, R>) -> Self::Output {
        let Operands { args, out, is_once: false } = self.operands else { return None };
        Some(step(move |m| {
            let mut masks = m.active.mask.blocks()[m.active.blocks.clone()].iter();
            m.registers.map(out, args, m.active.blocks.clone(), |a, b, c| {
                let mut results = R::Block::zeroed();
                for lane in ones(masks.next().map_or(0, |&bits| bits.into())) {
                    f(A::get(&a, lane), B::get(&b, lane), C::get(&c, lane)).set(&mut results, lane);
                }
                results
            });
        }))
    }

    fn cheap<A: Lane, B: Lane, C: Lane, R: Lane>(self, f: impl Scalar<A, B, C, R>) -> Self::Output {
        let Self { operands, level } = self;
        Some(wide!(level, |simd, m| operands.map(
            m,
            #[inline(always)]
            |a, b, c| by_block(simd, f, a, b, c)
        )))
    }
}

#[inline(always)]
fn by_block<S: Simd, A: Lane, B: Lane, C: Lane, R: Lane>(
    simd: S,
    f: impl Scalar<A, B, C, R>,
    a: A::Block,
    b: B::Block,
    c: C::Block,
) -> R::Block {
    let (a, b, c) = (A::unpack(simd, a), B::unpack(simd, b), C::unpack(simd, c));
    let mut lanes = [R::from_raw(0); BLOCK];
    for lane in 0..BLOCK {
        lanes[lane] = f(a[lane], b[lane], c[lane]);
    }
    R::pack(simd, lanes)
}

/// Bools are masks, so their logic takes 64 lanes at a time.
fn on_masks(
    op: Op,
    Operands { args: [a, b, c], out, .. }: Operands,
    level: SimdLevel,
) -> Option<Box<dyn Step>> {
    let applies =
        matches!(op, Op::And | Op::Or | Op::Xor | Op::Ne | Op::Eq | Op::Not | Op::Copy | Op::Select);
    applies.then(|| {
        wide!(level, |simd, m| {
            let (a, b, c) = (m.registers.mask(a), m.registers.mask(b), m.registers.mask(c));
            m.registers.set_mask(
                out,
                match op {
                    Op::And => a & b,
                    Op::Or => a | b,
                    Op::Xor | Op::Ne => a ^ b,
                    Op::Eq => m.active.mask - (a ^ b),
                    Op::Not => m.active.mask - a,
                    Op::Copy => a,
                    _ => (b & a) | (c - a),
                },
            );
        })
    })
}

fn estimated(op: Op, operands: Operands, level: SimdLevel) -> Option<Box<dyn Step>> {
    let build = match op {
        _ if operands.is_once || !features::TRANSCENDENTALS => return None,
        Op::Exp => in_pairs::<{ Op::Exp as usize }>,
        Op::Tanh => in_pairs::<{ Op::Tanh as usize }>,
        Op::Ln => in_pairs::<{ Op::Ln as usize }>,
        Op::Sin => in_pairs::<{ Op::Sin as usize }>,
        Op::Cos => in_pairs::<{ Op::Cos as usize }>,
        _ => return None,
    };
    Some(build(operands, level))
}

/// `OP` is a position in the op table.
fn in_pairs<const OP: usize>(Operands { args, out, .. }: Operands, level: SimdLevel) -> Box<dyn Step> {
    wide!(level, |simd, m| {
        let (blocks, [from, to]) =
            (m.active.blocks.clone(), [args[0], out].map(|reg| m.registers.place(reg)));
        let (file, at) = (m.registers.file_mut(), |(start, step), block| start + block * step as usize);
        for first in blocks.clone().step_by(2) {
            let second = (first + 1).min(blocks.end - 1);
            let x = [read(file, at(from, first)), read(file, at(from, second))];
            let (mut results, doubtful) = estimate(simd, const { Op::ALL[OP] }, x);
            if doubtful != 0 {
                let x = [read(file, at(from, first)), read(file, at(from, second))];
                results = settle(const { Op::ALL[OP] }, x, doubtful, results);
            }
            let [a, b] = results;
            write(file, at(to, first), a);
            write(file, at(to, second), b);
        }
    })
}

fn exact<T: Blocks>(op: Op, operands: Operands, level: SimdLevel) -> Option<Box<dyn Step>> {
    let build = match op {
        Op::Fma => by_hand::<T, { Op::Fma as usize }>,
        Op::Sqrt => by_hand::<T, { Op::Sqrt as usize }>,
        Op::Floor => by_hand::<T, { Op::Floor as usize }>,
        Op::Ceil => by_hand::<T, { Op::Ceil as usize }>,
        Op::Trunc => by_hand::<T, { Op::Trunc as usize }>,
        Op::RoundTiesEven => by_hand::<T, { Op::RoundTiesEven as usize }>,
        _ => return None,
    };
    Some(build(operands, level))
}

fn by_hand<T: Blocks, const OP: usize>(operands: Operands, level: SimdLevel) -> Box<dyn Step> {
    wide!(level, |simd, m| operands.map(
        m,
        #[inline(always)]
        |a, b, c| T::exact(simd, const { Op::ALL[OP] }, [a, b, c])
    ))
}
