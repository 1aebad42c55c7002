//! Turns a run of ops into links: which values stay in the accumulator, and which must be stored.

use alloc::vec::Vec;

use smallvec::SmallVec;

use super::{Action, Link, Links, Operand, order};
use crate::engine::{Reg, Regs};

#[derive(Clone)]
pub struct ChainOp {
    /// For an accumulator that holds the first argument. A store is a `Take` into a site, or a `KeepIf`.
    pub action: Action,
    pub args: SmallVec<Operand, 3>,
    pub out: Operand,
    /// The registers whose values nothing reads after this.
    pub dying: Regs,
    pub is_wide: bool,
    /// Whether some reader of the result, in the chain or not, could tell one NaN from another.
    pub has_bits_read: bool,
}

impl Action {
    fn is_float_arithmetic(self) -> bool {
        use Action::*;
        matches!(self, AddFloat | SubFloat | MulFloat | SquareFloat | DivFloat | MinFloat | MaxFloat)
            || matches!(self, NegFloat | FmaFactor | MulAddFactor | TakeF16 | TakeBf16)
    }

    /// Whether it does not look at the accumulator.
    fn is_take(self) -> bool {
        use Action::*;
        matches!(self, Take | TakeU8 | TakeI8 | TakeU16 | TakeI16 | TakeF16 | TakeBf16)
    }

    fn is_narrow_put(self) -> bool {
        matches!(self, Self::PutU8 | Self::PutU16 | Self::PutF16 | Self::PutBf16)
    }

    fn is_move(self) -> bool {
        matches!(self, Self::Move8 | Self::Move16)
    }

    fn is_comparison(self) -> bool {
        use Action::*;
        matches!(self, Eq | Ne | LtUnsigned | LeUnsigned | LtSigned | LeSigned | LtFloat | LeFloat)
    }

    /// What does the same while the accumulator holds the argument at `position`, if anything does.
    fn holding(self, position: usize) -> Option<Self> {
        use Action::*;
        Some(match (position, self) {
            (0, _) | (1, FmaFactor | MulAddFactor) => self,
            (_, FmaFactor) => FmaAddend,
            (_, MulAddFactor) => MulAddAddend,
            (1, KeepIf) => TakeIf,
            (_, Sub) => SubFrom,
            (_, SubFloat) => SubFromFloat,
            (_, DivFloat) => DivIntoFloat,
            (_, Add | Mul | And | Or | Xor | Eq | Ne | AddFloat | MulFloat | MinFloat | MaxFloat) => self,
            (_, MinUnsigned | MaxUnsigned | MinSigned | MaxSigned) => self,
            _ => return None,
        })
    }
}

impl ChainOp {
    /// Of values of `size` bytes.
    pub fn copy(from: Operand, out: Operand, size: u8) -> Self {
        let action = match size {
            1 => Action::Move8,
            2 => Action::Move16,
            _ => Action::Take,
        };
        Self { action, args: [from].into(), out, dying: Regs::new(), is_wide: size == 8, has_bits_read: true }
    }

    /// Takes in the op `before` it, if one link does both and nothing else needs what passes between them.
    fn absorb(&mut self, before: &Self) -> bool {
        if !before.out.register().is_some_and(|passed| self.dying.contains(&passed)) {
            return false;
        }
        let other = match *self.args {
            [a, b] if (a == before.out) != (b == before.out) => Some(if a == before.out { b } else { a }),
            [a] if a == before.out => None,
            _ => return false,
        };
        (self.action, self.args) = match (before.action, self.action, other) {
            (Action::MulFloat, Action::AddFloat, Some(other)) => {
                (Action::MulAddFactor, [before.args[0], before.args[1], other].into())
            }
            (Action::Shl(amount), Action::Xor, Some(other)) if before.args[0] == other => {
                (Action::XorShl(amount), before.args.clone())
            }
            (Action::ShrUnsigned(amount), Action::Xor, Some(other)) if before.args[0] == other => {
                (Action::XorShr(amount), before.args.clone())
            }
            (first, second, None) if first.is_narrow_put() && second.is_move() => {
                (first, before.args.clone())
            }
            _ => return false,
        };
        self.dying.extend(&before.dying);
        true
    }
}

/// An op, and how its result is used.
struct Node {
    op: ChainOp,
    /// By argument: the node that gives it.
    givers: [Option<u32>; 3],
    reads: u32,
    /// Whether something after the chain may read it.
    outlives: bool,
    has_bits_read: bool,
}

impl Node {
    fn is_needed(&self) -> bool {
        self.outlives || self.reads > 0
    }
}

/// Its tables last from one chain to the next.
#[derive(Default)]
pub struct Linker {
    fused: Vec<ChainOp>,
    nodes: Vec<Node>,
    /// By register: the last node to write it, if that node says so too.
    writers: Vec<u32>,
}

impl Linker {
    /// Keeps the order of `ops`.
    pub fn link(&mut self, ops: impl IntoIterator<Item = ChainOp>) -> Links {
        let mut fused = self.fuse(ops);
        fused.drain(..).for_each(|op| self.add(op));
        self.fused = fused;
        self.finish()
    }

    /// Lets ops follow the results that they take. After a cube's last chain, no register is read.
    pub fn link_in_any_order(&mut self, ops: impl IntoIterator<Item = ChainOp>, is_last: bool) -> Links {
        let mut fused: Vec<_> = self.fuse(ops);
        order::following_results(&fused).into_iter().for_each(|at| self.add(fused[at].clone()));
        fused.clear();
        self.fused = fused;
        for node in self.nodes.iter_mut().filter(|node| is_last && node.op.out.register().is_some()) {
            node.outlives = false;
        }
        self.finish()
    }

    fn fuse(&mut self, ops: impl IntoIterator<Item = ChainOp>) -> Vec<ChainOp> {
        let mut fused = core::mem::take(&mut self.fused);
        for mut op in ops {
            fused.pop_if(|before| op.absorb(before));
            fused.push(op);
        }
        fused
    }

    fn finish(&mut self) -> Links {
        self.count_reads();
        let links =
            Links { all: self.links(), is_wide: self.nodes.last().is_some_and(|last| last.op.is_wide) };
        self.nodes.clear();
        links
    }

    fn writer(&self, operand: Operand) -> Option<u32> {
        let Operand::Register(Reg(reg)) = operand else { return None };
        let at = *self.writers.get(reg as usize)?;
        (self.nodes.get(at as usize)?.op.out == operand).then_some(at)
    }

    fn add(&mut self, mut op: ChainOp) {
        if op.action == Action::MulFloat && op.args[0] == op.args[1] {
            op.action = Action::SquareFloat;
            op.args.pop();
        }
        let givers = core::array::from_fn(|position| self.writer(*op.args.get(position)?));
        for ended in op.dying.iter().map(|&reg| Operand::Register(reg)).chain([op.out]) {
            if let Some(at) = self.writer(ended) {
                self.nodes[at as usize].outlives = false;
            }
        }
        if let Operand::Register(Reg(reg)) = op.out {
            self.writers.resize(self.writers.len().max(reg as usize + 1), 0);
            self.writers[reg as usize] = self.nodes.len() as u32;
        }
        self.nodes.push(Node { op, givers, reads: 0, outlives: true, has_bits_read: false });
    }

    fn count_reads(&mut self) {
        for at in (0..self.nodes.len()).rev() {
            let node = &mut self.nodes[at];
            node.has_bits_read |= node.outlives && node.op.has_bits_read;
            let reads_bits = match node.op.action {
                Action::Take | Action::KeepIf => node.has_bits_read,
                Action::LtFloat | Action::LeFloat | Action::PutF16 | Action::PutBf16 => false,
                action => !action.is_float_arithmetic(),
            };
            if node.is_needed() {
                for giver in node.givers.into_iter().flatten() {
                    self.nodes[giver as usize].reads += 1;
                    self.nodes[giver as usize].has_bits_read |= reads_bits;
                }
            }
        }
    }

    fn links(&self) -> Vec<Link> {
        let mut links = Vec::with_capacity(2 * self.nodes.len() + 2);
        let mut push = |action, x, y| links.push(Link { action, operands: [x, y] });
        let mut going_on = None;
        for (at, node @ Node { op, reads, outlives, has_bits_read, .. }) in self.nodes.iter().enumerate() {
            if !node.is_needed() {
                continue;
            }
            if op.action.is_move() {
                push(op.action, Some(op.args[0]), Some(op.out));
                continue;
            }
            let (position, action) = going_on.take().unwrap_or_else(|| {
                push(if op.action.is_take() { op.action } else { Action::Take }, Some(op.args[0]), None);
                (0, op.action)
            });
            let [x, y] = [0, 1].map(|at| op.args.get(at + usize::from(at >= position)).copied());
            if action.is_comparison() {
                push(action, x, Some(op.out));
                continue;
            }
            if action.is_narrow_put() {
                push(action, Some(op.out), None);
                continue;
            }
            if !action.is_take() {
                push(action, x, y);
            }
            if *has_bits_read && op.action.is_float_arithmetic() {
                push(Action::Canonical, None, None);
            }
            going_on = self.nodes[at + 1..].iter().find(|next| next.is_needed()).and_then(|next| {
                let position = next.givers.iter().position(|&giver| giver == Some(at as u32))?;
                Some((position, next.op.action.holding(position)?))
            });
            if *outlives || *reads > u32::from(going_on.is_some()) {
                push(Action::Put, Some(op.out), None);
            }
        }
        links
    }
}
