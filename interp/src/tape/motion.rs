//! Integers that move with the cube's position in a straight line.

use alloc::vec::Vec;
use core::ops::RangeInclusive;

use hashbrown::HashMap;
use refcube_ir::Op;

use crate::engine::{Machine, Reg, Shape};
use crate::scalar::Func;
use crate::step::guard;

/// What each lane's value gains from one cube to the next along each axis.
pub type Slopes = [i32; 3];
/// The same in every cube.
pub const STEADY: Slopes = [0; 3];

struct Motion {
    slopes: Slopes,
    /// The shifts for which all that was recorded still holds.
    limits: RangeInclusive<i64>,
    /// From the recorded cube to the running one.
    shift: i64,
}

#[derive(Default)]
pub struct Motions {
    /// The recorded one.
    pub cube: [u32; 3],
    all: Vec<Motion>,
    by_slopes: HashMap<Slopes, usize>,
}

impl Motions {
    pub fn of(&mut self, slopes: Slopes) -> usize {
        *self.by_slopes.entry(slopes).or_insert_with(|| {
            self.all.push(Motion { slopes, limits: i64::MIN..=i64::MAX, shift: 0 });
            self.all.len() - 1
        })
    }

    /// Lets values with these `slopes` fall or rise by no more than this.
    pub fn limit(&mut self, slopes: Slopes, fall: u64, rise: u64) {
        let (motion, [fall, rise]) = (self.of(slopes), [fall, rise].map(|it| it.min(i64::MAX as u64) as i64));
        let limits = &mut self.all[motion].limits;
        *limits = *limits.start().max(&-fall)..=*limits.end().min(&rise);
    }

    /// Says whether `cube` is within the limits.
    #[inline]
    pub fn move_to(&mut self, cube: [u32; 3]) -> bool {
        // Only X has over 2^16 cubes, so no sum overflows.
        let away = [0, 1, 2].map(|axis| i64::from(cube[axis]) - i64::from(self.cube[axis]));
        self.all.iter_mut().all(|motion| {
            motion.shift = (0..3).map(|axis| i64::from(motion.slopes[axis]) * away[axis]).sum();
            motion.limits.contains(&motion.shift)
        })
    }

    #[inline]
    pub fn shift(&self, motion: usize) -> i64 {
        self.all[motion].shift
    }

    /// From a cube to the next along X.
    #[inline]
    pub fn step(&self, motion: usize) -> isize {
        self.all[motion].slopes[0] as isize
    }

    /// How many cubes along X are within the limits, from the running one on.
    pub fn cubes_in_reach(&self) -> u64 {
        let further = |Motion { slopes: [slope, ..], limits, shift }: &Motion| {
            let limit = if *slope < 0 { limits.start() } else { limits.end() };
            limit.abs_diff(*shift).checked_div(slope.unsigned_abs().into())
        };
        self.all.iter().filter_map(further).fold(u32::MAX.into(), u64::min) + 1
    }

    /// The slopes of `func` of `args`, of which some move, if it has any. A comparison is steady within limits.
    pub fn follow(&mut self, func: Func, args: &[(Reg, Slopes)], m: &Machine<'_>) -> Option<Slopes> {
        let shape = |at: usize| m.registers.class(args[at].0).shape;
        if func.is_guard || !func.ty.is_int() || (0..args.len()).any(|at| shape(at) == Shape::Varying) {
            return None;
        }
        let moving = args.iter().position(|(_, slopes)| *slopes != STEADY)?;
        let other = || {
            let (reg, slopes) = args[1 - moving];
            (slopes == STEADY && shape(1 - moving) == Shape::Uniform).then(|| m.registers.get(reg, 0))
        };
        let factors: [u64; 2] = match func.op {
            Op::Copy => [1, 0],
            Op::Neg | Op::Not => [u64::MAX, 0],
            Op::Add => [1, 1],
            Op::Sub => [1, u64::MAX],
            Op::Mul => [other()?; 2],
            Op::Shl if moving == 0 => [1 << other().filter(|&bits| bits < func.ty.size_bits() as u64)?, 0],
            Op::Lt | Op::Le | Op::Eq | Op::Ne => {
                let verdict = guard::settle(func, args[moving].0, moving, other()?, m)?;
                self.limit(args[moving].1, verdict.fall, verdict.rise);
                return Some(STEADY);
            }
            _ => return None,
        };
        let mut slopes = STEADY;
        for (axis, slope) in slopes.iter_mut().enumerate() {
            let terms = args.iter().zip(factors).map(|((_, own), by)| by.wrapping_mul(own[axis] as u64));
            let sum = terms.fold(0, u64::wrapping_add);
            *slope = if func.ty.size() == 4 { sum as i32 } else { (sum as i64).try_into().ok()? };
        }
        Some(slopes)
    }
}
