//! The state of a launch, and the loop that runs a program's blocks.

mod geometry;
mod machine;
mod mask;
mod memory;
mod need;
mod registers;
mod scheduler;
mod strided;
#[cfg(feature = "std")]
mod threads;

pub use geometry::{AXES, Geometry, Grid};
pub use machine::Machine;
pub use mask::{Active, Lanes, MAX_LANES, Mask, ones};
pub use memory::{Memory, NEAR_BYTES, Region, View};
pub use need::{Need, Part};
pub use registers::{ACTIVE, Bank, Class, Reg, Registers, Regs, Shape, Shelves};
pub use scheduler::Group;
pub use strided::Strided;
