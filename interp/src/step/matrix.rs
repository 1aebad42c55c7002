//! The matrix multiplication, and the check that a whole plane runs each matrix op.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use refcube_ir::{ElemType, Location, Matrix};

use super::{Step, step, wide};
use crate::SimdLevel;
use crate::check::{Cause, Origin};
use crate::engine::{Machine, Mask, Regs, ones};
use crate::scalar::mma::{Bits, COLUMNS, Factors, Terms};
use crate::scalar::{Lane, with_bits};

pub fn converged(operands: Regs, location: Location) -> Box<dyn Step> {
    step(move |m| {
        for (lanes, present) in m.geometry.planes(m.active.mask) {
            let differs = |at: usize| {
                operands
                    .iter()
                    .any(|&reg| m.registers.get(reg, lanes.start + at) != m.registers.get(reg, lanes.start))
            };
            let is_whole = present.count_ones() as usize == m.geometry.plane_dim;
            if !is_whole || ones(present).any(differs) {
                m.report_divergent_matrix_op(location, m.active.mask & Mask::range(lanes), is_whole);
            }
        }
    })
}

/// One plane's copy of a fragment.
#[derive(Clone, Copy)]
struct Fragment {
    region: usize,
    start: usize,
    elem: ElemType,
    array: usize,
}

impl Fragment {
    fn address(self, element: usize) -> usize {
        self.start + element * self.elem.size()
    }

    /// The first few of `elements`, and zeros if there are fewer.
    #[inline(always)]
    fn get(self, m: &Machine<'_>, elements: Range<usize>) -> Bits {
        let bytes =
            &m.memory.regions[self.region].bytes()[self.address(elements.start)..self.address(elements.end)];
        let mut bits = [0; COLUMNS];
        with_bits!(self.elem.size(), T => match bytes.as_chunks().0 {
            // A literal count makes it one load.
            all if all.len() >= COLUMNS => (0..COLUMNS).for_each(|at| bits[at] = T::from_ne_bytes(all[at]).to_raw()),
            few => (0..few.len()).for_each(|at| bits[at] = T::from_ne_bytes(few[at]).to_raw()),
        });
        bits
    }

    /// Sets the first few of `elements`.
    #[inline(always)]
    fn set(self, m: &mut Machine<'_>, elements: Range<usize>, bits: Bits) {
        let bytes = &mut m.memory.regions[self.region].bytes_mut()
            [self.address(elements.start)..self.address(elements.end)];
        with_bits!(self.elem.size(), T => for (element, &bits) in bytes.as_chunks_mut().0.iter_mut().zip(&bits) {
            *element = T::from_raw(bits).to_ne_bytes();
        });
    }

    fn origin(self, m: &Machine<'_>, element: usize, location: Location) -> Option<Origin> {
        let unwritten = Origin::new(Cause::Unwritten { array: self.array, index: element as u64 }, location);
        m.memory.regions[self.region]
            .unwritten
            .origin(self.address(element)..self.address(element + 1), || unwritten)
    }
}

/// `arrays` are d, a, b and c.
pub fn mma(
    mat: Matrix,
    arrays: [(usize, ElemType); 4],
    location: Location,
    level: SimdLevel,
) -> Box<dyn Step> {
    let [rows, columns, depth] = [mat.m, mat.n, mat.k].map(usize::from);
    wide!(level, |simd, m| {
        for (lanes, _) in m.geometry.planes(m.active.mask) {
            let fragments = arrays.map(|(array, elem)| {
                let size = m.program.tables.arrays[array].length * elem.size();
                Fragment {
                    region: m.memory.views[array].region,
                    start: lanes.start / m.geometry.plane_dim * size,
                    elem,
                    array,
                }
            });
            if m.program.has_checks() {
                spread_undefined(m, fragments, [rows, columns, depth], location);
            }
            multiply(m, fragments, [rows, columns, depth]);
        }
        m.clock += 1;
    })
}

#[inline(always)]
fn multiply(m: &mut Machine<'_>, [d, a, b, c]: [Fragment; 4], [rows, columns, depth]: [usize; 3]) {
    let mut terms = core::mem::take(&mut m.terms);
    terms.clear();
    let starts = |length| (0..length).step_by(COLUMNS);
    for row in 0..rows {
        for k in starts(depth) {
            terms.push(Terms::new(a.elem, a.get(m, row * depth + k..(row + 1) * depth)));
        }
    }
    let in_a = terms.len();
    for column in starts(columns) {
        for k in 0..depth {
            terms.push(Terms::new(b.elem, b.get(m, k * columns + column..(k + 1) * columns)));
        }
    }
    let (left, right) = terms.split_at(in_a);
    for (at, row) in left.chunks(depth.div_ceil(COLUMNS)).enumerate() {
        for (column, factors) in starts(columns).zip(right.chunks(depth)) {
            let elements = at * columns + column..(at + 1) * columns;
            let sums = Factors { row, columns: factors }.dot(
                a.elem,
                d.elem,
                [rows, columns],
                c.get(m, elements.clone()),
            );
            d.set(m, elements, sums);
        }
    }
    m.terms = terms;
}

/// An element of D is undefined if its element of C is, or any of its row of A or its column of B.
fn spread_undefined(
    m: &mut Machine<'_>,
    [d, a, b, c]: [Fragment; 4],
    [rows, columns, depth]: [usize; 3],
    location: Location,
) {
    let is_clean = |it: Fragment, count| {
        !m.memory.regions[it.region].unwritten.bytes.intersects(it.address(0)..it.address(count))
    };
    if is_clean(a, rows * depth) && is_clean(b, depth * columns) && is_clean(c, rows * columns) {
        return m.memory.regions[d.region].unwritten.define(d.address(0)..d.address(rows * columns));
    }
    let by_row: Vec<_> =
        (0..rows).map(|row| (0..depth).find_map(|at| a.origin(m, row * depth + at, location))).collect();
    for column in 0..columns {
        let of_column = (0..depth).find_map(|at| b.origin(m, at * columns + column, location));
        for (row, of_row) in by_row.iter().enumerate() {
            let at = row * columns + column;
            let origin = of_row.or(of_column).or(c.origin(m, at, location)).map(Origin::mixed);
            m.memory.regions[d.region].unwritten.set(d.address(at)..d.address(at + 1), origin);
        }
    }
}
