//! Runs a chain. Its links are vector forms of the scalar functions, and tests hold them to the plain engine.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, u8x64, u32x16};

use super::cursors::{TileLink, Tiles, Vectors};
use super::narrow;
use super::{Action, VECTOR};
use crate::SimdLevel;
use crate::scalar::vectorized::fma;
use crate::scalar::{BLOCK, Float, canonical_nan};
use crate::simd::{align_code, at_level, prefetch_at};

/// A vector as floats, which also names the integers of that size.
trait Vector<S: Simd>: SimdFloat<S, Element: Float + Pod, ByteVector = u8x64<S>> {}
impl<S: Simd> Vector<S> for f32x16<S> {}
impl<S: Simd> Vector<S> for f64x8<S> {}

/// The vectors in a level's longest tile, which takes half of the processor's registers.
const fn longest<S: Simd>() -> u8 {
    match S::u32s::LEN {
        16 => 16,
        8 => 4,
        _ => 1,
    }
}

/// The vectors in each size of tile, longest first.
#[inline(always)]
pub fn sizes(level: SimdLevel, is_wide: bool) -> &'static [u8] {
    const fn longest_at<S: Simd>(_: S) -> u8 {
        longest::<S>()
    }
    match (at_level!(level, simd => longest_at(simd)), is_wide) {
        (16, false) => &[16, 4, 1],
        (16, true) => &[16, 2],
        (4, false) => &[4, 1],
        (4, true) => &[4, 2],
        (_, false) => &[1],
        (_, true) => &[2],
    }
}

/// The longest tile that so many blocks of 32-bit values are a whole number of.
pub fn even_tile(blocks: usize, level: SimdLevel) -> usize {
    sizes(level, false).iter().map(|&size| size.into()).find(|&size| blocks.is_multiple_of(size)).unwrap_or(1)
}

#[inline(always)]
pub fn run(level: SimdLevel, tiles: &mut Tiles<'_>) {
    at_level!(level, simd => run_at(simd, tiles));
}

#[inline(always)]
fn run_at<S: Simd>(simd: S, tiles: &mut Tiles<'_>) {
    match tiles.kind() {
        (false, 16) if const { longest::<S>() == 16 } => run_tiles::<S, f32x16<S>, 16>(simd, tiles),
        (false, 4) if const { longest::<S>() >= 4 } => run_tiles::<S, f32x16<S>, 4>(simd, tiles),
        (false, _) => run_tiles::<S, f32x16<S>, 1>(simd, tiles),
        (true, 16) if const { longest::<S>() == 16 } => run_tiles::<S, f64x8<S>, 16>(simd, tiles),
        (true, 4) if const { longest::<S>() == 4 } => run_tiles::<S, f64x8<S>, 4>(simd, tiles),
        (true, _) => run_tiles::<S, f64x8<S>, 2>(simd, tiles),
    }
}

#[inline(never)]
fn run_tiles<S: Simd, F: Vector<S>, const N: usize>(simd: S, tiles: &mut Tiles<'_>) {
    simd.vectorize(
        #[inline(always)]
        move || {
            align_code();
            let mut tile = Tile { simd, held: [F::splat(simd, bytemuck::Zeroable::zeroed()); N] };
            loop {
                let mut links = tiles.links();
                while let Some(link) = links.next() {
                    tile.apply(link);
                }
                if !tiles.advance() {
                    return;
                }
            }
        },
    );
}

struct Tile<S: Simd, F, const N: usize> {
    simd: S,
    held: [F; N],
}

/// How the vectors of an operand lie.
#[derive(Clone, Copy)]
enum Form {
    /// Each is one value.
    Splat,
    /// All are the first.
    Same,
    Apart,
}

impl Form {
    /// Compiles `work` for each.
    #[inline(always)]
    fn with<const N: usize>(vectors: Vectors<'_, N>, work: impl FnOnce(Self)) {
        if vectors.is_splat() {
            work(Self::Splat);
        } else if N > 1 && vectors.step() == 0 {
            work(Self::Same);
        } else {
            work(Self::Apart);
        }
    }

    #[inline(always)]
    fn load<S: Simd, F: Vector<S>, const N: usize>(self, simd: S, vectors: Vectors<'_, N>, at: usize) -> F {
        match self {
            Self::Splat => F::splat(simd, vectors.read(at)),
            Self::Same => u8x64::load_array(simd, vectors.read::<[u8; VECTOR]>(0)).bitcast(),
            Self::Apart => u8x64::load_array(simd, vectors.read::<[u8; VECTOR]>(at)).bitcast(),
        }
    }
}

/// `a` where it `wins` or `b` is a NaN. Equal operands give `tie`, since zeros can differ.
#[inline(always)]
fn extreme<S: Simd, F: Vector<S>>(a: F, b: F, wins: F::Mask, tie: F::Bits) -> F {
    a.simd_eq(b).select(F::from_bits(tie), (wins | b.is_nan()).select(a, b))
}

impl<S: Simd, F: Vector<S>, const N: usize> Tile<S, F, N> {
    #[inline(always)]
    fn apply(&mut self, link: TileLink<'_, '_, N>) {
        // An optimiser inlines each arm's function. Without one, their frames would add up to megabytes of stack.
        macro_rules! by {
            ($method:ident, |$($name:pat_param),*| $body:expr) => {
                self.simd.vectorize(#[inline(always)] || self.$method(link, #[inline(always)] |$($name),*| $body))
            };
        }
        let nan = F::splat(self.simd, canonical_nan());
        match link.action() {
            Action::Take => by!(floats, |_, x| x),
            Action::Put => self.put(link),
            Action::Prefetch => self.prefetch(link),
            Action::TakeU8 => by!(widen, |simd, x| narrow::extend::<S, u8>(simd, x)),
            Action::TakeI8 => by!(widen, |simd, x| narrow::extend::<S, i8>(simd, x)),
            Action::TakeU16 => by!(widen, |simd, x| narrow::extend::<S, u16>(simd, x)),
            Action::TakeI16 => by!(widen, |simd, x| narrow::extend::<S, i16>(simd, x)),
            Action::TakeF16 => by!(widen, |simd, x| narrow::from_f16(simd, x)),
            Action::TakeBf16 => by!(widen, |simd, x| narrow::extend::<S, u16>(simd, x) << 16),
            Action::PutU8 => by!(narrow, |a| narrow::to_u8(a)),
            Action::PutU16 => by!(narrow, |a| narrow::to_u16(a)),
            Action::PutF16 => by!(narrow, |a| narrow::to_f16(a)),
            Action::PutBf16 => by!(narrow, |a| narrow::to_bf16(a)),
            Action::Move8 => Self::copy::<u8>(link),
            Action::Move16 => Self::copy::<u16>(link),
            Action::Canonical if self.may_have_nan() => by!(float, |a| a.is_nan().select(nan, a)),
            Action::Canonical => {}
            Action::KeepIf => by!(choose, |a, x, y| y.select(a, x)),
            Action::TakeIf => by!(choose, |a, x, y| y.select(x, a)),
            Action::Add => by!(fold, |a, x| F::from_bits(a.to_bits() + x.to_bits())),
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
            Action::AddFloat => by!(fold, |a, x| a + x),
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

    #[inline(always)]
    fn put(&self, link: TileLink<'_, '_, N>) {
        let target = link.operand(0);
        for (at, vector) in self.held.iter().enumerate() {
            target.write(at, vector.bitcast::<u8x64<S>>().to_array());
        }
    }

    #[inline(always)]
    fn widen<T: Pod>(&mut self, link: TileLink<'_, '_, N>, f: impl Fn(S, [T; BLOCK]) -> u32x16<S>) {
        if const { F::LEN == BLOCK } {
            let source = link.operand(0);
            for at in 0..N {
                self.held[at] = f(self.simd, source.read(at)).bitcast::<u8x64<S>>().bitcast();
            }
        }
    }

    #[inline(always)]
    fn narrow<T: Pod>(&self, link: TileLink<'_, '_, N>, f: impl Fn(u32x16<S>) -> [T; BLOCK]) {
        if const { F::LEN == BLOCK } {
            let target = link.operand(0);
            for (at, vector) in self.held.iter().enumerate() {
                target.write(at, f(vector.bitcast::<u8x64<S>>().bitcast()));
            }
        }
    }

    #[inline(always)]
    fn copy<T: Pod>(link: TileLink<'_, '_, N>) {
        if const { F::LEN == BLOCK } {
            let (source, target) = (link.operand(0), link.operand(1));
            for at in 0..N {
                target.write(at, source.read::<[T; BLOCK]>(at));
            }
        }
    }

    #[inline(always)]
    fn prefetch(&self, link: TileLink<'_, '_, N>) {
        let vectors = link.operand(0);
        // Narrow values have several vectors in a line.
        match vectors.step() {
            16 => (0..N).step_by(4).for_each(|at| prefetch_at(vectors.address(at))),
            32 => (0..N).step_by(2).for_each(|at| prefetch_at(vectors.address(at))),
            _ => (0..N).for_each(|at| prefetch_at(vectors.address(at))),
        }
    }

    #[inline(always)]
    fn float(&mut self, _: TileLink<'_, '_, N>, f: impl Fn(F) -> F) {
        for vector in &mut self.held {
            *vector = f(*vector);
        }
    }

    #[inline(always)]
    fn int(&mut self, link: TileLink<'_, '_, N>, f: impl Fn(F::Bits) -> F::Bits) {
        self.float(
            link,
            #[inline(always)]
            |a| F::from_bits(f(a.to_bits())),
        );
    }

    /// Visits each vector of the first operand.
    #[inline(always)]
    fn for_each(simd: S, link: &TileLink<'_, '_, N>, mut visit: impl FnMut(usize, F)) {
        let x = link.operand(0);
        Form::with(
            x,
            #[inline(always)]
            |form| {
                for at in 0..N {
                    visit(at, form.load(simd, x, at));
                }
            },
        );
    }

    #[inline(always)]
    fn floats(&mut self, link: TileLink<'_, '_, N>, f: impl Fn(F, F) -> F) {
        Self::for_each(
            self.simd,
            &link,
            #[inline(always)]
            |at, x| self.held[at] = f(self.held[at], x),
        );
    }

    /// As [`Self::floats`], for what loops do round after round.
    #[inline(always)]
    fn fold(&mut self, link: TileLink<'_, '_, N>, f: impl Fn(F, F) -> F) {
        Form::with(
            link.operand(0),
            #[inline(always)]
            |form| {
                link.for_each_alike(
                    #[inline(always)]
                    |x, _| {
                        for at in 0..N {
                            self.held[at] = f(self.held[at], form.load(self.simd, x, at));
                        }
                    },
                );
            },
        );
    }

    #[inline(always)]
    fn ints(&mut self, link: TileLink<'_, '_, N>, f: impl Fn(F::Bits, F::Bits) -> F::Bits) {
        self.floats(
            link,
            #[inline(always)]
            |a, x| F::from_bits(f(a.to_bits(), x.to_bits())),
        );
    }

    #[inline(always)]
    fn ternary(&mut self, link: TileLink<'_, '_, N>, f: impl Fn(F, F, F) -> F) {
        let second = link.operand(1);
        Form::with(
            link.operand(0),
            #[inline(always)]
            |x_form| {
                Form::with(
                    second,
                    #[inline(always)]
                    |y_form| {
                        link.for_each_alike(
                            #[inline(always)]
                            |x, y| {
                                for at in 0..N {
                                    let (x, y) =
                                        (x_form.load(self.simd, x, at), y_form.load(self.simd, y, at));
                                    self.held[at] = f(self.held[at], x, y);
                                }
                            },
                        );
                    },
                );
            },
        );
    }

    #[inline(always)]
    fn choose(&mut self, link: TileLink<'_, '_, N>, f: impl Fn(F, F, F::Mask) -> F) {
        // Of a half block's two bytes, only the first counts.
        let (simd, masks) = (self.simd, link.operand(1));
        Self::for_each(
            self.simd,
            &link,
            #[inline(always)]
            |at, x| {
                let mask = F::Mask::from_bitmask(simd, masks.read::<u16>(at).into());
                self.held[at] = f(self.held[at], x, mask);
            },
        );
    }

    #[inline(always)]
    fn compare(&mut self, link: TileLink<'_, '_, N>, f: impl Fn(F, F) -> u64) {
        let mut masks = [0; N];
        Self::for_each(
            self.simd,
            &link,
            #[inline(always)]
            |at, x| masks[at] = f(self.held[at], x) as u16,
        );
        let target = link.operand(1);
        // One store lets a load of the whole mask take it from the store buffer.
        if F::LEN == 16 && target.step() == 2 {
            return target.write(0, masks);
        }
        for (at, mask) in masks.into_iter().enumerate() {
            if F::LEN == 16 { target.write(at, mask) } else { target.write(at, mask as u8) }
        }
    }
}
