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
use refcube_ir::{ElemType, Op};

use super::strips::{STRIP, turn};
use super::{Step, wide};
use crate::SimdLevel;
use crate::engine::{MAX_LANES, Machine, Mask, Reg};
use crate::scalar::vectorized::fma;
use crate::scalar::{BLOCK, Float, Func, Lane};

/// The most terms that wait to be added up.
const MOST_WAITING: usize = 2 * MAX_LANES;
/// Rows are read as far as the longest beside them.
const ROOM: usize = 2 * MOST_WAITING + STRIP;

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

/// [`Rounds::add_up`] for one op.
type AddUp<S, T> = fn(S, &mut Rounds<'_>, [&[T; ROOM]; 2], usize, &mut [T]);

pub fn can_sum(func: Func) -> bool {
    use ElemType::{F32, F64, I32, U32};
    matches!((func.op, func.ty), (Op::Add, F32 | F64 | U32 | I32) | (Op::Fma, F32 | F64))
}

/// Leaves the loop with no round to run, or else as it was.
pub fn sum(ragged: Ragged, level: SimdLevel) -> Box<dyn Step> {
    wide!(level, |simd, m| ragged.run_at(simd, m))
}

impl Ragged {
    #[inline(always)]
    fn run_at<S: Simd>(&self, simd: S, m: &mut Machine<'_>) {
        macro_rules! by {
            ($vector:ident, |$($name:pat_param),*| $add:expr) => {
                self.run(simd, m, |simd, rows, terms, count, sums| simd.vectorize(
                    #[inline(always)]
                    || rows.add_up::<S, S::$vector>(simd, terms, count, sums, #[inline(always)] |$($name),*| $add)
                ))
            };
        }
        match (self.func.op, self.func.ty) {
            (Op::Add, ElemType::F32) => by!(f32s, |a, _, sum| a + sum),
            (Op::Add, ElemType::F64) => by!(f64s, |a, _, sum| a + sum),
            (Op::Add, _) => by!(f32s, |a, _, sum| S::f32s::from_bits(a.to_bits() + sum.to_bits())),
            (_, ElemType::F32) => by!(f32s, |a, b, sum| fma(a, b, sum)),
            _ => by!(f64s, |a, b, sum| fma(a, b, sum)),
        }
    }

    /// It is long, so it is compiled once for each size.
    #[inline(never)]
    fn run<S: Simd, T: Float + Pod>(&self, simd: S, m: &mut Machine<'_>, add_up: AddUp<S, T>) {
        simd.vectorize(
            #[inline(always)]
            || self.run_inline(simd, m, add_up),
        );
    }

    /// Integers pass as floats of their size.
    #[inline(always)]
    fn run_inline<S: Simd, T: Float + Pod>(&self, simd: S, m: &mut Machine<'_>, add_up: AddUp<S, T>) {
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
        rounds.resize(span.len() + BLOCK, 0);
        let (mut ranges, mut rows) =
            (Rounds::of(if is_one_range { &whole } else { &rounds }), Rounds::of(&rounds));
        let (mut sums, findings) =
            (m.registers.lanes::<T>(self.sum)[span.clone()].to_vec(), take(&mut m.findings));
        sums.resize(span.len() + BLOCK, Lane::from_raw(0));
        let mut room = take(&mut m.waiting_terms);
        room.resize(2 * ROOM, 0);
        let [a, b, ..] = bytemuck::cast_slice_mut(&mut room).as_chunks_mut::<ROOM>().0 else {
            unreachable!()
        };
        let mut waiting = 0;
        while left > 0 && m.findings.is_empty() && !m.taint.is_on {
            let count = left.min(m.geometry.lanes as u64) as usize;
            left -= count as u64;
            ranges.number(&starts, &mut m.registers.lanes_mut(self.counter)[..count]);
            self.find_terms(count, m);
            a[waiting..][..count].copy_from_slice(&m.registers.lanes(self.terms[0])[..count]);
            b[waiting..][..count].copy_from_slice(&m.registers.lanes(self.terms[1])[..count]);
            waiting += count;
            if left == 0 || waiting + m.geometry.lanes > MOST_WAITING {
                add_up(simd, &mut rows, [a, b], take(&mut waiting), &mut sums);
            }
        }
        m.waiting_terms = room;
        let is_sound = replace(&mut m.findings, findings).is_empty() && !m.taint.is_on;
        m.taint.reset();
        m.activate(active);
        if !is_sound {
            return m.registers.lanes_mut(self.counter)[span].copy_from_slice(&starts);
        }
        let is_float = self.func.ty.is_float();
        for ((lane, sum), &rounds) in m.registers.lanes_mut(self.sum)[span].iter_mut().zip(sums).zip(&rounds)
        {
            *lane = if rounds > 0 && is_float { sum.canonical() } else { sum };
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

    /// Goes on through so many `rows`, until `count` rounds are `taken`. Returns where among those each row's start,
    /// and how many it has.
    #[inline(always)]
    fn next_rows(&mut self, rows: usize, taken: &mut usize, count: usize) -> ([usize; BLOCK], [u32; BLOCK]) {
        let (mut starts, mut lengths) = ([0; BLOCK], [0; BLOCK]);
        let mut end = *taken as i64 - i64::from(self.done);
        for (at, &length) in self.lengths[self.row..][..rows].iter().enumerate() {
            starts[at] = if at == 0 { *taken } else { end.min(count as i64) as usize };
            end += i64::from(length);
            lengths[at] = (end.min(count as i64) as usize - starts[at]) as u32;
        }
        if end <= count as i64 {
            (self.row, self.done, *taken) = (self.row + rows, 0, end as usize);
        }
        while end > count as i64 && *taken < count {
            *taken += self.next(count - *taken).1.len();
        }
        (starts, lengths)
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

    /// Adds the terms of the next `count` rounds to the `sums` of their rows. Each sum waits for the one before it, so
    /// a vector of rows goes side by side.
    #[inline(always)]
    fn add_up<S: Simd, V: SimdFloat<S, Element: Float + Pod>>(
        &mut self,
        simd: S,
        [a, b]: [&[V::Element; ROOM]; 2],
        count: usize,
        sums: &mut [V::Element],
        add: impl Fn(V, V, V) -> V,
    ) {
        let (zero, one) =
            (V::splat(simd, Lane::from_raw(0)).to_bits(), V::splat(simd, Lane::from_raw(1)).to_bits());
        let mut taken = 0;
        while taken < count {
            let sums = &mut sums[self.row..][..V::LEN];
            let (starts, lengths) = self.next_rows(V::LEN, &mut taken, count);
            let longest = lengths.iter().fold(0, |most, &own| own.max(most)) as usize;
            let (mut sum, mut done) = (V::from_slice(simd, sums), zero);
            let lengths = V::from_fn(
                simd,
                #[inline(always)]
                |at| Lane::from_raw(lengths[at].into()),
            )
            .to_bits();
            for round in (0..longest).step_by(STRIP) {
                let (a, b) =
                    (strips::<S, V>(simd, a, &starts, round), strips::<S, V>(simd, b, &starts, round));
                for at in 0..STRIP {
                    // AVX2 compares only signed integers in one instruction.
                    sum =
                        done.cast_signed().simd_lt(lengths.cast_signed()).select(add(a[at], b[at], sum), sum);
                    done += one;
                }
            }
            sum.store_slice(sums);
        }
    }
}

/// For each of the rounds from `round` on, its term in each of the rows at `starts`.
#[inline(always)]
fn strips<S: Simd, V: SimdFloat<S, Element: Pod>>(
    simd: S,
    terms: &[V::Element; ROOM],
    starts: &[usize; BLOCK],
    round: usize,
) -> [V; STRIP] {
    let terms = &terms[round % MOST_WAITING..];
    turn(
        simd,
        #[inline(always)]
        |row| *terms[starts[row] % MOST_WAITING..].first_chunk().expect("there is room"),
    )
}
