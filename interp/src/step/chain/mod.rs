//! Several ops on 32-bit or on 64-bit values as one step, with what passes between them in machine registers.
//!
//! A chain is a program for a machine with one accumulator, which holds a `tile` of as many lanes as the processor
//! has registers for. Dispatch is paid once for each link and tile, and only what is needed later is stored.

mod cursors;
mod link;
mod narrow;
mod order;
mod tile;

use alloc::boxed::Box;
use alloc::vec::Vec;

pub use cursors::{Chain, Cursor, Planned, Stream};
pub use link::{ChainOp, Linker};
pub use tile::even_tile;

use super::{Step, step};
use crate::SimdLevel;
use crate::check::Flow;
use crate::engine::{Bank, Reg};

/// What a link does to the accumulator `a`, with its operands `x` and `y`. A float's NaN is left as the processor
/// made it, until [`Canonical`](Self::Canonical).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    /// `a = x`.
    Take,
    /// `x = a`.
    Put,
    /// Asks for the memory of `x`.
    Prefetch,
    // These are casts: `a = x` from 8 or 16 bits, and `x = a` to them.
    TakeU8,
    TakeI8,
    TakeU16,
    TakeI16,
    TakeF16,
    TakeBf16,
    PutU8,
    PutU16,
    PutF16,
    PutBf16,
    /// `y = x`, of so many bits.
    Move8,
    Move16,
    Canonical,
    /// `a = if y { a } else { x }`.
    KeepIf,
    /// `a = if y { x } else { a }`.
    TakeIf,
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
    /// `a ^= a << n`, of which hashes and random numbers are made.
    XorShl(u8),
    XorShr(u8),
    AddFloat,
    SubFloat,
    SubFromFloat,
    MulFloat,
    SquareFloat,
    NegFloat,
    DivFloat,
    /// `a = x / a`.
    DivIntoFloat,
    MinFloat,
    MaxFloat,
    /// `a = a * x + y`, rounded once.
    FmaFactor,
    /// `a = x * y + a`, rounded once.
    FmaAddend,
    /// The same two, rounded twice.
    MulAddFactor,
    MulAddAddend,
    // These compare `a` with `x` into `y`.
    Eq,
    Ne,
    LtUnsigned,
    LeUnsigned,
    LtSigned,
    LeSigned,
    LtFloat,
    LeFloat,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    Register(Reg),
    /// A position among a tape's [`Site`]s.
    Site(u32),
}

impl Operand {
    pub fn register(&self) -> Option<Reg> {
        if let Self::Register(reg) = self { Some(*reg) } else { None }
    }
}

/// The bytes in a vector: a block of 32-bit values, or half a block of 64-bit ones.
pub const VECTOR: usize = 64;

/// Rows of memory that a chain reads or writes where they lie. Its steps are in bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Site {
    /// Of the cube's first vector. It may wrap, if that one is inactive.
    pub address: usize,
    /// To the next vector of a row, and to the next of a column.
    pub across: i32,
    pub down: i32,
    /// To the next vector of a tile. That is `down`, unless the tile's memory is cut in pieces for the parts of a vector.
    pub within: i32,
    /// In each vector. One that has fewer than its values take is a single value, for all its lanes.
    pub bytes: u8,
    pub region: u32,
}

#[derive(Clone, Copy)]
struct Link {
    action: Action,
    operands: [Option<Operand>; 2],
}

/// A chain whose operands have no places yet.
pub struct Links {
    all: Vec<Link>,
    is_wide: bool,
}

impl Links {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn is_one_tile(&self, blocks: usize, level: SimdLevel) -> bool {
        tile::sizes(level, self.is_wide)
            .iter()
            .any(|&size| usize::from(size) == blocks << u8::from(self.is_wide))
    }

    /// Takes the links of `later`, if its values have the same size and the two are not too long.
    pub fn try_append(&mut self, later: &mut Self) -> bool {
        // Each may add two streams, whose cursors should stay in the cache.
        const MOST_LINKS: usize = 2048;
        let fits = self.is_wide == later.is_wide && self.all.len() + later.all.len() <= MOST_LINKS;
        if fits {
            self.all.append(&mut later.all);
        }
        fits
    }

    /// Prefetches each site that is `far`, where that is first used: at the site after it.
    pub fn prefetch(&mut self, mut far: Vec<u32>) {
        let mut links = Vec::with_capacity(self.all.len() + far.len());
        for link in self.all.drain(..) {
            for site in far.extract_if(.., |site| link.operands.contains(&Some(Operand::Site(*site)))) {
                links
                    .push(Link { action: Action::Prefetch, operands: [Some(Operand::Site(site + 1)), None] });
            }
            links.push(link);
        }
        self.all = links;
    }
}

pub fn chain(chain: Chain<Bank>) -> Box<dyn Step> {
    step(move |m| chain.run(m))
}

/// Once a cube has an undefined value, a chain's ops run `apart`, since each has its own rule for those.
pub fn unless_tainted(chain: Chain<Bank>, apart: Vec<(Flow, Box<dyn Step>)>) -> Box<dyn Step> {
    step(move |m| {
        if !m.taint.is_on {
            return chain.run(m);
        }
        for (flow, step) in &apart {
            m.spread_undefined(flow);
            step.run(m);
        }
    })
}
