//! Several ops on 32-bit values as one step, with what passes between them in machine registers.
//!
//! A chain is a program for a machine with one accumulator, which holds a *tile* of as many blocks as the
//! processor has registers for. Dispatch is paid once for each link and tile, and only what is needed later is
//! stored. The links are vector forms of the scalar functions, and tests hold them to the plain engine.

use alloc::boxed::Box;
use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16, u32x16};

use super::rows::{self, Rows};
use super::{Step, step, wide};
use crate::SimdLevel;
use crate::check::Flow;
use crate::engine::{Machine, Reg, Strided};
use crate::scalar::{BLOCK, Lane, canonical_nan};

/// What a link does to the accumulator `a`, with its operands `x` and `y`. A float's NaN is left as the processor
/// made it, until [`Canonical`](Self::Canonical).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// `a = x`.
    Take,
    /// Stores `a` in the link's register.
    Put,
    Canonical,
    Add,
    Sub,
    /// `a = x - a`.
    SubFrom,
    Mul,
    And,
    Or,
    Xor,
    MinUnsigned,
    MaxUnsigned,
    MinSigned,
    MaxSigned,
    Shl(u8),
    ShrUnsigned(u8),
    ShrSigned(u8),
    AddFloat,
    SubFloat,
    SubFromFloat,
    MulFloat,
    DivFloat,
    /// `a = a * x + y`.
    FmaFactor,
    /// `a = x * y + a`.
    FmaAddend,
    // These compare `a` with `x` into the link's register.
    Eq,
    Ne,
    LtUnsigned,
    LeUnsigned,
    LtSigned,
    LeSigned,
    LtFloat,
    LeFloat,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub reg: Reg,
    /// The load that gives it, if that may have left it in memory.
    pub load: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub action: Action,
    pub operands: [Operand; 2],
    pub out: Reg,
}

pub fn chain(links: Vec<Link>, level: SimdLevel) -> Box<dyn Step> {
    wide!(level, |simd, m| run(simd, &links, m))
}

/// Once a cube has an undefined value, a chain's ops run `apart`, since each has its own rule for those.
pub fn unless_tainted(
    chain: Box<dyn Step>,
    loaded: Vec<Operand>,
    apart: Vec<(Flow, Box<dyn Step>)>,
) -> Box<dyn Step> {
    step(move |m| {
        if !m.taint.is_on {
            return chain.run(m);
        }
        for (reg, load) in loaded.iter().filter_map(|it| Some((it.reg, it.load?))) {
            let route = &m.routes[load as usize];
            if route.lent.is_some() {
                let bytes = m.memory.regions[route.view.region].bytes();
                rows::load_ragged::<u32>(
                    m.registers.lanes_mut(reg),
                    bytes,
                    &route.grid,
                    &m.active.span,
                    &m.geometry,
                );
            }
        }
        for (flow, step) in &apart {
            m.spread_undefined(flow);
            step.run(m);
        }
    })
}

#[inline(always)]
fn run<S: Simd>(simd: S, links: &[Link], m: &mut Machine<'_>) {
    let mut first = m.active.blocks.start;
    // The widest tile takes half of the registers.
    if const { S::u32s::LEN == 16 } {
        run_tiles::<S, 16>(simd, links, m, &mut first);
    }
    match const { S::u32s::LEN >= 8 } {
        true => run_tiles::<S, 4>(simd, links, m, &mut first),
        false => run_tiles::<S, 2>(simd, links, m, &mut first),
    }
    run_tiles::<S, 1>(simd, links, m, &mut first);
}

/// Runs as many tiles of `N` blocks as fit from `first` on.
#[inline(always)]
fn run_tiles<S: Simd, const N: usize>(simd: S, links: &[Link], m: &mut Machine<'_>, first: &mut usize) {
    while *first + N <= m.active.blocks.end {
        let mut tile = Tile { simd, first: *first, blocks: [u32x16::splat(simd, 0); N] };
        for link in links {
            tile.apply(link, m);
        }
        *first += N;
    }
}

struct Tile<S: Simd, const N: usize> {
    simd: S,
    first: usize,
    blocks: [u32x16<S>; N],
}

/// Where a tile of an operand lies.
#[derive(Clone, Copy)]
struct Place<'a> {
    bytes: &'a [u8],
    rows: Rows,
}

impl<'a> Place<'a> {
    #[inline(always)]
    fn of(Operand { reg, load }: Operand, first: usize, m: &'a Machine<'_>) -> Self {
        if let Some(load) = load
            && let route = &m.routes[load as usize]
            && let Some(rows) = route.lent
        {
            return Self { bytes: m.memory.regions[route.view.region].bytes(), rows: rows.from(first) };
        }
        let (bytes, address, step) = m.registers.place(reg);
        Self { bytes, rows: Rows { address, step, stride: 4 }.from(first) }
    }

    #[inline(always)]
    fn read<T: bytemuck::Pod>(self, count: usize) -> Strided<'a, T> {
        Strided::new(self.bytes, self.rows.address, self.rows.step, count)
            .expect("the active blocks are there")
    }

    /// Visits each of `N` blocks. The visitor is compiled for each way in which they can lie.
    #[inline(always)]
    fn for_each<S: Simd, const N: usize>(self, simd: S, mut visit: impl FnMut(usize, u32x16<S>)) {
        /// With a literal step, each address is part of its instruction.
        const DENSE: isize = 4 * BLOCK as isize;
        if self.rows.stride == 0 {
            let values = self.read::<u32>(N);
            for at in 0..N {
                visit(at, u32x16::splat(simd, values.get(at)));
            }
        } else if N > 1 && self.rows.step == DENSE {
            let blocks = Self { rows: Rows { step: DENSE, ..self.rows }, ..self }.read::<[u32; BLOCK]>(N);
            for at in 0..N {
                visit(at, u32x16::load_array(simd, blocks.get(at)));
            }
        } else if N > 1 && self.rows.step == 0 {
            let block = u32x16::load_array(simd, self.read(1).get(0));
            for at in 0..N {
                visit(at, block);
            }
        } else {
            let blocks = self.read::<[u32; BLOCK]>(N);
            for at in 0..N {
                visit(at, u32x16::load_array(simd, blocks.get(at)));
            }
        }
    }
}

#[inline(always)]
fn float<S: Simd>(bits: u32x16<S>) -> f32x16<S> {
    bits.bitcast()
}

#[inline(always)]
fn fma<S: Simd>(a: f32x16<S>, b: f32x16<S>, c: f32x16<S>) -> f32x16<S> {
    /// Without the instruction it is long, and every level that lacks it is its target's baseline.
    #[inline(never)]
    fn emulated<S: Simd>(a: f32x16<S>, b: f32x16<S>, c: f32x16<S>) -> f32x16<S> {
        a.mul_add_precise(b, c)
    }
    if const { S::u32s::LEN >= 8 || cfg!(target_arch = "aarch64") } {
        a.mul_add_precise(b, c)
    } else {
        emulated(a, b, c)
    }
}

impl<S: Simd, const N: usize> Tile<S, N> {
    #[inline(always)]
    fn apply(&mut self, link: &Link, m: &mut Machine<'_>) {
        // An optimiser inlines each arm's function. Without one, their frames would add up to megabytes of stack.
        macro_rules! by {
            ($method:ident, |$($name:pat_param),*| $body:expr) => {
                self.simd.vectorize(#[inline(always)] || self.$method(link, m, #[inline(always)] |$($name),*| $body))
            };
        }
        let nan = u32x16::splat(self.simd, canonical_nan::<f32>().to_raw() as u32);
        match link.action {
            Action::Take => by!(binary, |_, x| x),
            Action::Put => {
                let blocks = m.registers.blocks_mut::<[u32; BLOCK], N>(link.out, self.first);
                for (block, value) in blocks.iter_mut().zip(&self.blocks) {
                    *block = value.to_array();
                }
            }
            Action::Canonical => by!(unary, |a| float(a).is_nan().select(nan, a)),
            Action::Add => by!(binary, |a, x| a + x),
            Action::Sub => by!(binary, |a, x| a - x),
            Action::SubFrom => by!(binary, |a, x| x - a),
            Action::Mul => by!(binary, |a, x| a * x),
            Action::And => by!(binary, |a, x| a & x),
            Action::Or => by!(binary, |a, x| a | x),
            Action::Xor => by!(binary, |a, x| a ^ x),
            Action::MinUnsigned => by!(binary, |a, x| a.min(x)),
            Action::MaxUnsigned => by!(binary, |a, x| a.max(x)),
            Action::MinSigned => by!(binary, |a, x| a.cast_signed().min(x.cast_signed()).cast_unsigned()),
            Action::MaxSigned => by!(binary, |a, x| a.cast_signed().max(x.cast_signed()).cast_unsigned()),
            Action::Shl(amount) => by!(unary, |a| a << u32::from(amount)),
            Action::ShrUnsigned(amount) => by!(unary, |a| a >> u32::from(amount)),
            Action::ShrSigned(amount) => {
                by!(unary, |a| (a.cast_signed() >> u32::from(amount)).cast_unsigned())
            }
            Action::AddFloat => by!(binary, |a, x| (float(a) + float(x)).to_bits()),
            Action::SubFloat => by!(binary, |a, x| (float(a) - float(x)).to_bits()),
            Action::SubFromFloat => by!(binary, |a, x| (float(x) - float(a)).to_bits()),
            Action::MulFloat => by!(binary, |a, x| (float(a) * float(x)).to_bits()),
            Action::DivFloat => by!(binary, |a, x| (float(a) / float(x)).to_bits()),
            Action::FmaFactor => by!(ternary, |a, x, y| fma(a, x, y)),
            Action::FmaAddend => by!(ternary, |a, x, y| fma(x, y, a)),
            Action::Eq => by!(compare, |a, x| a.simd_eq(x)),
            Action::Ne => by!(compare, |a, x| a.simd_ne(x)),
            Action::LtUnsigned => by!(compare, |a, x| a.simd_lt(x)),
            Action::LeUnsigned => by!(compare, |a, x| a.simd_le(x)),
            Action::LtSigned => by!(compare, |a, x| a.cast_signed().simd_lt(x.cast_signed())),
            Action::LeSigned => by!(compare, |a, x| a.cast_signed().simd_le(x.cast_signed())),
            Action::LtFloat => by!(compare, |a, x| float(a).simd_lt(float(x))),
            Action::LeFloat => by!(compare, |a, x| float(a).simd_le(float(x))),
        }
    }

    #[inline(always)]
    fn unary(&mut self, _: &Link, _: &Machine<'_>, f: impl Fn(u32x16<S>) -> u32x16<S>) {
        for block in &mut self.blocks {
            *block = f(*block);
        }
    }

    #[inline(always)]
    fn binary(&mut self, link: &Link, m: &Machine<'_>, f: impl Fn(u32x16<S>, u32x16<S>) -> u32x16<S>) {
        Place::of(link.operands[0], self.first, m).for_each::<S, N>(
            self.simd,
            #[inline(always)]
            |at, x| self.blocks[at] = f(self.blocks[at], x),
        );
    }

    #[inline(always)]
    fn ternary(
        &mut self,
        link: &Link,
        m: &Machine<'_>,
        f: impl Fn(f32x16<S>, f32x16<S>, f32x16<S>) -> f32x16<S>,
    ) {
        let (simd, blocks) = (self.simd, &mut self.blocks);
        let (x, y) = (Place::of(link.operands[0], self.first, m), Place::of(link.operands[1], self.first, m));
        if y.rows.stride == 0 {
            let y = y.read::<f32>(N);
            x.for_each::<S, N>(
                simd,
                #[inline(always)]
                |at, x| blocks[at] = f(float(blocks[at]), float(x), f32x16::splat(simd, y.get(at))).to_bits(),
            );
        } else {
            let y = y.read::<[f32; BLOCK]>(N);
            x.for_each::<S, N>(
                simd,
                #[inline(always)]
                |at, x| {
                    blocks[at] = f(float(blocks[at]), float(x), f32x16::load_array(simd, y.get(at))).to_bits()
                },
            );
        }
    }

    #[inline(always)]
    fn compare(
        &mut self,
        link: &Link,
        m: &mut Machine<'_>,
        f: impl Fn(u32x16<S>, u32x16<S>) -> mask32x16<S>,
    ) {
        let mut bits = [0; N];
        Place::of(link.operands[0], self.first, m).for_each::<S, N>(
            self.simd,
            #[inline(always)]
            |at, x| bits[at] = f(self.blocks[at], x).to_bitmask() as u16,
        );
        *m.registers.blocks_mut(link.out, self.first) = bits;
    }
}
