//! Loops as blocks, and the test that tells when one is waiting.

use alloc::vec::Vec;

use refcube_ir::ElemType::{Bool, U64};
use refcube_ir::{ElemType, Instruction, Op};

use super::control::{Open, Round};
use super::{Expander, carriers, fuel};
use crate::engine::Shape;
use crate::lower::graph::{Kind, Link, Loop, Source, Val, Vals};
use crate::program::Exit;

impl Expander<'_> {
    pub(super) fn source_loop(&mut self, instruction: &Instruction) -> Vals {
        let Instruction { op, operands, regions, results, .. } = instruction;
        let firsts = self.read_all(instruction.carried());
        self.probe(Op::Yield, instruction.carried(), &[]);
        let counter = (*op == Op::For).then(|| {
            let elem = operands[0].ty.elem();
            let bounds = self.read_all(&operands[..operands.len() - results.len()]);
            (elem, [bounds[0], bounds[1], bounds.get(2).copied().unwrap_or_else(|| self.constant(elem, 1))])
        });
        let cost = fuel::round_cost(instruction).saturating_add(1);
        let outer_rounds = self.open.most_rounds;
        if let Some((elem, bounds)) = counter.filter(|_| self.settings.is_batched) {
            self.open.most_rounds = Some(self.budget(elem, bounds, cost));
        }
        let results = self.repeat(counter, &carriers(results), &firsts, cost, |this, arguments| {
            this.bind(&regions[0].arguments, arguments);
            this.probe(*op, &[], &regions[0].arguments);
            if *op == Op::While {
                let yielded = this.inline(&regions[0]);
                this.location = instruction.location;
                this.leave_unless(yielded[0], &yielded[1..]);
            }
            this.region(&regions[regions.len() - 1])
        });
        self.open.most_rounds = outer_rounds;
        results
    }

    /// A loop of lowering's own over start, end and step, which costs no fuel.
    pub(super) fn count(&mut self, elem: ElemType, bounds: [Val; 3], body: impl FnOnce(&mut Self, Val)) {
        self.repeat(Some((elem, bounds)), &[], &[], 0, |this, arguments| {
            body(this, arguments[0]);
            Some(Vals::new())
        });
    }

    /// Leaves the innermost loop with `results` where `condition` fails.
    fn leave_unless(&mut self, condition: Val, results: &[Val]) {
        let round = self.open.rounds[self.open.rounds.len() - 1].clone();
        self.graph.depend(round.leave_control, condition, Link::Flatten);
        let (stay, leave) = self.branch(condition);
        self.scope(leave, |this| {
            this.assign(&round.results, results, round.leave_control);
            this.end_block(Exit::Jump(round.exit));
        });
        self.start_block(stay);
    }

    /// Any loop. `body` gets the counter, if there is one, and the carried values, and yields the next ones.
    fn repeat(
        &mut self,
        counter: Option<(ElemType, [Val; 3])>,
        types: &[ElemType],
        firsts: &[Val],
        cost: u64,
        body: impl FnOnce(&mut Self, &[Val]) -> Option<Vals>,
    ) -> Vals {
        let (location, before) = (self.location, self.milestone());
        let mut state = self
            .cells(&counter.iter().map(|(elem, _)| *elem).chain(types.iter().copied()).collect::<Vec<_>>());
        let starts: Vals =
            counter.iter().map(|(_, [start, ..])| *start).chain(firsts.iter().copied()).collect();
        self.assign(&state, &starts, self.open.always);
        // Below the end, adding 1 cannot wrap, nor can lowering's own steps. Any other unsigned counter wraps to less
        // than its step, and a flag for that leaves it affine.
        let may_wrap =
            |[.., step]: &[Val; 3]| cost > 0 && self.graph.values[*step as usize].constant != Some(1);
        let may_wrap = counter.as_ref().is_some_and(|(_, bounds)| may_wrap(bounds));
        let is_flagged = may_wrap && counter.is_some_and(|(elem, _)| elem.is_unsigned_int());
        let unwrapped = self.cells(&[Bool][..is_flagged.into()]);
        for &flag in &unwrapped {
            let always = self.constant(Bool, 1);
            self.assign(&[flag], &[always], self.open.always);
        }
        let continue_control = self.derive(Bool, Shape::Uniform, &[]);
        let round = Round {
            carried: state[counter.iter().len()..].into(),
            results: self.cells(types),
            leave_control: self.derive(Bool, Shape::Uniform, &[continue_control]),
            continue_control,
            latch: self.label(),
            exit: self.label(),
            has_continue: false,
        };
        let (parent, path, nest, head) = (self.open.in_loop, self.open.path, self.open.nest, self.label());
        let (depth, preheader, own) =
            (self.graph.loops[parent].depth + 1, self.open.block, self.graph.loops.len());
        self.graph.loops.push(Loop {
            parent,
            depth,
            preheader,
            last_block: 0,
            carried: state.iter().chain(&unwrapped).copied().collect(),
            results: round.results.clone(),
        });
        self.end_block(Exit::Jump(head));
        (self.open.in_loop, self.open.path) = (own, self.open.always);
        self.open.nest = self.derive(Bool, Shape::Uniform, &[nest, round.leave_control]);
        self.open.rounds.push(round.clone());

        self.scope(head, |this| {
            if let Some((elem, [_, end, _])) = counter {
                let is_below = this.apply(Op::Lt, elem, &[state[0], end]);
                let is_inside =
                    unwrapped.first().map_or(is_below, |&flag| this.total(Op::And, Bool, &[flag, is_below]));
                this.leave_unless(is_inside, &round.carried);
            }
            let mark = this.open.scoped.len();
            let next = body(this, &state);
            if let Some(next) = &next {
                this.assign(&round.carried, next, continue_control);
            }
            if this.open.rounds.pop().is_some_and(|round| round.has_continue) || next.is_none() {
                if next.is_some() {
                    this.end_block(Exit::Jump(round.latch));
                }
                // A `continue` skips the rest of the body, so the latch may share nothing with it.
                this.close_scope(mark - 1);
                this.start_block(round.latch);
            }
            this.location = location;
            if let Some((elem, [.., step])) = counter {
                let op = if may_wrap && !is_flagged { Op::SaturatingAdd } else { Op::Add };
                let next = this.total(op, elem, &[state[0], step]);
                for &flag in &unwrapped {
                    let is_past_step = this.apply(Op::Le, elem, &[step, next]);
                    this.assign(&[flag], &[is_past_step], this.open.always);
                }
                this.assign(&state[..1], &[next], this.open.always);
            }
            let stuck = this.stuck(before, round.leave_control, &mut state, this.open.labels[head]);
            this.end_block(Exit::Repeat { head, cost, stuck, location });
        });

        self.graph.loops[own].last_block = self.open.block;
        (self.open.in_loop, self.open.path, self.open.nest) = (parent, path, nest);
        self.start_block(round.exit);
        round.results
    }

    fn milestone(&self) -> Milestone {
        let Open { effects, atomic_reads, barrier_controls, .. } = &self.open;
        Milestone {
            value: self.graph.values.len() as Val,
            effects: effects.len(),
            atomic_reads: *atomic_reads,
            barriers: barrier_controls.len(),
        }
    }

    /// For a loop that may wait on another unit's atomic: whether the round that just ended changed nothing
    /// that could ever end the wait, neither memory nor any of `state` that an exit or a write depends on.
    fn stuck(&mut self, before: Milestone, leave_control: Val, state: &mut Vals, head: usize) -> Option<Val> {
        let now = self.milestone();
        if now.atomic_reads == before.atomic_reads || now.barriers != before.barriers {
            return None;
        }
        let (effects, first) = (&self.open.effects[before.effects..], before.value);
        let mut matters = alloc::vec![false; (now.value - first) as usize];
        let ends = effects.iter().filter(|(_, is_end)| *is_end).map(|(control, _)| *control);
        self.graph.mark_inputs(ends.chain([leave_control]), first, &mut matters);
        if !matters
            .iter()
            .zip(&self.graph.values[first as usize..])
            .any(|(&matters, value)| matters && value.is_external)
        {
            return None;
        }
        self.graph.mark_inputs(effects.iter().map(|(value, _)| *value), first, &mut matters);
        state.retain(|cell| matters[(*cell - first) as usize]);
        self.open.has_wait_loop = true;

        let latch = core::mem::replace(&mut self.open.block, head);
        let code = core::mem::take(&mut self.graph.blocks[head].nodes);
        let mut at_head: Vals = state.iter().map(|&cell| self.snapshot(cell)).collect();
        at_head.push(self.clock());
        self.graph.blocks[head].nodes.extend(code);
        self.open.block = latch;
        state.push(self.clock());
        let always = self.constant(Bool, 1);
        Some(at_head.iter().zip(&*state).fold(always, |all, (&old, &new)| {
            let is_same = self.apply(Op::Eq, self.graph.class(old).bits_type(), &[old, new]);
            self.total(Op::And, Bool, &[all, is_same])
        }))
    }

    fn clock(&mut self) -> Val {
        let clock = self.derive(U64, Shape::Varying, &[]);
        self.push(Kind::Source(Source::Clock), &[], &[clock]);
        clock
    }
}

/// How much had been expanded at some point.
#[derive(Clone, Copy)]
struct Milestone {
    value: Val,
    effects: usize,
    atomic_reads: usize,
    barriers: usize,
}
