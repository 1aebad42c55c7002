//! The devices, in the layout of the Minos Compute Library.

use std::ffi::c_char;

use refcube_interp::{Engine, Interpreter, Options};
use refcube_ir::{DeviceInfo, Error};

/// By device id.
pub const ENGINES: [Engine; 2] = [Engine::Fast, Engine::Plain];

pub fn open(id: u64, options: Options) -> Result<Interpreter, Error> {
    let engine = usize::try_from(id).ok().and_then(|id| ENGINES.get(id));
    let absent = || Error::unsupported(format!("there is no device {id}; there are {}", ENGINES.len()));
    Ok(Interpreter::new(Options { engine: *engine.ok_or_else(absent)?, ..options }))
}

/// A device, laid out as the Minos Compute Library's `mcl_device_info`.
/// cbindgen:field-names=[id, name, vendor, type, status, mem_size, pes, ndims, wgsize, wisize]
#[repr(C)]
pub struct Device {
    /// From 0.
    pub id: u64,
    /// For people.
    pub name: [c_char; 256],
    /// For people.
    pub vendor: [c_char; 256],
    /// CPU 2, GPU 4, FPGA 8.
    pub type_: u64,
    /// None 0, ready 1, allocated 2, error 3, full 4.
    pub status: u64,
    /// The most bytes that a launch's buffers may take.
    pub mem_size: u64,
    /// Compute units times `wgsize`.
    pub pes: u64,
    /// The axes of a cube.
    pub ndims: u64,
    /// The most units in a cube.
    pub wgsize: u64,
    /// The most units along each of the `ndims` axes. The array is this struct's own until
    /// `refcube_device_release`; never pass it to `free`.
    pub wisize: *mut usize,
}

/// Cut to fit, with a zero byte at the end.
fn fixed(text: &str) -> [c_char; 256] {
    let bytes = &text.as_bytes()[..text.floor_char_boundary(255)];
    std::array::from_fn(|at| bytes.get(at).map_or(0, |&byte| byte as c_char))
}

impl Device {
    pub(crate) fn new(id: u64, device: &DeviceInfo) -> Self {
        let DeviceInfo { mem_size, pes, ndims, wgsize, .. } = *device;
        Self {
            id,
            name: fixed(&device.name),
            vendor: fixed(&device.vendor),
            type_: device.type_ as u64,
            status: device.status as u64,
            mem_size,
            pes,
            ndims,
            wgsize,
            wisize: Box::into_raw(Box::new(device.wisize.map(|units| units as usize))).cast(),
        }
    }
}
