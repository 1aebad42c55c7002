//! Watches a cube run, and writes down what other cubes must do too.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::{replace, take};

use smallvec::SmallVec;

use super::arrays::Arrays;
use super::motion::{STEADY, Slopes};
use super::parts::{Parts, Work};
use super::registers::{Home, Value};
use super::segment::Segment;
use super::{Entry, Handover, Lessons, Role, Tape};
use crate::check::Flow;
use crate::engine::{ACTIVE, Active, Machine, Mask, Reg};
use crate::program::Exit;
use crate::scalar::Func;
use crate::step::chain::{Action, ChainOp, Operand};

/// Of a recording, for each thread. The cube's rest then runs as blocks, which tests should see too.
const MOST_BYTES: usize = if cfg!(debug_assertions) { 1 << 17 } else { 1 << 23 };
/// What watching a step counts as, so that an endless loop of dropped ones ends the tape too.
pub const STEP_BYTES: usize = 16;

pub(super) struct Recorder {
    pub tape: Tape,
    /// By register.
    pub values: Vec<Value>,
    pub segment: Segment,
    pub arrays: Arrays,
    pub parts: Parts,
    pub bytes: usize,
    /// Whether some chain runs column by column.
    pub has_columns: bool,
    /// The active lanes here, and as the tape so far leaves them.
    active: (Mask, Mask),
    /// How many unchecked accesses came before the last barrier.
    before_barrier: usize,
    owes_barrier: bool,
    dropped: usize,
}

impl Recorder {
    pub fn new(m: &Machine<'_>, Lessons { is_checked, deals_vectors }: Lessons) -> Self {
        let (mut tape, mut parts) =
            (Tape { batch: m.batch, is_blind: true, ..Tape::default() }, Parts::new(!deals_vectors));
        tape.motions.cube = m.cube;
        // Each holds what the prologue gave it, or nothing.
        let first = |_| Value { slopes: Some(STEADY), home: Home::Own, content: parts.fresh() };
        Self {
            tape,
            values: m.program.registers.iter().map(first).collect(),
            segment: Segment::default(),
            arrays: Arrays::new(m, is_checked),
            parts,
            bytes: 0,
            has_columns: false,
            active: (Mask::NONE, m.active.mask),
            before_barrier: 0,
            owes_barrier: false,
            dropped: 0,
        }
    }

    /// Runs the steps of `block`. If the tape ends there, returns the first that it has not run.
    pub fn watch(&mut self, block: usize, m: &mut Machine<'_>) -> Option<usize> {
        if replace(&mut self.active.0, m.active.mask) != m.active.mask {
            self.set(ACTIVE, Some(STEADY), Home::Nowhere);
        }
        let (steps, exit) = (m.program.blocks[block].steps.clone(), m.program.blocks[block].exit);
        for step in steps.clone() {
            if !self.goes_on(m) || matches!(m.program.roles[step], Role::Last) {
                return Some(step);
            }
            self.note((block, step), m);
            m.program.steps[step].run(m);
            self.arrays.look_at(&m.program.roles[step], m);
        }
        let goes_on = match exit {
            _ if !self.goes_on(m) => false,
            Exit::Branch { condition, .. } if self.slopes(condition).is_none() => {
                m.verdict(condition).is_some_and(|holds| {
                    let handover = self.handover(block, steps.end, m);
                    self.keep(Entry::Expect(condition, holds, Box::new(handover)), None, &[], &[], m);
                    true
                })
            }
            Exit::Barrier { .. } if m.active.mask == m.everyone => {
                (self.before_barrier, self.owes_barrier) = (self.tape.unchecked.len(), m.races.is_some());
                true
            }
            Exit::Barrier { .. } => false,
            Exit::End => !m.scheduler.parked().is_empty(),
            _ => true,
        };
        (!goes_on).then_some(steps.end)
    }

    fn goes_on(&mut self, m: &Machine<'_>) -> bool {
        self.bytes += STEP_BYTES;
        self.bytes <= MOST_BYTES && !m.taint.is_on && !self.parts.is_spoilt
    }

    /// Ends the tape ahead of `step`, and returns it if it is of use.
    pub fn finish(
        mut self,
        block: usize,
        step: usize,
        m: &mut Machine<'_>,
    ) -> (Option<(Tape, Handover)>, Lessons) {
        let own = &m.program.blocks[block];
        self.tape.is_whole =
            step == own.steps.end && matches!(own.exit, Exit::End) && m.scheduler.parked().is_empty();
        let is_at_last = own.steps.contains(&step) && matches!(m.program.roles[step], Role::Last);
        self.tape.is_longest = self.tape.is_whole || self.bytes > MOST_BYTES || is_at_last;
        // Nothing reads a cube's registers after its end, nor the shadows of its own memory.
        if self.tape.is_whole {
            (0..self.values.len() as u32).for_each(|reg| self.set(Reg(reg), None, Home::Own));
            self.close_segment(true, m);
        }
        let mut end = self.handover(block, step, m);
        if self.tape.is_whole {
            // The next cube starts with all lanes.
            (end.unchecked, end.active) = ((0, 0), Active::of(m.everyone));
        }
        // Columns are other tiles than those that the parts of a vector are laid out for.
        self.parts.is_spoilt |= self.has_columns && self.parts.is_used;
        self.tape.is_blind &=
            self.tape.is_whole && !self.has_columns && m.program.batch_lanes > 0 && m.batch == 1;
        self.tape.is_blind &= self.tape.sites.go_on_across(&self.tape.motions);
        self.tape.sites.follow_only(self.tape.entries.iter().flat_map(Entry::sites));
        let is_sound = !m.taint.is_on && !self.parts.is_spoilt && self.arrays.are_proved(m);
        let is_of_use = is_sound && self.dropped > end.restores.len();
        let deals_vectors = self.parts.is_spoilt;
        (is_of_use.then_some((self.tape, end)), Lessons { is_checked: self.arrays.is_checked, deals_vectors })
    }

    /// Before the step runs.
    fn note(&mut self, (block, step): (usize, usize), m: &mut Machine<'_>) {
        let Flow { args, outs, .. } = &m.program.flows[step];
        let may_taint = match &m.program.roles[step] {
            Role::Chain(ops) => return self.chain(&m.program.chain_ops[ops.clone()], m),
            Role::Compute(func) => return self.compute(step, *func, m),
            Role::CubePos(axis) => {
                let slopes = core::array::from_fn(|own| i32::from(own == *axis && m.geometry.cubes[own] > 1));
                return self.drop_step(outs, slopes);
            }
            Role::Birth if self.slopes(args[1]) == Some(STEADY) => return self.drop_step(&[], STEADY),
            Role::Access(target, dying) if self.settle(step, target, *dying, m) => return,
            Role::Access(target, _) => {
                self.arrays.check(m.program.tables.accesses[target.id].array);
                !outs.is_empty()
            }
            Role::Reset(array) => {
                self.arrays.reset(*array);
                false
            }
            Role::Birth | Role::Last | Role::Other => true,
        };
        self.keep(Entry::Step(step), None, args, outs, m);
        if may_taint && m.program.has_checks() {
            let handover = self.handover(block, step + 1, m);
            self.tape.entries.push(Entry::ExpectDefined(Box::new(handover)));
        }
    }

    fn compute(&mut self, step: usize, func: Func, m: &mut Machine<'_>) {
        let Flow { args, outs, .. } = &m.program.flows[step];
        let known: Option<SmallVec<_, 3>> = args.iter().map(|&arg| Some((arg, self.slopes(arg)?))).collect();
        let slopes = known.and_then(|known| match known.iter().all(|(_, slopes)| *slopes == STEADY) {
            true => Some(STEADY),
            false => self.tape.motions.follow(func, &known, m),
        });
        // A varying register cannot be moved to another cube.
        match slopes.filter(|&slopes| slopes == STEADY || !m.registers.is_varying(outs[0])) {
            Some(slopes) => self.drop_step(outs, slopes),
            None => self.keep(Entry::Step(step), Some(Work::Step(func)), args, outs, m),
        }
    }

    fn chain(&mut self, ops: &[ChainOp], m: &mut Machine<'_>) {
        let mut ops = ops.to_vec();
        // With every lane here, a merge is a copy.
        for op in ops.iter_mut().filter(|op| op.args.last() == Some(&Operand::Register(ACTIVE))) {
            if m.active.mask == m.everyone {
                op.action = Action::Take;
                op.args.truncate(1);
            }
        }
        let is_steady = ops.iter().enumerate().all(|(at, op)| {
            let is_given = |arg: &Operand| ops[..at].iter().rev().take(64).any(|earlier| earlier.out == *arg);
            op.args
                .iter()
                .all(|arg| arg.register().and_then(|reg| self.slopes(reg)) == Some(STEADY) || is_given(arg))
        });
        for op in ops {
            match is_steady {
                true => self.drop_step(op.out.register().as_slice(), STEADY),
                false => self.append(op, m),
            }
        }
    }

    pub fn drop_step(&mut self, outs: &[Reg], slopes: Slopes) {
        outs.iter().for_each(|&out| self.set(out, Some(slopes), Home::Nowhere));
        self.dropped += 1;
    }

    /// An entry that runs on the active lanes, reads `args` and writes `outs`. `work` is as for [`Self::read`].
    pub fn keep(
        &mut self,
        entry: Entry,
        work: Option<Work>,
        args: &[Reg],
        outs: &[Reg],
        m: &mut Machine<'_>,
    ) {
        let content = self.read(work, args, m);
        args.iter().for_each(|&arg| self.bring_home(arg, m));
        self.catch_up(m);
        if replace(&mut self.active.1, m.active.mask) != m.active.mask {
            self.tape.entries.push(Entry::Activate(Box::new(Active::of(m.active.mask))));
        }
        self.bytes += size_of::<Entry>();
        self.tape.entries.push(entry);
        outs.iter().for_each(|&out| self.set(out, None, Home::Own));
        outs.iter().take(1).for_each(|&out| self.value(out).content = content);
    }

    fn catch_up(&mut self, m: &Machine<'_>) {
        self.close_segment(false, m);
        if take(&mut self.owes_barrier) {
            self.tape.entries.push(Entry::Barrier);
        }
    }

    fn handover(&mut self, block: usize, step: usize, m: &mut Machine<'_>) -> Handover {
        self.catch_up(m);
        self.parts.is_spoilt |= self.values.iter().any(|value| value.content.part.is_some());
        let registers = (ACTIVE.0 + 1..self.values.len() as u32).map(Reg);
        let restores: Vec<_> = registers.filter_map(|reg| self.restore_of(reg, m)).collect();
        self.bytes += size_of::<Handover>() + self.values.len() + size_of_val(&*restores);
        Handover {
            block,
            step,
            restores,
            active: Active::of(m.active.mask),
            parked: m.scheduler.parked().into(),
            fuel: m.fuel,
            unchecked: (self.tape.unchecked.len(), self.before_barrier),
        }
    }
}
