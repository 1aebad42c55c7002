//! With an operating system, the SIMD level is the widest unless one is named.

use std::error::Error;
use std::fs::File;
use std::io::Read;

use refcube_interp::SimdLevel;
use refcube_targets::{PackedCase, write_digest};

pub fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let mut file = File::open(arguments.next().ok_or("usage: digest FILE [LEVEL]")?)?;
    let level = match arguments.next() {
        Some(name) => SimdLevel::available()
            .into_iter()
            .find(|level| level.name() == name)
            .ok_or(format!("this processor lacks {name}"))?,
        None => SimdLevel::best(),
    };
    Ok(write_digest(PackedCase::read_all(|bytes| file.read_exact(bytes).is_ok()), level, |line| {
        println!("{line}")
    })?)
}
