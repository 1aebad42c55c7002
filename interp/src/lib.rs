//! The interpreter of refcube. It runs GPU kernels on the CPU with the same bits on every machine, and
//! reports what they do that no GPU defines.
//!
//! ```
//! use refcube_interp::Interpreter;
//! use refcube_ir::{Backend, Launch};
//!
//! let module = refcube_ir::parse(
//!     "kernel scale(x: &[f32], out: &mut [f32], gain: f32) { out[ABSOLUTE_POS] = gain * x[ABSOLUTE_POS]; }",
//! )?;
//! let scale = Interpreter::default().prepare(module.kernel("scale")?)?;
//!
//! let (x, mut out) = ([1.0f32, 2.0, 3.0], [0.0f32; 3]);
//! let launch = Launch::new([1, 1, 1], [3, 1, 1]).input("x", &x).output("out", &mut out).scalar("gain", 0.5f32);
//! let outcome = scale.launch(launch)?;
//!
//! assert_eq!(outcome.findings, []);
//! assert_eq!(out, [0.5, 1.0, 1.5]);
//! # Ok::<(), refcube_ir::Error>(())
//! ```
//!
//! `lower` turns a kernel into a `program` of `step`s, each of which works on every unit of a cube. `engine`
//! runs them, or a `tape` of what an earlier cube did. `scalar` holds what each op means, and `check` watches.
#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod backend;
mod check;
mod composite;
mod engine;
mod features;
pub mod inspect;
mod lower;
mod options;
mod program;
mod room;
mod scalar;
mod simd;
mod step;
mod tape;

pub use backend::{Interpreter, PreparedKernel, Running};
pub use options::{Checks, CubeOrder, Engine, Options};
pub use simd::SimdLevel;
