//! How the interpreter runs kernels.

use core::num::NonZeroUsize;

use crate::SimdLevel;

/// The interpreter's settings. The engine, SIMD level, threads and checks never change a fault-free kernel's bits.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// What is reported.
    pub checks: Checks,
    /// The IR ops that each cube may run.
    pub fuel: u64,
    /// Whether shortcuts are taken.
    pub engine: Engine,
    /// The instructions that the fast engine uses.
    pub simd: SimdLevel,
    /// The order in which cubes run.
    pub cube_order: CubeOrder,
    /// The most threads that one launch uses, under `std`; one for each core if absent. A launch takes more than one
    /// only once it has run long enough to gain.
    pub threads: Option<NonZeroUsize>,
}

impl Options {
    /// Enough for real kernels, and little enough to end an endless loop in seconds.
    pub const DEFAULT_FUEL: u64 = 1_000_000_000;
}

impl Default for Options {
    fn default() -> Self {
        Self {
            checks: Checks::All,
            fuel: Self::DEFAULT_FUEL,
            engine: Engine::Fast,
            simd: SimdLevel::best(),
            cube_order: CubeOrder::Forward,
            threads: None,
        }
    }
}

/// What a launch reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checks {
    /// Everything that no GPU defines.
    All,
    /// Only what safety and termination need: bounds, alignment, `unreachable`, deadlock and fuel.
    Bounds,
}

/// Which engine runs a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// Every shortcut on.
    Fast,
    /// Every shortcut off: each op is a scalar loop over the active units.
    Plain,
}

/// The order in which cubes run. A kernel's meaning is that of [`Forward`](Self::Forward).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CubeOrder {
    /// By rising `CUBE_POS`.
    Forward,
    /// By falling `CUBE_POS`.
    Reverse,
    /// The odd ones, then the even ones.
    OddFirst,
}
