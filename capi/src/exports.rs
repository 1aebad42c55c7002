//! The functions that C calls. Each that can fail runs under [`guard`].
#![allow(unsafe_code)]

use std::ffi::c_char;
use std::mem::MaybeUninit;

use refcube_interp::Options;
use refcube_ir::{Backend, Prepared};

use crate::error::guard;
use crate::foreign::{self, is_null};
use crate::{Device, Failure, Finding, Kernel, Launch, Outcome, Source, device};

/// Frees an error and its message. NULL is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn refcube_error_free(error: Option<Box<Failure>>) {
    drop(error);
}

/// Device 0 is the interpreter, and device 1 the same with every shortcut off.
#[unsafe(no_mangle)]
pub extern "C" fn refcube_device_count() -> u64 {
    device::ENGINES.len() as u64
}

/// Fills `device` in. If that succeeds, give it to `refcube_device_release` when done.
#[unsafe(no_mangle)]
pub extern "C" fn refcube_device_get(
    id: u64,
    device: Option<&mut MaybeUninit<Device>>,
) -> Option<Box<Failure>> {
    guard(|| {
        let device = device.ok_or_else(|| is_null("`device`"))?;
        device.write(Device::new(id, device::open(id, Options::default())?.device()));
        Ok(())
    })
}

/// Frees `wisize`, and sets it to NULL. NULL is allowed, and so is a second call.
///
/// # Safety
/// `wisize` is NULL, or is from `refcube_device_get` and was not released through a copy of the struct.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn refcube_device_release(device: Option<&mut Device>) {
    if let Some(wisize) = device.map(|it| std::mem::take(&mut it.wisize)).filter(|it| !it.is_null()) {
        // SAFETY: `Device::new` made it from such a box, and the caller promises that it is still there.
        drop(unsafe { Box::from_raw(wisize.cast::<[usize; 3]>()) });
    }
}

/// Reads, verifies and prepares a kernel, which keeps nothing of `source`. On an error `*kernel` is NULL.
///
/// # Safety
/// Each pointer in `source` is NULL or as its comment says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn refcube_kernel_load(
    source: Option<&Source>,
    kernel: Option<&mut MaybeUninit<Option<Box<Kernel>>>>,
) -> Option<Box<Failure>> {
    guard(|| {
        let kernel = kernel.ok_or_else(|| is_null("`kernel`"))?.write(None);
        let source = source.ok_or_else(|| is_null("`source`"))?;
        // SAFETY: the caller's promise.
        let (bytes, file, name) = unsafe {
            (
                foreign::items(source.bytes.cast(), source.size, "`bytes`")?,
                foreign::text(source.file, "the file's name")?,
                foreign::text(source.kernel, "the kernel's name")?,
            )
        };
        *kernel = Some(Box::new(Kernel::load(source, bytes, file, name)?));
        Ok(())
    })
}

/// NULL is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn refcube_kernel_free(kernel: Option<Box<Kernel>>) {
    drop(kernel);
}

/// Runs a kernel to its end, on the caller's buffers. Its faults are no error: they are in `*outcome`.
/// On an error that is NULL.
///
/// # Safety
/// Each pointer in `launch` is NULL or as its comment says. During the call no other thread writes to what they
/// point to, or reads an `output`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn refcube_kernel_run(
    kernel: Option<&Kernel>,
    launch: Option<&Launch>,
    outcome: Option<&mut MaybeUninit<Option<Box<Outcome>>>>,
) -> Option<Box<Failure>> {
    guard(|| {
        let outcome = outcome.ok_or_else(|| is_null("`outcome`"))?.write(None);
        let (kernel, launch) =
            (kernel.ok_or_else(|| is_null("`kernel`"))?, launch.ok_or_else(|| is_null("`launch`"))?);
        // SAFETY: the caller's promise.
        let launch = unsafe { launch.borrow(&kernel.interface) }?;
        *outcome = Some(Box::new(kernel.prepared.launch(launch)?.into()));
        Ok(())
    })
}

/// The findings in the order of the source, or NULL past the last. Each lives as long as the outcome.
#[unsafe(no_mangle)]
pub extern "C" fn refcube_outcome_finding(outcome: Option<&Outcome>, position: usize) -> Option<&Finding> {
    outcome?.findings.get(position)
}

/// What `printf` wrote, up to any zero byte. It lives as long as the outcome.
#[unsafe(no_mangle)]
pub extern "C" fn refcube_outcome_printed(outcome: Option<&Outcome>) -> *const c_char {
    outcome.map_or(c"".as_ptr(), |outcome| outcome.printed.as_ptr())
}

/// NULL is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn refcube_outcome_free(outcome: Option<Box<Outcome>>) {
    drop(outcome);
}
