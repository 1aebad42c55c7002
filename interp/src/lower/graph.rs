//! The form between the IR and bytecode: blocks of scalar nodes, and what each value depends on.

use alloc::boxed::Box;
use alloc::vec::Vec;

use refcube_ir::printf::Piece;
use refcube_ir::{ElemType, Location, Matrix, Op};
use smallvec::SmallVec;

use crate::check::Cause;
use crate::engine::{Class, Shape};
use crate::inspect::Probe;
use crate::program::Exit;
use crate::scalar::Func;
use crate::step::chain::Action;

/// A position in [`Graph::values`].
pub type Val = u32;
pub type Vals = SmallVec<Val, 4>;

const NO_EDGE: u32 = u32::MAX;

pub struct Value {
    pub class: Class,
    pub constant: Option<u64>,
    /// It may come from another unit's write.
    pub is_external: bool,
    /// The heads of the lists of edges that leave it and that reach it.
    edges: [u32; 2],
}

/// How a value's shape follows from one input's.
#[derive(Clone, Copy)]
pub enum Link {
    /// An affine input leaves it affine.
    Keep,
    /// Only a uniform input leaves it uniform.
    Flatten,
    /// As `Keep`, so long as this other factor is uniform.
    Times(Val),
}

struct Edge {
    from: Val,
    to: Val,
    link: Link,
    next: [u32; 2],
}

/// A value that comes from outside the kernel's own ops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Constant(u64),
    Param(usize),
    /// The bytes in an array.
    Size(usize),
    UnitPos(usize),
    CubeDim(usize),
    CubeCount(usize),
    PlaneDim,
    CubePos(usize),
    /// How many times memory has changed.
    Clock,
}

pub enum Kind {
    Source(Source),
    Compute(Func),

    /// An `if` as a `select`: an undefined condition is still a fault, which the first result's node reports.
    Choose(Func, bool),
    /// Sets a value that has several definitions. Only active lanes change if `control` varies.
    Assign {
        control: Val,
    },
    /// Spells an affine value out for each lane.
    Spread,
    /// Copies its first argument, as undefined where its second holds.
    Birth(Cause),
    /// Arguments: the index, the window's offset and limit if it has one, then the values.
    Access {
        id: usize,
        op: Op,
        has_window: bool,
    },
    /// Its argument times this is the most fuel that a loop can use. It must move to the prologue.
    Budget(u64),
    /// Makes a local array or a matrix unwritten.
    Reset(usize),
    Plane(Op, ElemType),
    /// `fence` or `sync_plane`, for the race checker.
    Order(Op),
    /// Checks that whole planes are here, each with one value of every argument.
    Converged,
    /// The arrays of d, a, b and c, and their element types.
    Mma(Matrix, Box<[(usize, ElemType); 4]>),
    Printf(Box<(Vec<Piece>, Vec<ElemType>)>),
    Unreachable,
    Probe(Box<Probe>),
    /// May do all the work of the loop that follows. Arguments: its counter, its end and its sum.
    Sum(Box<Sum>),
}

/// As in [`Ragged`](crate::step::ragged::Ragged).
pub struct Sum {
    pub func: Func,
    pub terms: [Val; 2],
    pub body: usize,
    pub loads: Vec<usize>,
    pub cost: u64,
}

pub struct Node {
    pub kind: Kind,
    pub args: Vals,
    pub outs: Vals,
    /// What it does in a chain while the accumulator holds its first argument, if it can be in one.
    pub action: Option<Action>,
    /// In a chain or an access: a bit for each of its first arguments that nothing reads later.
    pub dying: u8,
    pub location: Location,
}

impl Node {
    pub fn new(kind: Kind, args: &[Val], outs: &[Val], location: Location) -> Self {
        Self { kind, args: Vals::from(args), outs: Vals::from(outs), action: None, dying: 0, location }
    }

    /// Whether it may move, merge with its twin, or go if unused.
    pub fn is_pure(&self) -> bool {
        matches!(self.kind, Kind::Compute(_) | Kind::Spread)
    }
}

pub struct Block {
    pub nodes: Vec<Node>,
    pub exit: Exit<Val>,
    /// The innermost loop around it.
    pub in_loop: usize,
    /// The last block that can use what this one defines.
    pub scope_end: usize,
}

/// The first is the launch, which holds the prologue; the second is the loop over cubes.
pub struct Loop {
    pub parent: usize,
    pub depth: usize,
    /// The block that runs once before it.
    pub preheader: usize,
    pub last_block: usize,
    /// The values that it carries from round to round.
    pub carried: Vals,
    /// Those that it gives. Lanes that left hold them while the others go on.
    pub results: Vals,
}

#[derive(Default)]
pub struct Graph {
    pub values: Vec<Value>,
    edges: Vec<Edge>,
    pub blocks: Vec<Block>,
    pub loops: Vec<Loop>,
    /// Groups of one cube may be at unrelated places, so every write must spare the inactive lanes.
    pub is_masked: bool,
}

impl Graph {
    pub fn with_capacity(values: usize) -> Self {
        Self { values: Vec::with_capacity(values), edges: Vec::with_capacity(2 * values), ..Self::default() }
    }
    pub fn value(&mut self, class: Class) -> Val {
        self.values.push(Value { class, constant: None, is_external: false, edges: [NO_EDGE; 2] });
        self.values.len() as Val - 1
    }

    pub fn class(&self, value: Val) -> Class {
        self.values[value as usize].class
    }

    pub fn shape(&self, value: Val) -> Shape {
        self.class(value).shape
    }

    /// What a profile calls the work of `node`; nothing for setting up and for checks.
    pub fn native_name(&self, node: &Node) -> Option<&'static str> {
        let is_regular = |value: &Val| self.shape(*value) != Shape::Varying;
        Some(match node.kind {
            Kind::Access {
                op: Op::Load | Op::LoadOr | Op::AtomicLoad | Op::Store | Op::StoreIfInBounds | Op::AtomicStore,
                has_window,
                ..
            } => {
                let is_affine =
                    !self.is_masked && node.args[..if has_window { 3 } else { 1 }].iter().all(is_regular);
                if is_affine {
                    "interp.rows"
                } else if node.outs.is_empty() {
                    "interp.scatter"
                } else {
                    "interp.gather"
                }
            }
            Kind::Access { .. } => "interp.atomic",
            Kind::Compute(_) | Kind::Choose(..) if is_regular(&node.outs[0]) => "interp.uniform",
            Kind::Compute(_) | Kind::Choose(..) | Kind::Spread => "interp.elementwise",
            Kind::Plane(..) => "interp.plane",
            Kind::Mma(..) => "interp.mma",
            Kind::Printf(..) => "interp.printf",
            _ => return None,
        })
    }

    pub fn depend(&mut self, to: Val, from: Val, link: Link) {
        let edge = self.edges.len() as u32;
        let leaving = core::mem::replace(&mut self.values[from as usize].edges[0], edge);
        let reaching = core::mem::replace(&mut self.values[to as usize].edges[1], edge);
        self.edges.push(Edge { from, to, link, next: [leaving, reaching] });
    }

    /// Raises every shape until each follows from its inputs'. Each rises at most twice.
    pub fn settle_shapes(&mut self) {
        let mut risen: Vec<Val> =
            (0..self.values.len() as Val).filter(|&it| self.shape(it) != Shape::Uniform).collect();
        while let Some(from) = risen.pop() {
            let mut at = self.values[from as usize].edges[0];
            while let Some(&Edge { to, link, next, .. }) = self.edges.get(at as usize) {
                let shape = match link {
                    Link::Keep => self.shape(from),
                    Link::Times(other) if self.shape(other) == Shape::Uniform => self.shape(from),
                    _ => Shape::Varying,
                };
                if shape > self.shape(to) {
                    self.values[to as usize].class.shape = shape;
                    risen.push(to);
                }
                at = next[0];
            }
        }
    }

    /// Marks in `reached`, which starts at value `first`, all that `roots` depend on from there on.
    pub fn mark_inputs(&self, roots: impl IntoIterator<Item = Val>, first: Val, reached: &mut [bool]) {
        let mut pending: Vec<Val> = roots.into_iter().collect();
        while let Some(value) = pending.pop() {
            if value < first || core::mem::replace(&mut reached[(value - first) as usize], true) {
                continue;
            }
            let mut at = self.values[value as usize].edges[1];
            while let Some(edge) = self.edges.get(at as usize) {
                pending.push(edge.from);
                at = edge.next[1];
            }
        }
    }
}
