//! Regions, branches and barriers as blocks.
//!
//! A *control* is a value with no register, which varies just when lanes may part ways at what it stands for.

use alloc::vec::Vec;

use refcube_ir::ElemType::Bool;
use refcube_ir::{Attribute, ElemType, Instruction, Op, Region, pass};

use super::{Expander, carriers};
use crate::engine::Shape;
use crate::lower::graph::{Block, Kind, Link, Loop, Val, Vals};
use crate::program::{AccessKind, Exit, PROLOGUE};
use crate::scalar::Func;

/// An `if` with no more ops than this runs both arms, which is cheaper than parting the lanes.
const MOST_SPECULATED: usize = 12;

/// Where expansion has got to, and what surrounds that place.
pub struct Open {
    pub block: usize,
    /// The block at each label.
    pub labels: Vec<usize>,
    /// The blocks whose scope has not ended.
    pub scoped: Vec<usize>,
    pub in_loop: usize,
    pub rounds: Vec<Round>,
    /// In a batch: how often this place can run, if it is in a loop.
    pub most_rounds: Option<Val>,
    pub always: Val,
    /// The control of the branches inside the innermost loop.
    pub path: Val,
    /// The control of all enclosing branches and loops.
    pub nest: Val,
    pub barrier_controls: Vec<Val>,
    /// What writes so far depend on, and with `true`, what ends of units do.
    pub effects: Vec<(Val, bool)>,
    pub atomic_reads: usize,
    pub may_wait: bool,
    pub has_wait_loop: bool,
}

/// A loop that is being expanded.
#[derive(Clone)]
pub struct Round {
    pub carried: Vals,
    pub results: Vals,
    pub leave_control: Val,
    pub continue_control: Val,
    pub latch: usize,
    pub exit: usize,
    pub has_continue: bool,
}

impl Open {
    pub fn new(always: Val) -> Self {
        let (labels, scoped, rounds, barrier_controls, effects) = Default::default();
        let (block, in_loop, atomic_reads, may_wait, has_wait_loop) = Default::default();
        let (path, nest) = (always, always);
        Self {
            block,
            labels,
            scoped,
            in_loop,
            rounds,
            most_rounds: None,
            always,
            path,
            nest,
            barrier_controls,
            effects,
            atomic_reads,
            may_wait,
            has_wait_loop,
        }
    }

    pub fn note_access(&mut self, kind: AccessKind, args: &[Val], has_result: bool) {
        self.atomic_reads += usize::from(kind.is_atomic() && has_result);
        if kind.is_write() && !self.rounds.is_empty() {
            self.effects.extend(args.iter().chain([&self.nest]).map(|&value| (value, false)));
        }
    }
}

impl Expander<'_> {
    pub(super) fn kernel(&mut self) {
        let mut has_loop = false;
        self.kernel.body.walk(&mut |instruction| {
            has_loop |= instruction.op.is_loop();
            self.open.may_wait |=
                has_loop && instruction.operands.iter().any(|it| it.ty.storage().is_atomic());
        });
        // The prologue and the entry hold only what `source` puts there.
        for depth in 0..2 {
            let (carried, results) = Default::default();
            self.graph.loops.push(Loop {
                parent: 0,
                depth,
                preheader: PROLOGUE,
                last_block: 0,
                carried,
                results,
            });
            self.open.in_loop = depth;
            let label = self.label();
            self.start_block(label);
        }
        let body = self.label();
        self.end_block(Exit::Jump(body));
        self.start_block(body);
        self.region(&self.kernel.body);
        self.close_scope(0);
        let (labels, last) = (&self.open.labels, self.open.block);
        self.graph.loops[..2].iter_mut().for_each(|outer| outer.last_block = last);
        self.graph
            .blocks
            .iter_mut()
            .for_each(|block| block.exit = block.exit.map(|it| it, |label| labels[label]));
    }

    pub(super) fn label(&mut self) -> usize {
        self.open.labels.push(0);
        self.open.labels.len() - 1
    }

    pub(super) fn start_block(&mut self, label: usize) {
        self.open.block = self.graph.blocks.len();
        self.open.labels[label] = self.open.block;
        self.open.scoped.push(self.open.block);
        self.graph.blocks.push(Block {
            nodes: Vec::new(),
            exit: Exit::End,
            in_loop: self.open.in_loop,
            scope_end: 0,
        });
    }

    pub(super) fn end_block(&mut self, exit: Exit<Val>) {
        self.graph.blocks[self.open.block].exit = exit;
    }

    pub(super) fn close_scope(&mut self, mark: usize) {
        self.open.scoped.drain(mark..).for_each(|block| self.graph.blocks[block].scope_end = self.open.block);
    }

    /// Starts the block at `label`, in a scope of its own.
    pub(super) fn scope(&mut self, label: usize, build: impl FnOnce(&mut Self)) {
        let mark = self.open.scoped.len();
        self.start_block(label);
        build(self);
        self.close_scope(mark);
    }

    /// Ends the block with a branch, and returns the labels for where the condition holds and where not.
    pub(super) fn branch(&mut self, condition: Val) -> (usize, usize) {
        let (yes, no) = (self.label(), self.label());
        self.end_block(Exit::Branch { condition, yes, no, location: self.location });
        (yes, no)
    }

    pub(super) fn barrier(&mut self) {
        let next = self.label();
        self.open.barrier_controls.push(self.open.nest);
        self.end_block(Exit::Barrier { next, location: self.location });
        self.start_block(next);
    }

    /// Returns what the region yields, or `None` if it has jumped away.
    pub(super) fn region(&mut self, region: &Region) -> Option<Vals> {
        let (last, body) = region.body.split_last().expect("a region has a terminator");
        body.iter().for_each(|instruction| self.instruction(instruction));
        self.location = last.location;
        let values = self.read_all(&last.operands);
        if last.op != Op::Yield || !values.is_empty() {
            self.probe(last.op, &last.operands, &[]);
        }
        if last.op == Op::Yield {
            return Some(values);
        }
        match (last.op, self.open.rounds.last().cloned()) {
            (Op::Break, Some(round)) => {
                self.graph.depend(round.leave_control, self.open.path, Link::Flatten);
                self.assign(&round.results, &values, round.leave_control);
                self.end_block(Exit::Jump(round.exit));
            }
            (Op::Continue, Some(round)) => {
                self.open.rounds.last_mut().into_iter().for_each(|round| round.has_continue = true);
                self.graph.depend(round.continue_control, self.open.path, Link::Flatten);
                self.assign(&round.carried, &values, round.continue_control);
                self.end_block(Exit::Jump(round.latch));
            }
            (op, _) => {
                self.open.effects.push((self.open.nest, true));
                if op == Op::Unreachable {
                    self.push(Kind::Unreachable, &[], &[]);
                }
            }
        }
        None
    }

    /// Expands a region that ends by yielding, in the current block.
    pub(super) fn inline(&mut self, region: &Region) -> Vals {
        self.region(region).expect("it was verified to yield")
    }

    /// Sets all of `cells` at once.
    pub(super) fn assign(&mut self, cells: &[Val], values: &[Val], control: Val) {
        let own = cells.iter().min().zip(cells.iter().max());
        let mut moves = Vec::with_capacity(cells.len());
        for (&cell, &value) in cells.iter().zip(values).filter(|(cell, value)| cell != value) {
            let may_be_overwritten = own.is_some_and(|(first, last)| (first..=last).contains(&&value));
            moves.push((cell, if may_be_overwritten { self.snapshot(value) } else { value }));
        }
        for (cell, value) in moves {
            self.graph.depend(cell, value, Link::Keep);
            self.graph.depend(cell, control, Link::Flatten);
            self.push(Kind::Assign { control }, &[value], &[cell]);
        }
    }

    /// A copy that stays where it is made.
    pub(super) fn snapshot(&mut self, value: Val) -> Val {
        let copy = self.derive(self.graph.class(value).bits_type(), Shape::Uniform, &[]);
        self.assign(&[copy], &[value], self.open.always);
        copy
    }

    pub(super) fn cells(&mut self, types: &[ElemType]) -> Vals {
        types.iter().map(|&elem| self.derive(elem, Shape::Uniform, &[])).collect()
    }

    pub(super) fn control(&mut self, instruction: &Instruction) {
        let Instruction { op, operands, regions, results, attribute, .. } = instruction;
        let is_small = || regions.iter().map(|it| it.body.len()).sum::<usize>() <= MOST_SPECULATED;
        let is_flat = || regions.iter().flat_map(|it| &it.body).all(|it| it.regions.is_empty());
        // Waiting units wake at the ends of blocks, so where there may be any, both engines need the same blocks.
        let may_speculate = self.settings.is_fast && !self.open.may_wait;
        let values = match op {
            _ if op.is_loop() => self.source_loop(instruction),
            Op::If
                if may_speculate
                    && !results.is_empty()
                    && is_small()
                    && is_flat()
                    && pass::is_speculatable(instruction) =>
            {
                self.both_arms(instruction)
            }
            _ => {
                self.probe(*op, operands, &[]);
                let cases = if let Attribute::Cases(cases) = attribute { &**cases } else { &[] };
                self.arms(instruction, cases)
            }
        };
        self.bind(results, &values);
        self.location = instruction.location;
        if !results.is_empty() {
            self.probe(Op::Yield, &[], results);
        }
    }

    fn both_arms(&mut self, Instruction { operands, regions, results, location, .. }: &Instruction) -> Vals {
        let condition = self.read_one(&operands[0]);
        let (then, otherwise) = (self.inline(&regions[0]), self.inline(&regions[1]));
        self.location = *location;
        let mut chosen = Vals::new();
        for (at, elem) in carriers(results).into_iter().enumerate() {
            let (func, args) = (Func::new(Op::Select, elem, elem), [condition, then[at], otherwise[at]]);
            chosen.push(self.derive(elem, Shape::Uniform, &args));
            let kind =
                if self.settings.has_checks { Kind::Choose(func, at == 0) } else { Kind::Compute(func) };
            self.push(kind, &args, &chosen[at..]);
        }
        chosen
    }

    /// An `if`, which has no cases, or a `switch`.
    fn arms(
        &mut self,
        Instruction { operands, regions, results, location, .. }: &Instruction,
        cases: &[Vec<u64>],
    ) -> Vals {
        let (subject, elem) = (self.read_one(&operands[0]), operands[0].ty.elem());
        let (cells, join, mark) = (self.cells(&carriers(results)), self.label(), self.open.scoped.len());
        let (path, nest) = (self.open.path, self.open.nest);
        (self.open.path, self.open.nest) = (
            self.derive(Bool, Shape::Uniform, &[path, subject]),
            self.derive(Bool, Shape::Uniform, &[nest, subject]),
        );
        let control = self.derive(Bool, Shape::Uniform, &[subject]);
        for (position, region) in regions.iter().enumerate() {
            let arm = |this: &mut Self| {
                if let Some(values) = this.region(region) {
                    this.assign(&cells, &values, control);
                    this.end_block(Exit::Jump(join));
                }
            };
            if position + 1 == regions.len() {
                arm(self);
                break;
            }
            self.location = *location;
            let condition = cases.get(position).map_or(subject, |case| self.is_one_of(elem, subject, case));
            let (yes, no) = self.branch(condition);
            self.scope(yes, arm);
            self.start_block(no);
        }
        self.close_scope(mark);
        (self.open.path, self.open.nest) = (path, nest);
        self.start_block(join);
        cells
    }

    fn is_one_of(&mut self, elem: ElemType, subject: Val, case: &[u64]) -> Val {
        let mut tests = Vals::new();
        for &bits in case {
            let value = self.constant(elem, bits);
            tests.push(self.apply(Op::Eq, elem, &[subject, value]));
        }
        tests[1..].iter().fold(tests[0], |any, &test| self.total(Op::Or, Bool, &[any, test]))
    }
}
