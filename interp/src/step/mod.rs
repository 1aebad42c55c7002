//! The instructions of the bytecode. Each does one thing for every active lane.

mod access;
mod atomic;
pub mod chain;
mod compute;
pub mod guard;
mod items;
mod lanewise;
mod locate;
mod matrix;
mod output;
mod plane;
pub mod ragged;
mod route;
mod rows;
mod source;
mod strips;
mod vectors;
mod whole_planes;

use alloc::boxed::Box;

pub use access::{access, check_load, check_store, reset};
pub use compute::divide_by_uniform;
use fearless_simd::Simd;
pub use locate::{Footprint, Target};
pub use matrix::{converged, mma};
pub use output::{printf, probe};
pub use plane::plane;
use refcube_ir::{Location, Op};
pub use route::{LOOKAHEAD, Route};
pub use rows::Rows;
pub use source::{source, spread};
pub use whole_planes::whole_planes;

use crate::check::{Cause, Origin};
use crate::engine::{ACTIVE, Class, Machine, Reg};
use crate::room::IS_GUARDED;
use crate::scalar::Func;
use crate::{SimdLevel, features};

pub trait Step: Send + Sync {
    fn run(&self, machine: &mut Machine<'_>);
}

impl<F: Fn(&mut Machine<'_>) + Send + Sync> Step for F {
    fn run(&self, machine: &mut Machine<'_>) {
        self(machine);
    }
}

/// The compiler files a tuple's code under the module of its first member. With a struct, all steps would be one
/// codegen unit, and build on one core.
impl<F: Fn(&mut Machine<'_>) + Send + Sync, S: Simd> Step for (F, S) {
    fn run(&self, machine: &mut Machine<'_>) {
        let (run, simd) = self;
        simd.vectorize(
            #[inline(always)]
            move || run(machine),
        );
    }
}

/// Not `dyn Fn` itself, whose table would hold every step's code twice more.
fn step(run: impl Fn(&mut Machine<'_>) + Send + Sync + 'static) -> Box<dyn Step> {
    Box::new(run)
}

/// A step whose body is compiled for each SIMD level, with `$simd` as that level's token.
macro_rules! wide {
    ($level:expr, |$simd:ident, $machine:ident| $body:expr) => {
        $crate::simd::at_level!($level, $simd => $crate::step::vectorized($simd, #[inline(always)] move |$machine| $body))
    };
}
use wide;

fn vectorized<S: Simd>(simd: S, run: impl Fn(&mut Machine<'_>) + Send + Sync + 'static) -> Box<dyn Step> {
    Box::new((run, simd))
}

/// Without a level, the step is a scalar loop.
pub fn compute(func: Func, args: &[Reg], out: Reg, class: Class, level: Option<SimdLevel>) -> Box<dyn Step> {
    let args = core::array::from_fn(|position| args.get(position).copied().unwrap_or(ACTIVE));
    let by_blocks = match level {
        Some(level) if features::SIMD => compute::by_blocks(func, args, out, class, level),
        _ => None,
    };
    by_blocks.unwrap_or_else(|| lanewise::compute(func, args, out, class))
}

/// Marks `out` as undefined where `condition` holds.
pub fn birth(cause: Cause, condition: Reg, out: Reg, location: Location) -> Box<dyn Step> {
    step(move |m| {
        let born = m.active.mask & m.registers.mask(condition);
        if !born.is_empty() {
            m.taint.add(out, born, Origin::new(cause, location));
        }
    })
}

/// For a step that allocates `bytes` for as long as it runs.
pub fn with_room(bytes: usize, inner: Box<dyn Step>) -> Box<dyn Step> {
    if !IS_GUARDED {
        return inner;
    }
    step(move |m| {
        if m.room.has(bytes) {
            inner.run(m);
        }
    })
}

pub fn budget(rounds: Reg, cost: u64) -> Box<dyn Step> {
    step(move |m| m.most_fuel += f32::from_bits(m.registers.get(rounds, 0) as u32) * cost as f32)
}

pub fn order(op: Op) -> Box<dyn Step> {
    step(move |m| match &mut m.races {
        Some(races) if op == Op::Fence => races.clocks.fence(&m.active.mask),
        Some(races) => m
            .geometry
            .planes(m.active.mask)
            .for_each(|(lanes, present)| races.clocks.sync_plane(lanes, present)),
        None => {}
    })
}

pub fn unreachable(location: Location) -> Box<dyn Step> {
    step(move |m| m.report_unreachable(location))
}
