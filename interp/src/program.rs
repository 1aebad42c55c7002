//! A lowered kernel: flat blocks of steps, and the tables that they index.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use refcube_ir::{ElemType, Interface, Location, Source};

use crate::check::{Flow, ReportSize};
use crate::engine::{Class, Reg};
use crate::step::Step;
use crate::step::chain::ChainOp;
use crate::tape::Role;
use crate::{Checks, Options, features};

/// Sets up what is the same in every cube. It runs once, with every lane active.
pub const PROLOGUE: usize = 0;
/// Where each cube starts.
pub const ENTRY: usize = 1;

pub struct Program {
    pub interface: Interface,
    pub options: Options,
    /// In the order of the source, so that running the lowest waiting block first reconverges.
    pub blocks: Vec<Block>,
    pub steps: Vec<Box<dyn Step>>,
    /// Each step's registers, and how undefined values pass through it. Empty without checks or tapes.
    pub flows: Vec<Flow>,
    /// By step. Empty if cubes cannot play tapes.
    pub roles: Vec<Role>,
    /// What the roles of chains name.
    pub chain_ops: Vec<ChainOp>,
    /// The kind of each step, and the op that it serves.
    pub native_operations: Vec<(Location, &'static str)>,
    pub registers: Vec<Class>,
    pub tables: Tables,
    pub sources: Vec<Source>,
    /// The fuel that a cube pays when it starts.
    pub entry_cost: u64,
    /// The lanes that neighbouring cubes fill, if they may run as one.
    pub batch_lanes: usize,
    pub report_size: ReportSize,
    /// The most heap that one conversion of a `printf` takes.
    pub printf_size: usize,
}

impl Program {
    pub fn has_checks(&self) -> bool {
        features::CHECKS && self.options.checks == Checks::All
    }
}

pub struct Block {
    pub steps: Range<usize>,
    pub exit: Exit<Reg>,
}

/// How a block ends. `C` names a condition, and each `usize` is a block.
#[derive(Clone, Copy, Debug)]
pub enum Exit<C> {
    Jump(usize),
    Branch {
        condition: C,
        yes: usize,
        no: usize,
        location: Location,
    },
    /// A loop goes round. In one that waits on atomics, `stuck` holds where the round changed nothing.
    Repeat {
        head: usize,
        cost: u64,
        stuck: Option<C>,
        location: Location,
    },
    Barrier {
        next: usize,
        location: Location,
    },
    End,
}

impl<C: Copy> Exit<C> {
    pub fn condition(&self) -> Option<C> {
        match *self {
            Self::Branch { condition, .. } => Some(condition),
            Self::Repeat { stuck, .. } => stuck,
            _ => None,
        }
    }

    pub fn map<D>(self, mut convert: impl FnMut(C) -> D, target: impl Fn(usize) -> usize) -> Exit<D> {
        match self {
            Self::Jump(to) => Exit::Jump(target(to)),
            Self::Branch { condition, yes, no, location } => {
                Exit::Branch { condition: convert(condition), yes: target(yes), no: target(no), location }
            }
            Self::Repeat { head, cost, stuck, location } => {
                Exit::Repeat { head: target(head), cost, stuck: stuck.map(convert), location }
            }
            Self::Barrier { next, location } => Exit::Barrier { next: target(next), location },
            Self::End => Exit::End,
        }
    }
}

/// What lowering learns about a kernel's memory.
#[derive(Default)]
pub struct Tables {
    pub arrays: Vec<Array>,
    pub accesses: Vec<Access>,
    pub location: Location,
    pub has_fence: bool,
    pub has_sync_plane: bool,
    pub has_printf: bool,
    /// The most [`Terms`](crate::scalar::mma::Terms) that a matrix multiplication has.
    pub most_terms: usize,
}

pub struct Array {
    pub name: String,
    pub space: Space,
    /// The bytes in an item, as declared.
    pub item_size: usize,
    /// The bytes in one vector element of an item.
    pub element_size: usize,
    /// The items, unless the launch decides.
    pub length: usize,
    pub alignment: usize,
    /// Each byte of an unwritten item.
    pub fill: u8,
}

pub enum Space {
    /// The buffer of this parameter.
    Global(usize),
    /// The extents of this parameter's axes.
    Shape(usize),
    /// Their strides.
    Stride(usize),
    Constant(Vec<u8>),
    Shared,
    /// One for each lane.
    Local,
    /// One for each plane.
    Fragment,
}

/// One place in the code that touches memory.
pub struct Access {
    pub array: usize,
    /// What the source calls it: the array, or a slice of it.
    pub name: String,
    pub location: Location,
    pub kind: AccessKind,
    /// The type of a vector element.
    pub elem: ElemType,
    pub width: usize,
    /// What the address must be a multiple of, where a view could break that; else 1.
    pub alignment: usize,
    /// Out of bounds is no fault.
    pub is_lenient: bool,
    pub is_intended_race: bool,
}

impl Access {
    pub fn item_size(&self) -> usize {
        self.elem.size() * self.width
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl AccessKind {
    pub fn is_write(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }
}
