//! On a Cortex-M, the arguments, the file and the console are the debugger's.
#![allow(unsafe_code)]

extern crate alloc;

use alloc::ffi::CString;

// For its critical section, which the heap takes.
use cortex_m as _;
use embedded_alloc::TlsfHeap;
use refcube_interp::SimdLevel;
use refcube_ir::Error;
use refcube_targets::{PackedCase, write_digest};
use semihosting::fs::File;
use semihosting::io::Read;
use semihosting::println;

#[global_allocator]
static HEAP: TlsfHeap = TlsfHeap::empty();

fn run() -> Result<(), Error> {
    let arguments = semihosting::experimental::env::args::<1024>().ok();
    let path = arguments.as_ref().and_then(|mut it| CString::new(it.nth(1)?.ok()?).ok());
    let file = path.and_then(|path| File::open(&*path).ok());
    let mut file = file.ok_or_else(|| Error::invalid("the first argument names no file that can be read"))?;
    write_digest(PackedCase::read_all(|bytes| file.read_exact(bytes).is_ok()), SimdLevel::best(), |line| {
        println!("{line}")
    })
}

#[cortex_m_rt::entry]
fn main() -> ! {
    // SAFETY: nothing else uses the RAM after the statics, but for the stack in its last MiB.
    unsafe { HEAP.init(cortex_m_rt::heap_start() as usize, 14 << 20) }
    semihosting::process::exit(run().inspect_err(|error| println!("{error}")).map_or(1, |()| 0))
}
