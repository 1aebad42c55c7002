//! The CUDA reference backend of refcube. It emits CUDA C++ that follows the reference's orders and
//! roundings, and shares no evaluation code with the interpreter.
//!
//! It builds with no CUDA installed. [`emit`] needs nothing at run time either, [`compile`] needs NVRTC 13,
//! and [`Cuda`] needs a driver and a GPU of compute capability 9.0 or later too.
//!
//! ```
//! let module = refcube_ir::parse("kernel fill(out: &mut [u32]) { out[UNIT_POS_X] = 7; }")?;
//! let source = refcube_gpu::emit(module.kernel("fill")?).source;
//! assert!(source.contains("out_0[threadIdx.x] = 7u;"));
//! # Ok::<(), refcube_ir::Error>(())
//! ```
//!
//! A kernel with a fault can hang a GPU or corrupt its memory. `refcube-conformance` sends one only launches
//! that the interpreter has finished without a fault.

mod arena;
mod device;
mod driver;
mod emit;
mod launch;
mod nvrtc;
mod print;
mod tensor_map;

pub use driver::Cuda;
pub use emit::{Emitted, emit, emit_all};
pub use nvrtc::{Stage, check, compile};
