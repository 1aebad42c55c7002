//! Sums over a range that differs from lane to lane, as in a sparse product.
//!
//! Run as a loop, most of its rounds have few lanes, each far from the others in memory. So the *rounds* become the
//! lanes: all lanes' ranges go end to end through the steps that give each round's term, and then each lane adds up its
//! own terms, in order. That touches nothing but registers, so at any sign of a fault the loop runs after all.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::{replace, take};
use core::ops::Range;

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f64x2};
use refcube_ir::{ElemType, Op};

use super::{Step, wide};
use crate::SimdLevel;
use crate::engine::{Machine, Mask, Reg};
use crate::scalar::{Float, Func};

/// How many rows are added up side by side, and how long they may be.
const TOGETHER: usize = 4;
const LONGEST_TOGETHER: usize = 48;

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

impl Ragged {
    #[inline(always)]
    fn run<T: Pod>(&self, m: &mut Machine<'_>, add: impl Fn(T, T, T) -> T, finish: impl Fn(T) -> T) {
        let is_anyones = |&load: &usize| m.routes[load].view.lane_stride == 0 && !m.needs_check(load);
        if !m.runs_to_end || m.taint.is_on || !self.loads.iter().all(is_anyones) {
            return;
        }
        let (active, span) = (m.active.mask, m.active.span.clone());
        let starts = m.registers.lanes::<u32>(self.counter)[span.clone()].to_vec();
        let ends = &m.registers.lanes::<u32>(self.end)[span.clone()];
        let mut rounds: Vec<_> =
            ends.iter().zip(&starts).map(|(end, &start)| end.saturating_sub(start)).collect();
        (Mask::range(span.clone()) - active).for_each(|lane| rounds[lane - span.start] = 0);
        let most = u64::from(rounds.iter().fold(0, |most, &own| own.max(most)));
        let Some(fuel) = m.fuel.checked_sub(most.saturating_mul(self.cost)).filter(|_| most > 1) else {
            return;
        };

        let mut left: u64 = rounds.iter().map(|&own| u64::from(own)).sum();
        let meets = |((&start, &own), &next): ((&u32, &u32), _)| start + own == next;
        let is_one_range = starts.iter().zip(&rounds).zip(&starts[1..]).fold(true, |all, it| all & meets(it));
        let whole = [left as u32];
        let (mut ranges, mut rows) =
            (Rounds::of(if is_one_range { &whole } else { &rounds }), Rounds::of(&rounds));
        let (mut sums, findings) =
            (m.registers.lanes::<T>(self.sum)[span.clone()].to_vec(), take(&mut m.findings));
        while left > 0 && m.findings.is_empty() && !m.taint.is_on {
            let count = left.min(m.geometry.lanes as u64) as usize;
            left -= count as u64;
            ranges.number(&starts, &mut m.registers.lanes_mut(self.counter)[..count]);
            self.find_terms(count, m);
            let [a, b] = self.terms;
            rows.add_up(&m.registers.lanes(a)[..count], &m.registers.lanes(b)[..count], &mut sums, &add);
        }
        let is_sound = replace(&mut m.findings, findings).is_empty() && !m.taint.is_on;
        m.taint.reset();
        m.activate(active);
        if !is_sound {
            return m.registers.lanes_mut(self.counter)[span].copy_from_slice(&starts);
        }
        for ((lane, sum), &rounds) in m.registers.lanes_mut(self.sum)[span].iter_mut().zip(sums).zip(&rounds)
        {
            *lane = if rounds > 0 { finish(sum) } else { sum };
        }
        m.registers.copy_plus(self.counter, self.end, 0);
        m.fuel = fuel;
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

/// A walk along the rounds of rows that lie end to end.
struct Rounds<'a> {
    lengths: &'a [u32],
    row: usize,
    /// Of that row's rounds.
    done: u32,
}

impl<'a> Rounds<'a> {
    fn of(lengths: &'a [u32]) -> Self {
        Self { lengths, row: 0, done: 0 }
    }

    /// Goes up to `most` rounds on within a row. Returns the row, and those rounds.
    #[inline(always)]
    fn next(&mut self, most: usize) -> (usize, Range<u32>) {
        let (row, first) = (self.row, self.done);
        let end = first + (self.lengths[row] - first).min(most as u32);
        (self.row, self.done) = if end == self.lengths[row] { (row + 1, 0) } else { (row, end) };
        (row, first..end)
    }

    /// Gives the next rounds their `counters`.
    #[inline(always)]
    fn number(&mut self, starts: &[u32], mut counters: &mut [u32]) {
        while !counters.is_empty() {
            let (row, rounds) = self.next(counters.len());
            let own = counters.split_off_mut(..rounds.len()).unwrap_or_default();
            let first = starts[row] + rounds.start;
            own.iter_mut().enumerate().for_each(|(at, counter)| *counter = first + at as u32);
        }
    }

    /// Adds the terms of the next rounds to the `sums` of their rows.
    #[inline(always)]
    fn add_up<T: Pod>(&mut self, mut a: &[T], mut b: &[T], sums: &mut [T], add: &impl Fn(T, T, T) -> T) {
        let mut partial = [[T::zeroed(); TOGETHER]; LONGEST_TOGETHER + 1];
        while !a.is_empty() {
            let count = self.add_together(a, b, sums, &mut partial, add).unwrap_or_else(
                #[inline(always)]
                || {
                    let (row, rounds) = self.next(a.len());
                    let mut sum = sums[row];
                    for (&a, &b) in a[..rounds.len()].iter().zip(b) {
                        sum = add(a, b, sum);
                    }
                    sums[row] = sum;
                    rounds.len()
                },
            );
            (a, b) = (&a[count..], &b[count..]);
        }
    }

    /// Adds up a few short rows, if they are next, and returns how many terms they have. Each sum waits for the one
    /// before it and each row's end is mispredicted, so all go on as far as the longest, and keep every `partial` sum.
    #[inline(always)]
    fn add_together<T: Pod>(
        &mut self,
        a: &[T],
        b: &[T],
        sums: &mut [T],
        partial: &mut [[T; TOGETHER]],
        add: &impl Fn(T, T, T) -> T,
    ) -> Option<usize> {
        let lengths: [u32; TOGETHER] = *self.lengths[self.row..].first_chunk().filter(|_| self.done == 0)?;
        let longest = lengths.iter().fold(0, |most, &own| own.max(most)) as usize;
        let (first, later) = partial.get_mut(..=longest)?.split_first_mut()?;
        let (mut terms, mut count) = ([(a, b); TOGETHER], 0);
        for (terms, length) in terms.iter_mut().zip(lengths) {
            *terms = (a.get(count..count + longest)?, b.get(count..count + longest)?);
            count += length as usize;
        }
        let sums = sums[self.row..].first_chunk_mut::<TOGETHER>()?;
        let mut own = *sums;
        *first = own;
        for (round, partial) in later.iter_mut().enumerate() {
            for (sum, (a, b)) in own.iter_mut().zip(terms) {
                *sum = add(a[round], b[round], *sum);
            }
            *partial = own;
        }
        for (at, sum) in sums.iter_mut().enumerate() {
            *sum = partial[lengths[at] as usize][at];
        }
        self.row += TOGETHER;
        Some(count)
    }
}
