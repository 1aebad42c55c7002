//! Finds the nodes that can be in a [chain](crate::step::chain), and brings them together in long runs.

use alloc::vec;
use alloc::vec::Vec;

use refcube_ir::ElemType::{BF16, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use refcube_ir::Op;
use smallvec::SmallVec;

use super::allocate::Allocation;
use super::graph::{Graph, Kind, Node, Val};
use crate::engine::{ACTIVE, Regs, Shape, ones};
use crate::scalar::Func;
use crate::step::chain::{Action, ChainOp, Operand};

/// Each load that moves ahead of a chain holds a register all through it.
const MOST_LOADS: usize = 8;
/// The most nodes that another moves past, which keeps the time to prepare linear.
const MOST_PASSED: usize = 32;

/// See [`Node::action`].
fn action(graph: &Graph, node: &Node) -> Option<Action> {
    // An op with an affine argument has a step of its own.
    let is_varying = graph.shape(*node.outs.first()?) == Shape::Varying
        && node.args.iter().all(|&arg| graph.shape(arg) != Shape::Affine);
    let func = match node.kind {
        _ if !is_varying => return None,
        Kind::Compute(func) if func.op == Op::Cast && !func.is_guard => return cast(func),
        _ if graph.class(*node.args.last()?).size < 4 => return None,
        Kind::Compute(func) | Kind::Choose(func, _) if !func.is_guard => func,
        Kind::Assign { control } if graph.shape(control) == Shape::Uniform => return Some(Action::Take),
        Kind::Assign { .. } => return Some(Action::KeepIf),
        _ => return None,
    };
    let amount = || {
        let bits = graph.values[node.args[1] as usize].constant;
        bits.filter(|&bits| bits < func.ty.size_bits() as u64).map(|bits| bits as u8)
    };
    Some(match (func.op, func.ty) {
        (Op::Select, _) => Action::KeepIf,
        (Op::Add, F32 | F64) => Action::AddFloat,
        (Op::Sub, F32 | F64) => Action::SubFloat,
        (Op::Mul, F32 | F64) => Action::MulFloat,
        (Op::Div, F32 | F64) => Action::DivFloat,
        (Op::Min, F32 | F64) => Action::MinFloat,
        (Op::Max, F32 | F64) => Action::MaxFloat,
        (Op::Neg, F32 | F64) => Action::NegFloat,
        (Op::Fma, F32 | F64) => Action::FmaFactor,
        (Op::Lt, F32 | F64) => Action::LtFloat,
        (Op::Le, F32 | F64) => Action::LeFloat,
        (_, ty) if !ty.is_int() => return None,
        (Op::Add, _) => Action::Add,
        (Op::Sub, _) => Action::Sub,
        (Op::Mul, _) => Action::Mul,
        (Op::And, _) => Action::And,
        (Op::Or, _) => Action::Or,
        (Op::Xor, _) => Action::Xor,
        (Op::Eq, _) => Action::Eq,
        (Op::Ne, _) => Action::Ne,
        (Op::Shl, _) => Action::Shl(amount()?),
        (Op::Shr, U32 | U64) => Action::ShrUnsigned(amount()?),
        (Op::Shr, I32 | I64) => Action::ShrSigned(amount()?),
        (Op::Min, U32 | U64) => Action::MinUnsigned,
        (Op::Max, U32 | U64) => Action::MaxUnsigned,
        (Op::Min, I32 | I64) => Action::MinSigned,
        (Op::Max, I32 | I64) => Action::MaxSigned,
        (Op::Lt, U32 | U64) => Action::LtUnsigned,
        (Op::Le, U32 | U64) => Action::LeUnsigned,
        (Op::Lt, I32 | I64) => Action::LtSigned,
        (Op::Le, I32 | I64) => Action::LeSigned,
        _ => return None,
    })
}

fn cast(func: Func) -> Option<Action> {
    Some(match (func.ty, func.to) {
        (U8, U32 | I32) => Action::TakeU8,
        (I8, U32 | I32) => Action::TakeI8,
        (U16, U32 | I32) => Action::TakeU16,
        (I16, U32 | I32) => Action::TakeI16,
        (F16, F32) => Action::TakeF16,
        (BF16, F32) => Action::TakeBf16,
        (U32 | I32, U8 | I8) => Action::PutU8,
        (U32 | I32, U16 | I16) => Action::PutU16,
        (F32, F16) => Action::PutF16,
        (F32, BF16) => Action::PutBf16,
        _ => return None,
    })
}

fn is_wide(graph: &Graph, node: &Node) -> bool {
    node.args.last().is_some_and(|&arg| graph.class(arg).size == 8)
}

/// Moves the last of `nodes` to the front, after those that it takes values from. Returns how many that makes, unless
/// one of them cannot move.
fn move_ahead(nodes: &mut [Node]) -> Option<usize> {
    let mut is_needed = [false; MOST_PASSED + 1];
    is_needed[nodes.len() - 1] = true;
    for at in (0..nodes.len() - 1).rev() {
        let mut readers = (at + 1..nodes.len()).filter(|&later| is_needed[later]);
        is_needed[at] = readers.any(|later| nodes[later].args.contains(&nodes[at].outs[0]));
        if is_needed[at] && !nodes[at].is_pure() {
            return None;
        }
    }
    let mut moved = 0;
    for at in (0..nodes.len()).filter(|&at| is_needed[at]) {
        nodes[moved..=at].rotate_right(1);
        moved += 1;
    }
    Some(moved)
}

/// Finds the nodes that chain, and makes longer runs of them, by moving loads and the work on their indices ahead.
/// `uses` says how often each value is read.
pub fn gather(graph: &mut Graph, uses: &[u32]) {
    let mut cells = vec![None; uses.len()];
    for node in graph.blocks.iter().flat_map(|block| &block.nodes) {
        if matches!(node.kind, Kind::Assign { .. }) {
            cells[node.args[0] as usize] = Some(node.outs[0]);
        }
    }
    for block in 0..graph.blocks.len() {
        let (mut nodes, mut waiting, mut loads) = (core::mem::take(&mut graph.blocks[block].nodes), 0, 0);
        for at in 0..nodes.len() {
            let node = &mut nodes[at];
            node.action = action(graph, node);
            let is_load = matches!(node.kind, Kind::Access { op: Op::Load | Op::LoadOr, .. });
            let is_regular = || node.is_pure() && graph.shape(node.outs[0]) != Shape::Varying;
            if node.action.is_some() && waiting < MOST_PASSED {
                waiting += 1;
            } else if waiting > 0
                && node.action.is_none()
                && (is_load && loads < MOST_LOADS || is_regular())
                && let Some(moved) = move_ahead(&mut nodes[at - waiting..=at])
            {
                waiting -= moved - 1;
            } else {
                (waiting, loads) = (0, 0);
            }
            loads += usize::from(is_load);
        }
        let can_move = |node: &Node| node.action.is_some() && node.is_pure();
        for run in nodes.chunk_by_mut(|a, b| can_move(a) && can_move(b)).filter(|run| run.len() > 2) {
            run.chunks_mut(MOST_PASSED).for_each(|run| follow_values(run, uses, &cells));
        }
        graph.blocks[block].nodes = nodes;
    }
}

/// Moves each node down to its only reader. Ops on vectors then run element by element, and not op by op.
/// What is only assigned to one of `cells` goes after the reads of that, so that it can be computed there.
fn follow_values(run: &mut [Node], uses: &[u32], cells: &[Option<Val>]) {
    let mut ends = [0; MOST_PASSED];
    for at in (0..run.len()).rev() {
        let out = run[at].outs[0];
        let reader = |value| (at + 1..run.len()).find(|&later| run[later].args.contains(&value));
        ends[at] = match reader(out) {
            _ if uses[out as usize] != 1 => at,
            Some(reader) => ends[reader],
            None if cells[out as usize].and_then(reader).is_some() => run.len() + at,
            None => at,
        };
    }
    for at in 1..run.len() {
        let place = ends[..at].partition_point(|&end| end <= ends[at]);
        ends[place..=at].rotate_right(1);
        run[place..=at].rotate_right(1);
    }
}

fn ignores_nan_bits(Func { op, ty, to, .. }: Func) -> bool {
    use Op::*;
    matches!((op, ty), (Add | Sub | Mul | Div | Fma | Lt | Le | Min | Max | Exp | Tanh, F32 | F64))
        || matches!((op, ty, to), (Cast, F32, F16 | BF16))
}

/// By value: whether some reader could tell one NaN from another.
pub struct Chains(Vec<bool>);

impl Chains {
    pub fn new(graph: &Graph) -> Self {
        let mut has_bits_read = vec![false; graph.values.len()];
        for node in graph.blocks.iter().flat_map(|block| &block.nodes) {
            let is_arithmetic = matches!(node.kind, Kind::Compute(func) if ignores_nan_bits(func));
            node.args.iter().for_each(|&arg| has_bits_read[arg as usize] |= !is_arithmetic);
        }
        Self(has_bits_read)
    }

    /// How many of `nodes`, from the first on, can be one chain.
    pub fn length(graph: &Graph, nodes: &[Node]) -> usize {
        let joins = |node: &&Node| node.action.is_some() && is_wide(graph, node) == is_wide(graph, &nodes[0]);
        nodes.iter().take_while(joins).count()
    }

    pub fn op(&self, graph: &Graph, registers: &Allocation, node: &Node) -> Option<ChainOp> {
        let (action, of) = (node.action?, |&value: &Val| Operand::Register(registers.of(value)));
        let (mut args, mut dying, out) = (SmallVec::new(), Regs::new(), of(&node.outs[0]));
        node.args.iter().for_each(|arg| args.push(of(arg)));
        ones(node.dying.into()).for_each(|at| dying.push(registers.of(node.args[at])));
        match (action, &node.kind) {
            (Action::KeepIf, Kind::Assign { .. }) => args.extend([out, Operand::Register(ACTIVE)]),
            (Action::KeepIf, _) => args.rotate_left(1),
            (Action::Shl(_) | Action::ShrUnsigned(_) | Action::ShrSigned(_), _) => args.truncate(1),
            _ => {}
        }
        let (is_wide, has_bits_read) = (is_wide(graph, node), self.0[node.outs[0] as usize]);
        Some(ChainOp { action, args, out, dying, is_wide, has_bits_read })
    }
}
