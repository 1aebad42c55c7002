//! Any CubeCL runtime as a backend under test.
//!
//! Kernels are built with the functions that `#[cube]` expands to, so a fault that one shows is a fault that an
//! ordinary kernel can show.
//!
//! ```
//! use refcube_conformance::{Verdict, judge, suite};
//! use refcube_cubecl::{RefcubeRuntime, Runtime, export::CubeclBackend};
//!
//! let backend = CubeclBackend::new(RefcubeRuntime::client(&Default::default()), Default::default());
//! let entry = suite::entries().into_iter().find(|entry| entry.name == "variables/slices").unwrap();
//! assert_eq!(judge(&backend, &entry), Verdict::Passed);
//! ```

mod arguments;
mod backend;
mod control;
mod device;
mod kernel;
mod memory;
mod table;
mod types;
mod values;

pub use backend::CubeclBackend;
