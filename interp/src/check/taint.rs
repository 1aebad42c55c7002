//! Undefined values in registers.
//!
//! Until the first one appears in a cube, steps run with no shadow work at all.

use alloc::vec::Vec;

use refcube_ir::{Location, Op};

use crate::engine::{Machine, Mask, Reg, Regs, ones};
use crate::room::Room;
use crate::scalar::Func;

/// Why a value is undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A variable that nothing was assigned to, or the op `undefined`.
    Declared,
    Unwritten {
        array: usize,
        index: u64,
    },
    /// A load that was a fault.
    OutOfBounds,
    Division,
    Shift,
    FloatToInt,
    Shuffle,
    Broadcast,
}

/// Where and why an undefined value was born.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub cause: Cause,
    pub location: Location,
    /// Whether it has only been moved since.
    pub is_unchanged: bool,
}

impl Origin {
    pub fn new(cause: Cause, location: Location) -> Self {
        Self { cause, location, is_unchanged: true }
    }

    /// Of a value that was computed from this one.
    pub fn mixed(self) -> Self {
        Self { is_unchanged: false, ..self }
    }
}

/// How a step's result gets its definedness.
#[derive(Clone, Copy)]
pub enum Rule {
    /// The step sees to it.
    Own,
    /// Undefined if any operand is.
    Mix,
    Copy,
    /// As `Mix`, unless a defined operand has these bits, which settle the result.
    Absorb(u64),
    Select,
    /// A `select` that stands for a branch, whose undefined condition is reported here if anywhere.
    Choose(Option<Location>),
}

impl Rule {
    pub fn of(func: Func) -> Self {
        match func.op {
            Op::Select => Self::Select,
            Op::And | Op::Mul if !func.ty.is_float() => Self::Absorb(0),
            Op::Or => Self::Absorb(func.ty.mask()),
            Op::Reinterpret => Self::Copy,
            _ => Self::Mix,
        }
    }
}

pub struct Flow {
    pub rule: Rule,
    pub args: Regs,
    pub outs: Regs,
}

#[derive(Clone, Default)]
struct Shadow {
    undefined: Mask,
    /// By lane, as far as any was ever undefined.
    origins: Vec<Origin>,
}

#[derive(Default)]
pub struct Taint {
    /// Whether any register of this cube has held an undefined value.
    pub is_on: bool,
    /// By register, as far as any was ever undefined.
    shadows: Vec<Shadow>,
    pub room: Room,
}

impl Taint {
    #[inline(always)]
    pub fn reset(&mut self) {
        if core::mem::take(&mut self.is_on) {
            self.shadows.iter_mut().for_each(|shadow| shadow.undefined = Mask::NONE);
        }
    }

    #[inline(always)]
    pub fn undefined(&self, reg: Reg) -> Mask {
        self.shadows.get(reg.0 as usize).map_or(Mask::NONE, |shadow| shadow.undefined)
    }

    pub fn origin(&self, reg: Reg, lane: usize) -> Option<Origin> {
        self.shadows
            .get(reg.0 as usize)
            .filter(|shadow| shadow.undefined.contains(lane))
            .map(|shadow| shadow.origins[lane])
    }

    /// The origin in the lowest undefined lane of those that `bits` picks from `start` on.
    pub fn first_among(&self, reg: Reg, start: usize, bits: u64) -> Option<Origin> {
        ones(self.undefined(reg).window(start..start + 64) & bits)
            .next()
            .and_then(|at| self.origin(reg, start + at))
    }

    pub fn define(&mut self, reg: Reg, lanes: Mask) {
        if let Some(shadow) = self.shadows.get_mut(reg.0 as usize) {
            shadow.undefined = shadow.undefined - lanes;
        }
    }

    pub fn set(&mut self, reg: Reg, lane: usize, origin: Option<Origin>) {
        let Some(origin) = origin else {
            return self
                .shadows
                .get_mut(reg.0 as usize)
                .into_iter()
                .for_each(|shadow| shadow.undefined.remove(lane));
        };
        self.is_on = true;
        if let Some(shadow) = self.room.reach(&mut self.shadows, reg.0 as usize, Shadow::default())
            && let Some(place) = self.room.reach(&mut shadow.origins, lane, origin)
        {
            *place = origin;
            shadow.undefined.insert(lane);
        }
    }

    /// Makes `lanes` undefined. One that is so already keeps its earlier origin.
    pub fn add(&mut self, reg: Reg, lanes: Mask, origin: Origin) {
        (lanes - self.undefined(reg)).for_each(|lane| self.set(reg, lane, Some(origin)));
    }
}

impl Machine<'_> {
    /// Runs before the step of `flow`, while its operands are still intact.
    pub fn spread_undefined(&mut self, Flow { rule, args, outs }: &Flow) {
        let (&[out], false) = (&**outs, matches!(rule, Rule::Own)) else { return };
        if let Rule::Choose(Some(location)) = rule {
            self.require_defined_condition(args[0], *location);
        }
        let doubtful =
            args.iter().fold(Mask::NONE, |any, &arg| any | self.taint.undefined(arg)) & self.active.mask;
        doubtful.for_each(|lane| {
            let origin = |at: usize| self.taint.origin(args[at], lane);
            let bits = |at: usize| self.registers.value(args[at], lane, &self.geometry);
            let chosen = || origin(if bits(0) != 0 { 1 } else { 2 });
            let result = match *rule {
                Rule::Copy => origin(0),
                Rule::Select => origin(0).map(Origin::mixed).or_else(chosen),
                Rule::Choose(_) => chosen(),
                Rule::Absorb(settling) if (0..2).any(|at| origin(at).is_none() && bits(at) == settling) => {
                    None
                }
                _ => (0..args.len()).find_map(origin).map(Origin::mixed),
            };
            self.taint.set(out, lane, result);
        });
        self.taint.define(out, self.active.mask - doubtful);
    }
}
