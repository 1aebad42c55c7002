//! Loads a kernel from any of its forms.

use std::ffi::c_char;
use std::num::NonZeroUsize;

use refcube_interp::{Checks, Options, PreparedKernel};
use refcube_ir::{Document, Error, Interface, Module};

use crate::device;

/// The text of a `.cube` file.
pub const REFCUBE_TEXT: u32 = 0;
/// What `refcube emit --format json` writes.
pub const REFCUBE_JSON: u32 = 1;
/// What `refcube emit --format postcard` writes.
pub const REFCUBE_POSTCARD: u32 = 2;

/// A module, and how to load a kernel of it. All but `bytes` and `size` may be left zero.
#[repr(C)]
pub struct Source {
    /// The module.
    pub bytes: *const std::ffi::c_void,
    /// Its length, without any zero byte at the end of a text.
    pub size: usize,
    /// `REFCUBE_TEXT`, `REFCUBE_JSON` or `REFCUBE_POSTCARD`.
    pub format: u32,
    /// What reports call a text; `kernel.cube` if NULL.
    pub file: *const c_char,
    /// Which kernel; the only one if NULL.
    pub kernel: *const c_char,
    /// The id of the device that runs it.
    pub device: u64,
    /// The ops that each cube may run; 10^9 if 0.
    pub fuel: u64,
    /// The most threads that one run uses; one for each core if 0.
    pub threads: usize,
    /// Keeps only the checks that safety and termination need.
    pub checks_only_bounds: bool,
}

/// A kernel that is ready to run, any number of times and from any thread. Free it with `refcube_kernel_free`.
pub struct Kernel {
    pub(crate) prepared: PreparedKernel,
    pub(crate) interface: Interface,
}

impl Kernel {
    /// The other arguments are what the pointers of `source` point to.
    pub(crate) fn load(
        source: &Source,
        bytes: &[u8],
        file: Option<&str>,
        name: Option<&str>,
    ) -> Result<Self, Error> {
        let text =
            || str::from_utf8(bytes).map_err(|why| Error::invalid(format!("the module is not UTF-8: {why}")));
        let module = match source.format {
            REFCUBE_TEXT => Document::parse(file.unwrap_or("kernel.cube"), text()?)?.module,
            REFCUBE_JSON => Module::from_json(text()?)?,
            REFCUBE_POSTCARD => Module::from_postcard(bytes)?,
            other => return Err(Error::invalid(format!("there is no format {other}"))),
        };
        let kernel = match (name, &*module.kernels) {
            (Some(name), _) => module.kernel(name)?,
            (None, [only]) => module.kernel(&only.name)?,
            (None, all) => {
                return Err(Error::invalid(format!(
                    "the module has {} kernels, and none is named",
                    all.len()
                )));
            }
        };
        let options = Options {
            checks: if source.checks_only_bounds { Checks::Bounds } else { Checks::All },
            fuel: if source.fuel == 0 { Options::DEFAULT_FUEL } else { source.fuel },
            threads: NonZeroUsize::new(source.threads),
            ..Options::default()
        };
        Ok(Self {
            prepared: device::open(source.device, options)?.load(kernel)?,
            interface: Interface::of(&kernel),
        })
    }
}
