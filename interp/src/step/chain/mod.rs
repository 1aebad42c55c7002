//! Several ops on 32-bit or on 64-bit values as one step, with what passes between them in machine registers.
//!
//! A chain is a program for a machine with one accumulator, which holds a `tile` of as many lanes as the processor
//! has registers for. Dispatch is paid once for each link and tile, and only what is needed later is stored.

mod link;
mod tile;

use alloc::boxed::Box;
use alloc::vec::Vec;

pub use link::{ChainOp, Linker};
pub use tile::run;

use super::rows::Rows;
use super::{Step, step};
use crate::check::Flow;
use crate::engine::Reg;

/// What a link does to the accumulator `a`, with its operands `x` and `y`. A float's NaN is left as the processor
/// made it, until [`Canonical`](Self::Canonical).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    /// `a = x`.
    Take,
    /// `x = a`.
    Put,
    /// Asks for the memory that `x` will be in a while.
    Prefetch,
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(Reg),
    /// A position among the chain's [`Site`]s.
    Site(u32),
}

impl Operand {
    pub fn register(&self) -> Option<Reg> {
        if let Self::Register(reg) = self { Some(*reg) } else { None }
    }
}

/// Rows of memory that a chain reads or writes where they lie.
#[derive(Clone, Copy)]
pub struct Site {
    pub region: usize,
    pub rows: Rows,
    /// In a cube that is several blocks wide: the step from a row to the next, unless the blocks just go on.
    pub down: Option<isize>,
    /// As [`Route::ahead`](super::Route::ahead); 0 if it needs no prefetch.
    pub ahead: isize,
    /// If the items are vectors: which of the equal pieces of a tile's memory this is.
    pub part: Option<u8>,
}

#[derive(Clone, Copy)]
struct Link {
    action: Action,
    operands: [Operand; 2],
}

pub struct Chain {
    links: Vec<Link>,
    /// Whether its values have 64 bits.
    is_wide: bool,
    /// A tile is of every so many blocks, and so a column of the cube where some site has a step [down](Site::down).
    pitch: usize,
}

impl Chain {
    /// Prefetches each site that needs it, where that is first used. The cube is `width` blocks wide.
    pub fn for_sites(self, sites: &[Site], width: usize) -> Self {
        let mut pitch = 1;
        let (mut links, mut asked) = (Vec::with_capacity(self.links.len()), Vec::new());
        for link in self.links {
            for operand in link.operands {
                let Operand::Site(site) = operand else { continue };
                if sites[site as usize].down.is_some() {
                    pitch = width;
                }
                if sites[site as usize].ahead != 0 && !asked.contains(&operand) {
                    links.push(Link { action: Action::Prefetch, operands: [operand; 2] });
                    asked.push(operand);
                }
            }
            links.push(link);
        }
        Self { links, pitch, ..self }
    }
}

pub fn chain(chain: Chain) -> Box<dyn Step> {
    step(move |m| run(&chain, &[], m.active.blocks.clone(), m))
}

/// Once a cube has an undefined value, a chain's ops run `apart`, since each has its own rule for those.
pub fn unless_tainted(chain: Chain, apart: Vec<(Flow, Box<dyn Step>)>) -> Box<dyn Step> {
    step(move |m| {
        if !m.taint.is_on {
            return run(&chain, &[], m.active.blocks.clone(), m);
        }
        for (flow, step) in &apart {
            m.spread_undefined(flow);
            step.run(m);
        }
    })
}
