//! Sums over a range that differs from lane to lane, as in a sparse product.
//!
//! Run as a loop, most of its rounds have few lanes, each far from the others in memory. So the *rounds* become the
//! lanes: all lanes' ranges go end to end through the steps that give each round's term, and then each lane adds up its
//! own terms, in order. That touches nothing but registers, so at any sign of a fault the loop runs after all.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::{replace, take};

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f64x2};
use refcube_ir::{ElemType, Op};

use super::{Step, wide};
use crate::SimdLevel;
use crate::engine::{Machine, Mask, Reg};
use crate::scalar::{Float, Func};

/// `for counter in counter..end { ..; sum = func(terms.., sum) }`.
pub struct Ragged {
    pub counter: Reg,
    pub end: Reg,
    pub sum: Reg,
    /// The same register twice, unless the op is `fma`.
    pub terms: [Reg; 2],
    pub func: Func,
    /// The block of the loop's body, whose last two steps add to the sum and to the counter.
    pub body: usize,
    /// Positions in the table of accesses.
    pub loads: Vec<usize>,
    /// The fuel of a round.
    pub cost: u64,
}

pub fn can_sum(func: Func) -> bool {
    use ElemType::{F32, F64, I32, U32};
    matches!((func.op, func.ty), (Op::Add, F32 | F64 | U32 | I32) | (Op::Fma, F32 | F64))
}

/// Leaves the loop with no round to run, or else as it was.
pub fn sum(ragged: Ragged, level: SimdLevel) -> Box<dyn Step> {
    wide!(level, |simd, m| match (ragged.func.op, ragged.func.ty) {
        (Op::Add, ElemType::F32) => ragged.run(m, |a: f32, _, sum| a + sum, Float::canonical),
        (Op::Add, ElemType::F64) => ragged.run(m, |a: f64, _, sum| a + sum, Float::canonical),
        (Op::Add, _) => ragged.run(m, |a: u32, _, sum| a.wrapping_add(sum), |sum| sum),
        (_, ElemType::F32) => {
            ragged.run(
                m,
                #[inline(always)]
                |a, b, sum| fma::<_, f32x4<_>>(simd, a, b, sum),
                Float::canonical,
            )
        }
        _ => ragged.run(
            m,
            #[inline(always)]
            |a, b, sum| fma::<_, f64x2<_>>(simd, a, b, sum),
            Float::canonical
        ),
    })
}

#[inline(always)]
fn fma<S: Simd, V: SimdFloat<S>>(simd: S, a: V::Element, b: V::Element, c: V::Element) -> V::Element {
    V::splat(simd, a).mul_add_precise(V::splat(simd, b), V::splat(simd, c))[0]
}

/// A lane that has rounds to run.
#[derive(Clone, Copy)]
struct Row<T> {
    lane: usize,
    start: u32,
    rounds: u32,
    sum: T,
}

impl Ragged {
    #[inline(always)]
    fn run<T: Pod>(&self, m: &mut Machine<'_>, add: impl Fn(T, T, T) -> T, finish: fn(T) -> T) {
        let mut rows = self.rows::<T>(m);
        let (most, total) = rows.iter().fold((0, 0), |(most, total), row| {
            (u64::from(row.rounds).max(most), total + u64::from(row.rounds))
        });
        let fuel = m.fuel.checked_sub(most.saturating_mul(self.cost));
        let is_anyones = |&load: &usize| m.routes[load].view.lane_stride == 0 && !m.needs_check(load);
        let may_run = m.runs_to_end && most > 1 && self.loads.iter().all(is_anyones);
        let Some(fuel) = fuel.filter(|_| may_run && !m.taint.is_on) else { return };

        let (active, findings) = (m.active.mask, take(&mut m.findings));
        let mut ranges = joined(&rows);
        // The next range whose counters are due, the next row whose terms are, and how many rounds of each are done.
        let (mut counted, mut summed, mut left) = ((0, 0), (0, 0), total);
        while left > 0 && m.findings.is_empty() && !m.taint.is_on {
            let count = left.min(m.geometry.lanes as u64) as usize;
            left -= count as u64;
            let counters = m.registers.lanes_mut(self.counter);
            for_each_piece(
                &mut ranges,
                &mut counted,
                count,
                #[inline(always)]
                |range, done, lanes| {
                    let number = |(at, counter): (usize, &mut u32)| {
                        *counter = (range.start + done).wrapping_add(at as u32)
                    };
                    counters[lanes].iter_mut().enumerate().for_each(number);
                },
            );
            self.find_terms(count, m);
            let [a, b] = self.terms.map(|reg| m.registers.lanes::<T>(reg));
            for_each_piece(
                &mut rows,
                &mut summed,
                count,
                #[inline(always)]
                |row, _, lanes| {
                    let mut sum = row.sum;
                    for (&a, &b) in a[lanes.clone()].iter().zip(&b[lanes]) {
                        sum = add(a, b, sum);
                    }
                    row.sum = sum;
                },
            );
        }
        let is_sound = replace(&mut m.findings, findings).is_empty() && !m.taint.is_on;
        m.taint.reset();
        m.activate(active);
        // Every lane's counter has been written over, so those with no rounds need theirs again too.
        m.registers.copy_plus(self.counter, self.end, 0);
        if is_sound {
            let sums = m.registers.lanes_mut(self.sum);
            rows.iter().for_each(|row| sums[row.lane] = finish(row.sum));
            m.fuel = fuel;
        } else {
            let counters = m.registers.lanes_mut(self.counter);
            rows.iter().for_each(|row| counters[row.lane] = row.start);
        }
    }

    #[inline(always)]
    fn rows<T: Pod>(&self, m: &Machine<'_>) -> Vec<Row<T>> {
        let [starts, ends] = [self.counter, self.end].map(|reg| m.registers.lanes::<u32>(reg));
        let (mut rows, sums) = (Vec::with_capacity(m.active.span.len()), m.registers.lanes(self.sum));
        m.active.lanes().for_each(|lane| {
            if starts[lane] < ends[lane] {
                rows.push(Row {
                    lane,
                    start: starts[lane],
                    rounds: ends[lane] - starts[lane],
                    sum: sums[lane],
                });
            }
        });
        rows
    }

    #[inline(always)]
    fn find_terms(&self, count: usize, m: &mut Machine<'_>) {
        if m.active.span != (0..count) || m.active.lanes().mask.is_some() {
            m.activate(Mask::range(0..count));
        }
        let steps = &m.program.blocks[self.body].steps;
        m.run_steps(m.program, steps.start..steps.end - 2);
    }
}

/// Visits the next `count` rounds from `next` on, as pieces of rows: how many rounds came before, and their lanes.
#[inline(always)]
fn for_each_piece<T>(
    rows: &mut [Row<T>],
    next: &mut (usize, u32),
    count: usize,
    mut visit: impl FnMut(&mut Row<T>, u32, core::ops::Range<usize>),
) {
    let ((mut at, mut done), mut lane) = (*next, 0);
    while lane < count {
        let row = &mut rows[at];
        let length = ((row.rounds - done) as usize).min(count - lane);
        visit(row, done, lane..lane + length);
        (lane, done) = (lane + length, done + length as u32);
        if done == row.rounds {
            (at, done) = (at + 1, 0);
        }
    }
    *next = (at, done);
}

/// With each row that starts where the one before it ends made part of that one.
fn joined<T: Copy>(rows: &[Row<T>]) -> Vec<Row<T>> {
    let runs = rows.chunk_by(|row, next| row.start + row.rounds == next.start);
    runs.map(|run| Row { rounds: run.iter().map(|row| row.rounds).sum(), ..run[0] }).collect()
}
