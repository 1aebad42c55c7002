//! Runs a chain. Its links are vector forms of the scalar functions, and tests hold them to the plain engine.

use core::marker::PhantomData;
use core::ops::Range;

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, u8x64};

use super::{Action, Chain, Link, Operand, Site, VECTOR};
use crate::engine::{Machine, Strided};
use crate::scalar::{BLOCK, Float, canonical_nan};
use crate::simd::{at_level, prefetch};
use crate::step::rows::{Rows, write};

/// A vector as floats, which also names the integers of that size.
trait Vector<S: Simd>: SimdFloat<S, Element: Float + Pod, ByteVector = u8x64<S>> {}
impl<S: Simd> Vector<S> for f32x16<S> {}
impl<S: Simd> Vector<S> for f64x8<S> {}

#[inline(never)]
pub fn run(chain: &Chain, sites: &[Site], blocks: Range<usize>, m: &mut Machine<'_>) {
    at_level!(m.program.options.simd, simd => run_at(simd, (chain, sites), blocks, m));
}

#[inline(always)]
fn run_at<S: Simd>(simd: S, chain: (&Chain, &[Site]), blocks: Range<usize>, m: &mut Machine<'_>) {
    // The widest tile takes half of the processor's registers.
    if chain.0.is_wide {
        let mut vectors = 2 * blocks.start..2 * blocks.end;
        if const { S::u32s::LEN == 16 } {
            run_tiles::<S, f64x8<S>, 16>(simd, chain, 0, &mut vectors, m);
        }
        return run_tiles::<S, f64x8<S>, 2>(simd, chain, 0, &mut vectors, m);
    }
    let columns = chain.0.more_columns + 1;
    let rows = if columns == 1 { blocks } else { blocks.start / columns..blocks.end / columns };
    for column in 0..columns {
        let mut vectors = rows.clone();
        if const { S::u32s::LEN == 16 } {
            run_tiles::<S, f32x16<S>, 16>(simd, chain, column, &mut vectors, m);
        }
        if const { S::u32s::LEN >= 8 } {
            run_tiles::<S, f32x16<S>, 4>(simd, chain, column, &mut vectors, m);
        }
        run_tiles::<S, f32x16<S>, 1>(simd, chain, column, &mut vectors, m);
    }
}

/// Takes as many tiles of `N` as there are from the front of a column's `vectors`.
#[inline(always)]
fn run_tiles<S: Simd, F: Vector<S>, const N: usize>(
    simd: S,
    (chain, sites): (&Chain, &[Site]),
    column: usize,
    vectors: &mut Range<usize>,
    m: &mut Machine<'_>,
) {
    while vectors.start + N <= vectors.end {
        let (row, m) = (vectors.start, &mut *m);
        simd.vectorize(
            #[inline(always)]
            move || {
                let (columns, held) =
                    (chain.more_columns + 1, [F::splat(simd, bytemuck::Zeroable::zeroed()); N]);
                let (first, columns) = (row * columns + column, columns as u8);
                let mut tile =
                    Tile { simd, sites, column: column as isize, row: row as isize, first, columns, held };
                for link in &chain.links {
                    tile.apply(link, m);
                }
            },
        );
        vectors.start += N;
    }
}

struct Tile<'a, S: Simd, F, const N: usize> {
    simd: S,
    sites: &'a [Site],
    /// Of its first vector.
    column: isize,
    row: isize,
    /// The same, counted along the rows.
    first: usize,
    columns: u8,
    held: [F; N],
}

/// Where a tile of an operand lies.
#[derive(Clone, Copy)]
struct Place<'a, S, F, const N: usize> {
    simd: S,
    bytes: &'a [u8],
    rows: Rows,
    vector: PhantomData<F>,
}

impl<'a, S: Simd, F: Vector<S>, const N: usize> Place<'a, S, F, N> {
    #[inline(always)]
    fn read<T: Pod>(self, count: usize) -> Strided<'a, T> {
        Strided::new(self.bytes, self.rows.address, self.rows.step, count).expect("the tile is there")
    }

    #[inline(always)]
    fn load(self, bytes: [u8; VECTOR]) -> F {
        u8x64::load_array(self.simd, bytes).bitcast()
    }

    /// The one vector, if all are that one.
    #[inline(always)]
    fn only(self) -> Option<F> {
        if N > 1 && self.rows.step == 0 { Some(self.load(self.read(1).get(0))) } else { None }
    }

    /// Visits each vector. The visitor is compiled for each way in which they can lie.
    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize, F)) {
        if self.rows.stride == 0 {
            let values = self.read::<F::Element>(N);
            for at in 0..N {
                visit(at, F::splat(self.simd, values.get(at)));
            }
        } else if let Some(vector) = self.only() {
            for at in 0..N {
                visit(at, vector);
            }
        } else {
            let vectors = self.read(N);
            for at in 0..N {
                visit(at, self.load(vectors.get(at)));
            }
        }
    }

    /// Visits each vector together with `other`'s.
    #[inline(always)]
    fn for_each_with(self, other: Self, mut visit: impl FnMut(usize, F, F)) {
        if other.rows.stride == 0 {
            let values = other.read::<F::Element>(N);
            self.for_each(
                #[inline(always)]
                |at, own| visit(at, own, F::splat(self.simd, values.get(at))),
            );
        } else if let Some(vector) = other.only() {
            self.for_each(
                #[inline(always)]
                |at, own| visit(at, own, vector),
            );
        } else {
            let vectors = other.read(N);
            self.for_each(
                #[inline(always)]
                |at, own| visit(at, own, self.load(vectors.get(at))),
            );
        }
    }
}

#[inline(always)]
fn fma<S: Simd, F: Vector<S>>(a: F, b: F, c: F) -> F {
    /// Without the instruction it is long, and every level that lacks it is its target's baseline.
    #[inline(never)]
    fn emulated<S: Simd, F: Vector<S>>(a: F, b: F, c: F) -> F {
        a.mul_add_precise(b, c)
    }
    if const { S::u32s::LEN >= 8 || cfg!(target_arch = "aarch64") } {
        a.mul_add_precise(b, c)
    } else {
        emulated(a, b, c)
    }
}

/// `a` where it `wins` or `b` is a NaN. Equal operands give `tie`, since zeros can differ.
#[inline(always)]
fn extreme<S: Simd, F: Vector<S>>(a: F, b: F, wins: F::Mask, tie: F::Bits) -> F {
    a.simd_eq(b).select(F::from_bits(tie), (wins | b.is_nan()).select(a, b))
}

impl<S: Simd, F: Vector<S>, const N: usize> Tile<'_, S, F, N> {
    /// A mask's bytes for each vector.
    const MASK: usize = F::LEN / 8;

    #[inline(always)]
    fn apply(&mut self, &Link { action, operands }: &Link, m: &mut Machine<'_>) {
        // An optimiser inlines each arm's function. Without one, their frames would add up to megabytes of stack.
        macro_rules! by {
            ($method:ident, |$($name:pat_param),*| $body:expr) => {
                self.simd.vectorize(#[inline(always)] || self.$method(operands, m, #[inline(always)] |$($name),*| $body))
            };
        }
        let nan = F::splat(self.simd, canonical_nan());
        match action {
            Action::Take => by!(floats, |_, x| x),
            Action::Put => self.put(operands[0], m),
            Action::Prefetch => self.prefetch(operands[0], m),
            Action::Canonical if self.may_have_nan() => by!(float, |a| a.is_nan().select(nan, a)),
            Action::Canonical => {}
            Action::KeepIf => by!(choose, |a, x, y| y.select(a, x)),
            Action::TakeIf => by!(choose, |a, x, y| y.select(x, a)),
            Action::Add => by!(ints, |a, x| a + x),
            Action::Sub => by!(ints, |a, x| a - x),
            Action::SubFrom => by!(ints, |a, x| x - a),
            Action::Mul => by!(ints, |a, x| a * x),
            Action::And => by!(ints, |a, x| a & x),
            Action::Or => by!(ints, |a, x| a | x),
            Action::Xor => by!(ints, |a, x| a ^ x),
            Action::MinUnsigned => by!(ints, |a, x| a.min(x)),
            Action::MaxUnsigned => by!(ints, |a, x| a.max(x)),
            Action::MinSigned => by!(ints, |a, x| a.cast_signed().min(x.cast_signed()).bitcast()),
            Action::MaxSigned => by!(ints, |a, x| a.cast_signed().max(x.cast_signed()).bitcast()),
            Action::Shl(amount) => by!(int, |a| a << u32::from(amount)),
            Action::ShrUnsigned(amount) => by!(int, |a| a >> u32::from(amount)),
            Action::ShrSigned(amount) => by!(int, |a| (a.cast_signed() >> u32::from(amount)).bitcast()),
            Action::XorShl(amount) => by!(int, |a| a ^ (a << u32::from(amount))),
            Action::XorShr(amount) => by!(int, |a| a ^ (a >> u32::from(amount))),
            Action::AddFloat => by!(floats, |a, x| a + x),
            Action::SubFloat => by!(floats, |a, x| a - x),
            Action::SubFromFloat => by!(floats, |a, x| x - a),
            Action::MulFloat => by!(floats, |a, x| a * x),
            Action::NegFloat => by!(float, |a| -a),
            Action::SquareFloat => by!(float, |a| a * a),
            Action::DivFloat => by!(floats, |a, x| a / x),
            Action::DivIntoFloat => by!(floats, |a, x| x / a),
            Action::MinFloat => by!(floats, |a, x| extreme(a, x, a.simd_lt(x), a.to_bits() | x.to_bits())),
            Action::MaxFloat => by!(floats, |a, x| extreme(a, x, a.simd_gt(x), a.to_bits() & x.to_bits())),
            Action::FmaFactor => by!(ternary, |a, x, y| fma(a, x, y)),
            Action::FmaAddend => by!(ternary, |a, x, y| fma(x, y, a)),
            Action::MulAddFactor => by!(ternary, |a, x, y| a * x + y),
            Action::MulAddAddend => by!(ternary, |a, x, y| x * y + a),
            Action::Eq => by!(compare, |a, x| a.to_bits().simd_eq(x.to_bits()).to_bitmask()),
            Action::Ne => by!(compare, |a, x| a.to_bits().simd_ne(x.to_bits()).to_bitmask()),
            Action::LtUnsigned => by!(compare, |a, x| a.to_bits().simd_lt(x.to_bits()).to_bitmask()),
            Action::LeUnsigned => by!(compare, |a, x| a.to_bits().simd_le(x.to_bits()).to_bitmask()),
            Action::LtSigned => {
                by!(compare, |a, x| a.to_bits().cast_signed().simd_lt(x.to_bits().cast_signed()).to_bitmask())
            }
            Action::LeSigned => {
                by!(compare, |a, x| a.to_bits().cast_signed().simd_le(x.to_bits().cast_signed()).to_bitmask())
            }
            Action::LtFloat => by!(compare, |a, x| a.simd_lt(x).to_bitmask()),
            Action::LeFloat => by!(compare, |a, x| a.simd_le(x).to_bitmask()),
        }
    }

    /// A sum of them all takes half the work of looking at each.
    #[inline(always)]
    fn may_have_nan(&self) -> bool {
        let (mut sums, mut count) = (self.held, N);
        while count > 1 {
            count /= 2;
            for at in 0..count {
                sums[at] += sums[at + count];
            }
        }
        N == 1 || sums[0].is_nan().any_true()
    }

    /// The region of an operand, unless it is a register, and its rows there by vectors of this tile.
    #[inline(always)]
    fn locate(&self, operand: Operand, m: &Machine<'_>) -> (Option<usize>, Rows) {
        match operand {
            Operand::Register(reg) => {
                let (address, step) = m.registers.place(reg);
                let step = step >> (BLOCK / F::LEN).ilog2();
                let address = address + self.first * step as usize;
                (None, Rows { address, step: step * isize::from(self.columns), stride: 1 })
            }
            Operand::Site(site) => {
                let Site { address, across, down, within, piece, is_splat, region } =
                    self.sites[site as usize];
                let offset = self.column * across as isize + self.row * down as isize;
                let address =
                    address.wrapping_add_signed(offset).wrapping_add(usize::from(piece) * N * VECTOR);
                let rows = Rows { address, step: within as isize, stride: (!is_splat).into() };
                (Some(region as usize), rows)
            }
        }
    }

    #[inline(always)]
    fn place<'m>(&self, operand: Operand, m: &'m Machine<'_>) -> Place<'m, S, F, N> {
        let (region, rows) = self.locate(operand, m);
        let bytes = match region {
            Some(region) => m.memory.regions[region].bytes(),
            None => m.registers.file(),
        };
        Place { simd: self.simd, bytes, rows, vector: PhantomData }
    }

    #[inline(always)]
    fn target<'m>(&self, operand: Operand, m: &'m mut Machine<'_>) -> (&'m mut [u8], Rows) {
        match self.locate(operand, m) {
            (Some(region), rows) => (m.memory.regions[region].bytes_mut(), rows),
            (None, rows) => (m.registers.file_mut(), rows),
        }
    }

    #[inline(always)]
    fn put(&self, operand: Operand, m: &mut Machine<'_>) {
        let (bytes, rows) = self.target(operand, m);
        let raw = |at: usize| self.held[at].bitcast::<u8x64<S>>().to_array();
        if rows.step == VECTOR as isize {
            let vectors = bytes[rows.address..][..N * VECTOR].as_chunks_mut().0;
            for (at, vector) in vectors.iter_mut().enumerate() {
                *vector = raw(at);
            }
        } else {
            for at in 0..N {
                write(bytes, rows.from(at).address, raw(at));
            }
        }
    }

    #[inline(always)]
    fn prefetch(&self, operand: Operand, m: &Machine<'_>) {
        let Place { bytes, rows, .. } = self.place(operand, m);
        for at in 0..N {
            prefetch(bytes, rows.from(at).address);
        }
    }

    #[inline(always)]
    fn float(&mut self, _: [Operand; 2], _: &Machine<'_>, f: impl Fn(F) -> F) {
        for vector in &mut self.held {
            *vector = f(*vector);
        }
    }

    #[inline(always)]
    fn int(&mut self, operands: [Operand; 2], m: &Machine<'_>, f: impl Fn(F::Bits) -> F::Bits) {
        self.float(
            operands,
            m,
            #[inline(always)]
            |a| F::from_bits(f(a.to_bits())),
        );
    }

    #[inline(always)]
    fn floats(&mut self, [x, _]: [Operand; 2], m: &Machine<'_>, f: impl Fn(F, F) -> F) {
        self.place(x, m).for_each(
            #[inline(always)]
            |at, x| self.held[at] = f(self.held[at], x),
        );
    }

    #[inline(always)]
    fn ints(&mut self, operands: [Operand; 2], m: &Machine<'_>, f: impl Fn(F::Bits, F::Bits) -> F::Bits) {
        self.floats(
            operands,
            m,
            #[inline(always)]
            |a, x| F::from_bits(f(a.to_bits(), x.to_bits())),
        );
    }

    #[inline(always)]
    fn ternary(&mut self, [x, y]: [Operand; 2], m: &Machine<'_>, f: impl Fn(F, F, F) -> F) {
        self.place(x, m).for_each_with(
            self.place(y, m),
            #[inline(always)]
            |at, x, y| self.held[at] = f(self.held[at], x, y),
        );
    }

    #[inline(always)]
    fn choose(&mut self, [x, y]: [Operand; 2], m: &Machine<'_>, f: impl Fn(F, F, F::Mask) -> F) {
        // Of a half block's two bytes, only the first counts.
        let (simd, masks) = (self.simd, self.place(y, m).read::<u16>(N));
        self.place(x, m).for_each(
            #[inline(always)]
            |at, x| self.held[at] = f(self.held[at], x, F::Mask::from_bitmask(simd, masks.get(at).into())),
        );
    }

    #[inline(always)]
    fn compare(&mut self, [x, y]: [Operand; 2], m: &mut Machine<'_>, f: impl Fn(F, F) -> u64) {
        let mut masks = [0; N];
        self.place(x, m).for_each(
            #[inline(always)]
            |at, x| masks[at] = f(self.held[at], x) as u16,
        );
        let (file, rows) = self.target(y, m);
        if self.columns == 1 && F::LEN == BLOCK {
            return file[rows.address..][..size_of_val(&masks)].copy_from_slice(bytemuck::cast_slice(&masks));
        }
        for (at, mask) in masks.into_iter().enumerate() {
            file[rows.from(at).address..][..Self::MASK].copy_from_slice(&mask.to_le_bytes()[..Self::MASK]);
        }
    }
}
