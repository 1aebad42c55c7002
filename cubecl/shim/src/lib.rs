//! refcube under the names of CubeCL's CPU runtime, for frameworks whose list of devices is closed.
//!
//! ```toml
//! [patch.crates-io]
//! cubecl-cpu = { path = "refcube/cubecl/shim" }
//! ```

pub use refcube_cubecl::{RefcubeDevice as CpuDevice, RefcubeRuntime as CpuRuntime};
