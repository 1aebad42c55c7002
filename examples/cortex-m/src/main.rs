//! Runs GPU kernels on a Cortex-M4, and exits with 0 if each did what it should.
#![no_std]
#![no_main]

extern crate alloc;

mod ram;

use alloc::vec::Vec;
use core::fmt;
use core::hint::black_box;

use refcube_interp::{Checks, Interpreter, Options, PreparedKernel};
use refcube_ir::{Error, ErrorKind, FindingKind, Launch, Module};
use semihosting::process::exit;
use semihosting::{print, println};

const CUBES: usize = 4;
const UNITS: usize = 64;
/// The ops after which a launch hands the processor back.
const SLICE: u64 = 40;

/// In flash. Sums of their squares are exact in any order.
static SAMPLES: [f32; CUBES * UNITS] = {
    let (mut samples, mut at) = ([0.0; _], 0);
    while at < samples.len() {
        samples[at] = (at % 23) as f32 - 8.0;
        at += 1;
    }
    samples
};

macro_rules! stored {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".postcard"))
    };
}

struct Console;

impl fmt::Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        print!("{text}");
        Ok(())
    }
}

/// Verifies and prepares a kernel. Only its bytecode stays on the heap.
fn load(bytes: &[u8], name: &str) -> Result<PreparedKernel, Error> {
    let checks = if cfg!(feature = "checks") { Checks::All } else { Checks::Bounds };
    Interpreter::new(Options { checks, ..Options::default() })
        .load(Module::from_postcard(bytes)?.kernel(name)?)
}

fn launch(out: &mut [f32]) -> Launch<'_> {
    Launch::new([CUBES as u32, 1, 1], [UNITS as u32, 1, 1]).input("samples", &SAMPLES).output("out", out)
}

fn expect(holds: bool, what: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::failed(alloc::format!("expected {what}"))) }
}

fn run_in_slices(energy: &PreparedKernel) -> Result<(), Error> {
    let (mut out, mut console) = ([0.0; CUBES], Console);
    let launch = launch(&mut out);
    println!("the launch needs {} bytes", energy.memory_needed(&launch)?);
    let mut running = energy.start(launch)?.print_to(&mut console);
    let mut pauses = 0;
    while !running.resume(SLICE) {
        // The rest of a firmware's work goes here.
        pauses += 1;
    }
    println!("it paused {pauses} times");
    expect(running.finish().findings.is_empty(), "no findings")?;
    expect(pauses > CUBES, "pauses inside cubes")?;
    let sums = SAMPLES.chunks(UNITS).map(|samples| samples.iter().map(|it| it * it).sum::<f32>());
    expect(sums.eq(out), "the sums of squares")
}

/// Takes the heap, but for `bytes` and some crumbs.
fn leave(bytes: usize) -> Vec<Vec<u8>> {
    const PIECE: usize = 256;
    let (mut taken, _left) =
        (Vec::with_capacity(ram::HEAP_BYTES / PIECE), black_box(Vec::<u8>::with_capacity(bytes)));
    loop {
        let mut piece = Vec::new();
        match piece.try_reserve_exact(PIECE) {
            Ok(()) => taken.push(black_box(piece)),
            Err(_) => return taken,
        }
    }
}

fn start_with_too_little(energy: &PreparedKernel) -> Result<(), Error> {
    let mut out = [0.0; CUBES];
    let launch = launch(&mut out);
    let _taken = leave(energy.memory_needed(&launch)? / 2);
    let refusal = energy.start(launch).err();
    refusal.iter().for_each(|refusal| println!("{refusal}"));
    expect(refusal.is_some_and(|it| it.kind() == ErrorKind::Invalid), "an error for too little memory")
}

fn load_what_was_left_out() -> Result<(), Error> {
    let refusal = load(stored!("wide"), "wide").err();
    refusal.iter().for_each(|refusal| println!("{refusal}"));
    expect(refusal.is_some_and(|it| it.kind() == ErrorKind::Unsupported), "f64 to be refused")
}

fn find_race() -> Result<(), Error> {
    let findings = load(stored!("racy"), "racy")?.start(launch(&mut [0.0; CUBES * UNITS]))?.finish().findings;
    findings.iter().for_each(|finding| println!("{finding}"));
    expect(findings.iter().map(|it| it.kind).eq([FindingKind::Race]), "one race")
}

fn run() -> Result<(), Error> {
    let energy = load(stored!("energy"), "energy")?;
    run_in_slices(&energy)?;
    drop(energy);
    load_what_was_left_out()?;
    if cfg!(feature = "checks") {
        find_race()?;
    }
    println!("heap: {} of {} bytes", ram::heap_peak(), ram::HEAP_BYTES);
    start_with_too_little(&load(stored!("energy"), "energy")?)?;
    let (used, size) = ram::stack_peak();
    println!("stack: {used} of {size} bytes");
    expect(used < size, "the stack to fit")
}

#[cortex_m_rt::entry]
fn main() -> ! {
    ram::init();
    exit(run().inspect_err(|error| println!("{error}")).map_or(1, |()| 0))
}

/// By not looking at the message, it keeps every panic's text and place out of the flash.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    println!("panic");
    exit(2)
}
