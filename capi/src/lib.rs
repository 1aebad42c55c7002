//! The C interface of refcube: list devices, load a kernel, run it, and read the findings.
//!
//! `include/refcube.h` is generated from this crate, and `examples/scale.c` uses it. The same from Rust:
//!
//! ```
//! use std::mem::MaybeUninit;
//!
//! use refcube_capi::{refcube_device_count, refcube_device_get, refcube_device_release};
//!
//! let mut device = MaybeUninit::uninit();
//! assert!(refcube_device_get(refcube_device_count() - 1, Some(&mut device)).is_none());
//! // SAFETY: the call that fills it in gave no error.
//! let device = unsafe { device.assume_init_mut() };
//! assert_eq!(device.wgsize, 1024);
//! // SAFETY: its `wisize` is from that call.
//! unsafe { refcube_device_release(Some(device)) };
//! ```

mod device;
mod error;
mod exports;
mod foreign;
mod kernel;
mod launch;
mod outcome;

pub use device::Device;
pub use error::{Failure, REFCUBE_FAILED, REFCUBE_INVALID, REFCUBE_UNSUPPORTED};
pub use exports::*;
pub use foreign::Text;
pub use kernel::{Kernel, REFCUBE_JSON, REFCUBE_POSTCARD, REFCUBE_TEXT, Source};
pub use launch::{Argument, Launch};
pub use outcome::{Finding, Outcome};
