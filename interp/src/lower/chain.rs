//! Finds the runs of nodes that can be one [chain](crate::step::chain), and writes their links.

use alloc::vec;
use alloc::vec::Vec;

use refcube_ir::ElemType::{F32, I32, U32};
use refcube_ir::{Op, Trait};

use super::allocate::Allocation;
use super::graph::{Graph, Kind, Node, Val};
use crate::engine::{ACTIVE, Class, Shape};
use crate::step::chain::{Action, Link, Operand};

/// Each load that moves ahead of a chain holds a register all through it.
const MOST_LOADS: usize = 8;
/// The most nodes that another moves past, which keeps the time to prepare linear.
const MOST_PASSED: usize = 32;
const WORDS: Class = Class { size: 4, shape: Shape::Varying };

/// See [`Node::action`].
fn action(graph: &Graph, node: &Node) -> Option<Action> {
    let func = match node.kind {
        Kind::Compute(func) if !func.is_guard && graph.shape(node.outs[0]) == Shape::Varying => func,
        Kind::Assign { control }
            if graph.shape(control) == Shape::Uniform && graph.class(node.outs[0]) == WORDS =>
        {
            return Some(Action::Take);
        }
        _ => return None,
    };
    // An op with an affine argument has a step of its own.
    node.args.iter().all(|&arg| graph.shape(arg) != Shape::Affine).then_some(())?;
    let amount =
        || graph.values[node.args[1] as usize].constant.filter(|&bits| bits < 32).map(|bits| bits as u8);
    Some(match (func.op, func.ty) {
        (Op::Add, F32) => Action::AddFloat,
        (Op::Sub, F32) => Action::SubFloat,
        (Op::Mul, F32) => Action::MulFloat,
        (Op::Div, F32) => Action::DivFloat,
        (Op::Fma, F32) => Action::FmaFactor,
        (Op::Lt, F32) => Action::LtFloat,
        (Op::Le, F32) => Action::LeFloat,
        (Op::Add, U32 | I32) => Action::Add,
        (Op::Sub, U32 | I32) => Action::Sub,
        (Op::Mul, U32 | I32) => Action::Mul,
        (Op::And, U32 | I32) => Action::And,
        (Op::Or, U32 | I32) => Action::Or,
        (Op::Xor, U32 | I32) => Action::Xor,
        (Op::Eq, U32 | I32) => Action::Eq,
        (Op::Ne, U32 | I32) => Action::Ne,
        (Op::Shl, U32 | I32) => Action::Shl(amount()?),
        (Op::Shr, U32) => Action::ShrUnsigned(amount()?),
        (Op::Shr, I32) => Action::ShrSigned(amount()?),
        (Op::Min, U32) => Action::MinUnsigned,
        (Op::Max, U32) => Action::MaxUnsigned,
        (Op::Min, I32) => Action::MinSigned,
        (Op::Max, I32) => Action::MaxSigned,
        (Op::Lt, U32) => Action::LtUnsigned,
        (Op::Le, U32) => Action::LeUnsigned,
        (Op::Lt, I32) => Action::LtSigned,
        (Op::Le, I32) => Action::LeSigned,
        _ => return None,
    })
}

/// The access, if `node` loads rows of 32-bit scalars, which a chain can read where they lie.
fn row_load(graph: &Graph, node: &Node) -> Option<u32> {
    let (&Kind::Access { id, .. }, &[out]) = (&node.kind, &*node.outs) else { return None };
    (graph.class(out) == WORDS && is_regular_load(graph, node)).then_some(id as u32)
}

fn is_regular_load(graph: &Graph, node: &Node) -> bool {
    matches!(node.kind, Kind::Access { op: Op::Load | Op::LoadOr, .. })
        && node.args.iter().all(|&arg| graph.shape(arg) != Shape::Varying)
}

/// Finds the nodes that chain, and makes longer runs of them, by moving loads of rows and the work on their indices ahead.
/// `is_cell` says which values have several definitions.
pub fn gather(graph: &mut Graph, is_cell: &[bool]) {
    for block in 0..graph.blocks.len() {
        let (mut nodes, mut waiting, mut loads) = (core::mem::take(&mut graph.blocks[block].nodes), 0, 0);
        for at in 0..nodes.len() {
            let node = &mut nodes[at];
            node.action = action(graph, node);
            let is_load = is_regular_load(graph, node);
            let is_regular = || {
                node.is_pure()
                    && !is_cell[node.outs[0] as usize]
                    && graph.shape(node.outs[0]) != Shape::Varying
            };
            if node.action.is_some() && waiting < MOST_PASSED {
                waiting += 1;
            } else if waiting > 0 && node.action.is_none() && (is_load && loads < MOST_LOADS || is_regular())
            {
                nodes[at - waiting..=at].rotate_right(1);
            } else {
                (waiting, loads) = (0, 0);
            }
            loads += usize::from(is_load);
        }
        graph.blocks[block].nodes = nodes;
    }
}

#[derive(Clone, Copy, Default)]
struct Usage {
    reads: u32,
    /// Whether some reader could tell one NaN from another.
    has_bits_read: bool,
    /// The load that gives it, if only one chain reads it, before anything can change the memory.
    lender: Option<u32>,
}

/// How each value is used.
pub struct Chains(Vec<Usage>);

impl Chains {
    pub fn new(graph: &Graph) -> Self {
        let mut usages = vec![Usage::default(); graph.values.len()];
        for node in graph.blocks.iter().flat_map(|block| &block.nodes) {
            let is_arithmetic = matches!(node.kind, Kind::Compute(func) if func.ty == F32 && matches!(
                func.op,
                Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Fma | Op::Lt | Op::Le | Op::Min | Op::Max | Op::Exp | Op::Tanh
            ));
            for &arg in &node.args {
                usages[arg as usize].reads += 1;
                usages[arg as usize].has_bits_read |= !is_arithmetic;
            }
        }
        let mut loads = Vec::new();
        for block in &graph.blocks {
            let mut rest = &*block.nodes;
            while let Some(first) = rest.first() {
                let run;
                (run, rest) = rest.split_at(Self::length(rest).max(1));
                if let Some(id) = row_load(graph, first) {
                    // Each is looked for all through the run.
                    if loads.len() < 2 * MOST_LOADS {
                        loads.push((first.outs[0], id));
                    }
                } else if first.action.is_some() {
                    for (value, id) in loads.drain(..) {
                        let reads =
                            run.iter().flat_map(|node| &node.args).filter(|&&arg| arg == value).count();
                        usages[value as usize].lender =
                            (reads == usages[value as usize].reads as usize).then_some(id);
                    }
                } else if !first.is_pure() && !is_regular_load(graph, first) {
                    loads.clear();
                }
            }
            loads.clear();
        }
        Self(usages)
    }

    /// How many of `nodes`, from the first on, can be in a chain.
    pub fn length(nodes: &[Node]) -> usize {
        nodes.iter().take_while(|node| node.action.is_some()).count()
    }

    pub fn is_lent(&self, value: Val) -> bool {
        self.0[value as usize].lender.is_some()
    }

    pub fn links(&self, graph: &Graph, registers: &Allocation, nodes: &[Node]) -> Vec<Link> {
        let mut links = Vec::with_capacity(2 * nodes.len() + 2);
        let mut push = |action, args: &[Val], out: Val| {
            let operand = |at: usize| match args.get(at) {
                Some(&arg) => Operand { reg: registers.of(arg), load: self.0[arg as usize].lender },
                None => Operand { reg: ACTIVE, load: None },
            };
            links.push(Link { action, operands: [operand(0), operand(1)], out: registers.of(out) });
        };
        let mut going_on = None;
        for (at, node) in nodes.iter().enumerate() {
            let (out, usage) = (node.outs[0], self.0[node.outs[0] as usize]);
            let (position, action) = going_on.unwrap_or_else(|| {
                push(Action::Take, &node.args[..1], out);
                (0, node.action.expect("it is in a chain"))
            });
            let mut others = node.args.clone();
            others.remove(position);
            if action != Action::Take {
                push(action, &others, out);
            }
            going_on = None;
            if graph.class(out) == WORDS {
                if usage.has_bits_read && matches!(node.kind, Kind::Compute(func) if func.ty == F32) {
                    push(Action::Canonical, &[], out);
                }
                going_on = nodes.get(at + 1).and_then(|next| holding(next, out));
                if usage.reads > u32::from(going_on.is_some()) {
                    push(Action::Put, &[], out);
                }
            }
        }
        links
    }
}

/// Which of `node`'s arguments `held` is, and the action for an accumulator that holds that one, if there is any.
fn holding(node: &Node, held: Val) -> Option<(usize, Action)> {
    let position = node.args.iter().position(|&arg| arg == held)?;
    let action = match (position, node.action?) {
        (0, action) | (1, action @ Action::FmaFactor) => action,
        (_, Action::FmaFactor) => Action::FmaAddend,
        (_, Action::Sub) => Action::SubFrom,
        (_, Action::SubFloat) => Action::SubFromFloat,
        (_, action) if matches!(node.kind, Kind::Compute(func) if func.op.has(Trait::Commutative)) => action,
        _ => return None,
    };
    Some((position, action))
}
