//! What a recorder knows of each register, and where its value is when the tape plays.

use smallvec::SmallVec;

use super::motion::{STEADY, Slopes};
use super::parts::{Content, Work};
use super::record::Recorder;
use super::{Entry, Restore};
use crate::engine::{ACTIVE, Machine, Reg, Shape};

#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Own,
    /// The step that gave it was dropped.
    Nowhere,
    /// The same, and this register has it: if it has slopes, as it was in the recorded cube.
    Copy(Reg),
    /// It is still where it was to be loaded from.
    Site(u32),
}

#[derive(Clone, Copy)]
pub struct Value {
    /// `None` if it depends on data, or on the cube in some other way.
    pub slopes: Option<Slopes>,
    pub home: Home,
    pub content: Content,
}

impl Recorder {
    pub(super) fn value(&mut self, reg: Reg) -> &mut Value {
        &mut self.values[reg.0 as usize]
    }

    pub(super) fn slopes(&self, reg: Reg) -> Option<Slopes> {
        self.values[reg.0 as usize].slopes
    }

    /// Gives `reg` a value that is like no other.
    pub(super) fn set(&mut self, reg: Reg, slopes: Option<Slopes>, home: Home) {
        *self.value(reg) = Value { slopes, home, content: self.parts.fresh() };
    }

    /// Notes that the tape runs elementwise `work` on `args`, or else work that may tell lanes apart. Returns what it gives.
    pub(super) fn read(&mut self, work: Option<Work>, args: &[Reg], m: &Machine<'_>) -> Content {
        let is_uniform = |reg: Reg| m.registers.class(reg).shape == Shape::Uniform;
        let is_blind = |&reg: &Reg| self.slopes(reg).is_none_or(|slopes| slopes == STEADY && is_uniform(reg));
        self.tape.is_blind &= work.is_some() && m.active.mask == m.everyone && args.iter().all(is_blind);
        let args: SmallVec<_, 4> =
            args.iter().map(|&reg| (self.value(reg).content, is_uniform(reg))).collect();
        match work.filter(|_| m.active.mask == m.everyone) {
            Some(work) => self.parts.result(work, &args),
            None => {
                self.parts.is_spoilt |= args.iter().any(|(content, _)| content.part.is_some());
                self.parts.fresh()
            }
        }
    }

    /// How to set `reg`, if the tape leaves it unset.
    pub(super) fn restore_of(&mut self, reg: Reg, m: &mut Machine<'_>) -> Option<Restore> {
        if self.value(reg).home == Home::Nowhere {
            self.value(reg).home = Home::Copy(self.add_copy(reg, m));
        }
        let Value { slopes, home: Home::Copy(from), .. } = *self.value(reg) else { return None };
        Some(Restore { to: reg, from, motion: self.tape.motions.of(slopes.unwrap_or(STEADY)) })
    }

    pub(super) fn bring_home(&mut self, reg: Reg, m: &mut Machine<'_>) {
        // Whatever runs a step activates its lanes.
        if reg != ACTIVE
            && let Some(restore) = self.restore_of(reg, m)
        {
            self.close_segment(false, m);
            self.tape.entries.push(Entry::Restore(restore));
            self.value(reg).home = Home::Own;
        }
    }

    /// A chain can read a copy only if that is the same in every cube.
    pub(super) fn bring_home_if_moving(&mut self, reg: Reg, m: &mut Machine<'_>) {
        if self.slopes(reg).is_some_and(|slopes| slopes != STEADY) {
            self.bring_home(reg, m);
        }
    }

    /// Keeps what the last entry gave `reg`, for the rest of the tape, in the register that it returns.
    pub(super) fn save(&mut self, reg: Reg, m: &mut Machine<'_>) -> Reg {
        let (to, motion) = (self.add_copy(reg, m), self.tape.motions.of(STEADY));
        self.tape.entries.push(Entry::Restore(Restore { to, from: reg, motion }));
        to
    }

    fn add_copy(&mut self, reg: Reg, m: &mut Machine<'_>) -> Reg {
        let (before, copy) = (m.registers.file().len(), m.registers.add_copy(reg));
        self.bytes += m.registers.file().len() - before;
        copy
    }
}
