//! In wasm, `run.mjs` reads the file and prints.
#![allow(unsafe_code)]

use refcube_interp::SimdLevel;
use refcube_targets::{PackedCase, write_digest};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    fn read_exact(bytes: *mut u8, length: usize) -> bool;
    fn print_line(text: *const u8, length: usize);
}

pub fn main() -> std::process::ExitCode {
    // SAFETY: the host touches only the `length` bytes that it is given.
    let read = |bytes: &mut [u8]| unsafe { read_exact(bytes.as_mut_ptr(), bytes.len()) };
    // SAFETY: as above.
    let print = |line: &str| unsafe { print_line(line.as_ptr(), line.len()) };
    let result = write_digest(PackedCase::read_all(read), SimdLevel::best(), print);
    u8::from(result.inspect_err(|error| print(error.message())).is_err()).into()
}
