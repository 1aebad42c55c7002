//! Watches a cube run, and writes down what other cubes must do too.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::mem::{replace, take};

use smallvec::SmallVec;

use super::memory::Arrays;
use super::motion::{STEADY, Slopes};
use super::segment::{Segment, Touched};
use super::{Entry, Handover, Restore, Role, Tape};
use crate::check::Flow;
use crate::engine::{ACTIVE, Machine, Mask, Reg};
use crate::program::Exit;
use crate::step::chain::{ChainOp, Linker, Operand};

/// A longer tape would not stay in the cache. The cube's rest then runs as blocks.
const MOST_BYTES: usize = 1 << 20;
/// What watching a step counts as, so that an endless loop of dropped ones ends the tape too.
const STEP_BYTES: usize = 16;

/// Where a register's value is when the tape plays.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    Own,
    /// The step that gave it was dropped.
    Nowhere,
    /// The same, and this register keeps what it was in the recorded cube.
    Copy(Reg),
    /// For the ops of the open segment, it is still where it was loaded from.
    Site(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Value {
    /// `None` if it depends on data, or on the cube in some other way.
    pub slopes: Option<Slopes>,
    pub home: Home,
}

impl Value {
    pub const UNKNOWN: Self = Self { slopes: None, home: Home::Own };
}

pub(super) struct Recorder {
    pub tape: Tape,
    /// By register.
    pub values: Vec<Value>,
    pub segment: Segment,
    /// The registers that may have a site as their home.
    pub loaded: Vec<Reg>,
    pub arrays: Arrays,
    pub bytes: usize,
    linker: Linker,
    /// The active lanes here, and as the tape so far leaves them.
    active: (Mask, Mask),
    /// How many unchecked accesses came before the last barrier.
    before_barrier: usize,
    owes_barrier: bool,
    dropped: usize,
}

impl Recorder {
    pub fn new(m: &Machine<'_>, is_checked: Vec<bool>) -> Self {
        let mut tape = Tape { batch: m.batch, ..Tape::default() };
        tape.motions.cube = m.cube;
        Self {
            tape,
            // Each holds what the prologue gave it, or nothing.
            values: vec![Value { slopes: Some(STEADY), home: Home::Own }; m.program.registers.len()],
            segment: Segment::default(),
            loaded: Vec::new(),
            arrays: Arrays::new(m, is_checked),
            bytes: 0,
            linker: Linker::default(),
            active: (Mask::NONE, m.active.mask),
            before_barrier: 0,
            owes_barrier: false,
            dropped: 0,
        }
    }

    /// Runs the steps of `block`. If the tape ends there, returns the first that it has not run.
    pub fn watch(&mut self, block: usize, m: &mut Machine<'_>) -> Option<usize> {
        if replace(&mut self.active.0, m.active.mask) != m.active.mask {
            self.values[ACTIVE.0 as usize].home = Home::Nowhere;
        }
        let (steps, exit) = (m.program.blocks[block].steps.clone(), m.program.blocks[block].exit);
        for step in steps.clone() {
            self.bytes += STEP_BYTES;
            if self.bytes > MOST_BYTES || m.taint.is_on {
                return Some(step);
            }
            self.note((block, step), m);
            m.program.steps[step].run(m);
            self.arrays.look_at(&m.program.roles[step], m);
        }
        self.bytes += STEP_BYTES;
        let goes_on = match exit {
            _ if self.bytes > MOST_BYTES || m.taint.is_on => false,
            Exit::Branch { condition, .. } if self.slopes(condition).is_none() => {
                m.verdict(condition).is_some_and(|holds| {
                    let handover = self.handover(block, steps.end, m);
                    self.push(Entry::Expect(condition, holds, Box::new(handover)), m);
                    true
                })
            }
            Exit::Barrier { .. } => {
                let is_whole = m.active.mask == m.everyone;
                if is_whole {
                    (self.before_barrier, self.owes_barrier) = (self.tape.unchecked.len(), m.races.is_some());
                }
                is_whole
            }
            Exit::End => m.scheduler.has_parked(),
            _ => true,
        };
        (!goes_on).then_some(steps.end)
    }

    /// Ends the tape ahead of `step`. Returns it if it is of use, and which arrays each cube must check.
    pub fn finish(
        mut self,
        block: usize,
        step: usize,
        m: &mut Machine<'_>,
    ) -> (Option<(Tape, Handover)>, Vec<bool>) {
        let own = &m.program.blocks[block];
        let has_ended = step == own.steps.end && matches!(own.exit, Exit::End) && !m.scheduler.has_parked();
        // Nothing reads a cube's registers after its end, nor the shadows of its own memory.
        if has_ended {
            self.values.fill(Value::UNKNOWN);
        }
        let mut end = self.handover(block, step, m);
        if has_ended {
            end.unchecked = (0, 0);
        }
        let is_sound = !m.taint.is_on && self.arrays.are_proved(m);
        let is_of_use = is_sound && self.dropped > end.restores.len();
        (is_of_use.then_some((self.tape, end)), self.arrays.is_checked)
    }

    pub fn slopes(&self, reg: Reg) -> Option<Slopes> {
        self.values[reg.0 as usize].slopes
    }

    /// Before the step runs.
    fn note(&mut self, (block, step): (usize, usize), m: &mut Machine<'_>) {
        let Flow { args, outs, .. } = &m.program.flows[step];
        let may_taint = match &m.program.roles[step] {
            Role::Chain(ops) => return self.chain(ops, m),
            Role::CubePos(axis) => {
                let slopes = core::array::from_fn(|own| i32::from(own == *axis && m.geometry.cubes[own] > 1));
                return self.drop_step(outs, slopes);
            }
            Role::Compute(func) => {
                let known: Option<SmallVec<[_; 3]>> =
                    args.iter().map(|&arg| Some((arg, self.slopes(arg)?))).collect();
                let slopes = known.and_then(|known| match known.iter().all(|(_, it)| *it == STEADY) {
                    true => Some(STEADY),
                    false => self.tape.motions.follow(*func, &known, m),
                });
                // Only a comparison makes a value of each lane from ones that move.
                match slopes.filter(|&slopes| slopes == STEADY || !m.registers.is_varying(outs[0])) {
                    Some(slopes) => return self.drop_step(outs, slopes),
                    None => false,
                }
            }
            Role::Birth if self.slopes(args[1]) == Some(STEADY) => return self.drop_step(&[], STEADY),
            Role::Access(target, is_last) if self.settle(step, target, *is_last, m) => return,
            Role::Access(target, _) => {
                self.arrays.check(m.program.tables.accesses[target.id].array);
                !outs.is_empty()
            }
            Role::Reset(array) => {
                self.arrays.reset(*array);
                false
            }
            Role::Birth | Role::Other => true,
        };
        self.keep(Entry::Step(step), args, outs, m);
        if may_taint && m.program.has_checks() {
            let handover = self.handover(block, step + 1, m);
            self.push(Entry::ExpectDefined(Box::new(handover)), m);
        }
    }

    pub fn drop_step(&mut self, outs: &[Reg], slopes: Slopes) {
        let value = Value { slopes: Some(slopes), home: Home::Nowhere };
        outs.iter().for_each(|out| self.values[out.0 as usize] = value);
        self.dropped += 1;
    }

    /// An entry that runs a step, which reads `args` and writes `outs`.
    pub fn keep(&mut self, entry: Entry, args: &[Reg], outs: &[Reg], m: &mut Machine<'_>) {
        args.iter().for_each(|&arg| self.bring_home(arg, m));
        self.push(entry, m);
        outs.iter().for_each(|out| self.values[out.0 as usize] = Value::UNKNOWN);
    }

    /// An entry that runs on the lanes that are active now, after all that came before.
    fn push(&mut self, entry: Entry, m: &Machine<'_>) {
        self.catch_up();
        if replace(&mut self.active.1, m.active.mask) != m.active.mask {
            self.tape.entries.push(Entry::Activate(Box::new(m.active.mask)));
        }
        self.bytes += size_of::<Entry>();
        self.tape.entries.push(entry);
    }

    fn catch_up(&mut self) {
        self.close_segment();
        if take(&mut self.owes_barrier) {
            self.tape.entries.push(Entry::Barrier);
        }
    }

    fn close_segment(&mut self) {
        self.forget_sites();
        self.segment.touched.clear();
        if !self.segment.ops.is_empty() {
            let chain = self.linker.link(self.segment.ops.drain(..));
            self.tape.entries.push(Entry::Chain(chain, self.segment.blocks.clone()));
        }
    }

    pub fn forget_sites(&mut self) {
        for reg in self.loaded.drain(..) {
            if let home @ Home::Site(_) = &mut self.values[reg.0 as usize].home {
                *home = Home::Own;
            }
        }
    }

    /// How to set `reg`, if the tape leaves it unset.
    fn restore_of(&mut self, reg: Reg, m: &mut Machine<'_>) -> Option<Restore> {
        let Value { slopes, home } = &mut self.values[reg.0 as usize];
        if *home == Home::Nowhere {
            let before = m.registers.file().len();
            *home = Home::Copy(m.registers.add_copy(reg));
            self.bytes += m.registers.file().len() - before;
        }
        let Home::Copy(from) = *home else { return None };
        Some(Restore { to: reg, from, motion: self.tape.motions.of((*slopes)?) })
    }

    fn bring_home(&mut self, reg: Reg, m: &mut Machine<'_>) {
        // Whatever runs a step activates its lanes.
        if let Some(restore) = self.restore_of(reg, m).filter(|_| reg != ACTIVE) {
            self.close_segment();
            self.tape.entries.push(Entry::Restore(restore));
            self.values[reg.0 as usize].home = Home::Own;
        }
    }

    fn handover(&mut self, block: usize, step: usize, m: &mut Machine<'_>) -> Handover {
        self.catch_up();
        let registers = (ACTIVE.0 + 1..self.values.len() as u32).map(Reg);
        let restores: Vec<_> = registers.filter_map(|reg| self.restore_of(reg, m)).collect();
        self.bytes += size_of::<Handover>() + self.values.len() + size_of_val(&*restores);
        Handover {
            block,
            step,
            restores,
            active: m.active.mask,
            scheduler: m.scheduler.clone(),
            fuel: m.fuel,
            unchecked: (self.tape.unchecked.len(), self.before_barrier),
        }
    }

    fn chain(&mut self, ops: &[ChainOp], m: &mut Machine<'_>) {
        let is_given =
            |at: usize, arg: &Operand| ops[..at].iter().rev().take(64).any(|earlier| earlier.out == *arg);
        let is_steady = ops.iter().enumerate().all(|(at, op)| {
            let has_slopes = |arg| op_register(arg).and_then(|reg| self.slopes(reg)) == Some(STEADY);
            op.args.iter().all(|arg| has_slopes(arg) || is_given(at, arg))
        });
        for op in ops {
            match is_steady {
                true => self.drop_step(op_register(&op.out).as_slice(), STEADY),
                false => self.append(op.clone(), None, m),
            }
        }
    }

    /// Makes way for an op in the open segment.
    pub fn make_way(&mut self, is_wide: bool, touched: Option<&Touched>, m: &Machine<'_>) {
        if !self.segment.admits(&m.active.blocks, is_wide, touched) {
            self.close_segment();
            self.segment.blocks = m.active.blocks.clone();
        }
    }

    pub fn append(&mut self, mut op: ChainOp, touched: Option<Touched>, m: &mut Machine<'_>) {
        for reg in op.args.iter().filter_map(op_register) {
            if self.slopes(reg).is_some_and(|slopes| slopes != STEADY) {
                self.bring_home(reg, m);
            }
        }
        self.make_way(op.is_wide, touched.as_ref(), m);
        for arg in &mut op.args {
            let Some(reg) = op_register(arg) else { continue };
            *arg = match (self.restore_of(reg, m), self.values[reg.0 as usize].home) {
                (Some(restore), _) => Operand::Register(restore.from),
                (_, Home::Site(site)) => Operand::Site(site),
                _ => *arg,
            };
        }
        if let Some(out) = op_register(&op.out) {
            self.values[out.0 as usize] = Value::UNKNOWN;
        }
        self.bytes += 2 * STEP_BYTES;
        self.segment.touched.extend(touched);
        self.segment.ops.push(op);
    }
}

fn op_register(operand: &Operand) -> Option<Reg> {
    if let Operand::Register(reg) = operand { Some(*reg) } else { None }
}
