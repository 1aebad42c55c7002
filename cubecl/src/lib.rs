//! A CubeCL runtime that needs no GPU. It runs `#[cube]` kernels on refcube's interpreter, with planes, full-size
//! cubes and tensor cores, and fails a launch that races, overruns a slice or uses an undefined value.
//!
//! ```
//! use cubecl_core::{self as cubecl, prelude::*};
//! use refcube_cubecl::{RefcubeRuntime, Runtime};
//!
//! #[cube(launch)]
//! fn count(total: &mut [u32]) {
//!     total[0] += UNIT_POS;
//! }
//!
//! # fn main() {
//! let client = RefcubeRuntime::client(&Default::default());
//! let total = client.create_from_slice(u32::as_bytes(&[0]));
//! let argument = unsafe { BufferArg::from_raw_parts(total.clone(), 1) };
//! count::launch(&client, CubeCount::new_single(), CubeDim::new_1d(64), argument);
//! assert!(client.read_one(total).unwrap_err().to_string().contains("error[race]"));
//! # }
//! ```
//!
//! That client takes its [`Settings`] from the environment, and [`Settings::client`] makes one with others.

mod allocations;
mod arguments;
mod counterparts;
mod device;
pub mod export;
mod kernels;
mod report;
mod runtime;
mod save;
mod server;
mod settings;
mod streams;
mod translate;
mod widened;

pub use cubecl_server::device::CpuDevice as RefcubeDevice;
pub use cubecl_server::runtime::Runtime;
pub use refcube_interp::Checks;
pub use refcube_ir::FindingKind;
pub use runtime::RefcubeRuntime;
pub use settings::{Allow, OtherBackend, Save, Settings};
