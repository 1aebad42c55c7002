//! CUDA C++ to a cubin, with no GPU.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::sync::LazyLock;

use cudarc::nvrtc::{result, sys};
use refcube_ir::Error;

/// cudarc panics where the library is absent, so that is asked first.
static VERSION: LazyLock<Option<(i32, i32)>> = LazyLock::new(|| {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: NVRTC's initialisers are harmless, and both pointers are to live integers.
    unsafe {
        (sys::is_culib_present() && sys::nvrtcVersion(&mut major, &mut minor).result().is_ok())
            .then_some((major, minor))
    }
});

pub fn require() -> Result<(), Error> {
    match *VERSION {
        Some((13.., _)) => Ok(()),
        Some((major, minor)) => {
            Err(Error::unsupported(format!("the CUDA backend needs NVRTC 13, and found {major}.{minor}")))
        }
        None => Err(Error::unsupported(
            "the CUDA backend needs NVRTC 13: put `libnvrtc.so.13` on the library path",
        )),
    }
}

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the handle came from `create_program`, and nothing else frees it.
        _ = unsafe { result::destroy_program(self.0) };
    }
}

/// Compiles `source` for a compute capability, such as `(9, 0)`.
pub fn compile(source: &str, (major, minor): (i32, i32)) -> Result<Vec<u8>, Error> {
    compile_with(source, &format!("sm_{major}{minor}"), "--Ofast-compile=0")
}

/// How far [`check`] takes a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// From C++ to PTX, which is a fifth of the time.
    Ptx,
    /// Through the assembler too, which alone reads inline assembly.
    Binary,
}

/// Whether `source` compiles. With no optimiser, that takes less than half as long as [`compile`].
pub fn check(source: &str, (major, minor): (i32, i32), stage: Stage) -> Result<(), Error> {
    let family = if stage == Stage::Ptx { "compute" } else { "sm" };
    compile_with(source, &format!("{family}_{major}{minor}"), "--Ofast-compile=max").map(drop)
}

fn compile_with(source: &str, architecture: &str, haste: &str) -> Result<Vec<u8>, Error> {
    require()?;
    let failed = |cause: &dyn std::fmt::Display| Error::failed(format!("NVRTC: {cause}"));
    let source = CString::new(source).map_err(|why| failed(&why))?;
    let program = Program(result::create_program(&source, Some(c"kernel.cu")).map_err(|why| failed(&why))?);
    let options = [
        &*format!("--gpu-architecture={architecture}"),
        haste,
        "--fmad=false",
        "--std=c++17",
        "--disable-warnings",
        // Or a campaign would fill the driver's cache on disk with kernels that never come again.
        "--no-cache",
    ];
    // SAFETY: the handle is live throughout, and the cubin's buffer has the size that NVRTC asked for.
    unsafe {
        if result::compile_program(program.0, &options).is_err() {
            let log: Vec<u8> = result::get_program_log(program.0)
                .unwrap_or_default()
                .into_iter()
                .map(|it| it as u8)
                .collect();
            return Err(failed(&String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n'])));
        }
        let mut size = 0;
        sys::nvrtcGetCUBINSize(program.0, &mut size).result().map_err(|why| failed(&why))?;
        let mut cubin = vec![0u8; size];
        sys::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()).result().map_err(|why| failed(&why))?;
        Ok(cubin)
    }
}
