//! `starve FILE` launches packed cases with less and less heap, on an interpreter without `std`.
//!
//! Each launch must give its usual result, or say that memory ran out. One that aborts ends this program.

use std::alloc::System;
use std::error::Error;
use std::fs::File;
use std::io::Read;

use cap::Cap;
use refcube_interp::{Checks, Options, PreparedKernel};
use refcube_ir::{FindingKind, Given, Outcome, Values};
use refcube_targets::PackedCase;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

/// What an error itself takes.
const LEAST: usize = 256;

struct Discard;

impl std::fmt::Write for Discard {
    fn write_str(&mut self, _: &str) -> std::fmt::Result {
        Ok(())
    }
}

type Ran = (Outcome, Vec<Vec<u8>>);

/// The launch with `bytes` of heap to spare.
fn launch(
    kernel: &PreparedKernel,
    mut values: Values,
    bytes: usize,
    has_sink: bool,
) -> Result<Ran, refcube_ir::Error> {
    let (launch, mut sink) = (values.launch(), Discard);
    HEAP.set_limit(HEAP.allocated().saturating_add(bytes)).expect("that is no less than is in use");
    let outcome = kernel.start(launch).map(|it| if has_sink { it.print_to(&mut sink) } else { it }.finish());
    HEAP.set_limit(usize::MAX).expect("that is no limit");
    let buffer = |(_, given): &(String, Given)| {
        if let Given::Tensor(it) = given { it.bytes().into() } else { Vec::new() }
    };
    Ok((outcome?, values.arguments.iter().map(buffer).collect()))
}

/// Returns how many launches ran out half-way.
fn starve(case: &PackedCase, checks: Checks) -> Result<usize, Box<dyn Error>> {
    let (kernel, mut values) = (case.load(Options { checks, ..Options::default() })?, case.values()?);
    let needed = kernel.memory_needed(&values.launch())?;
    let within = |bytes, has_sink| launch(&kernel, values.clone(), bytes, has_sink);
    if [LEAST, needed - 1].into_iter().any(|bytes| within(bytes, false).is_ok()) {
        return Err("it started with less than it needs".into());
    }
    let usual = within(usize::MAX, true)?;
    if checks == Checks::Bounds && usual.0.findings.len() <= 1 && within(needed, true)? != usual {
        return Err("it needs more than it says".into());
    }
    let (usual, mut bytes, mut starved) = (within(usize::MAX, false)?, needed, 0);
    loop {
        let ran = within(bytes, false)?;
        let is_known = |found: &refcube_ir::Finding| {
            usual.0.findings.iter().any(|it| (it.kind, &it.at) == (found.kind, &found.at))
        };
        match ran.0.findings.split_last() {
            _ if ran == usual => return Ok(starved),
            Some((last, others)) if last.kind == FindingKind::OutOfMemory && others.iter().all(is_known) => {
                starved += 1
            }
            _ => return Err(format!("with {bytes} bytes it gave another result: {:?}", ran.0).into()),
        }
        bytes += 40 + (bytes - needed) / 32;
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut file = File::open(std::env::args().nth(1).ok_or("usage: starve FILE")?)?;
    let (mut cases, mut starved) = (0, 0);
    for case in PackedCase::read_all(|bytes| file.read_exact(bytes).is_ok()) {
        let case = case?;
        for checks in [Checks::All, Checks::Bounds] {
            starved +=
                starve(&case, checks).map_err(|why| format!("{} with {checks:?}: {why}", case.name))?;
        }
        cases += 1;
    }
    if starved == 0 {
        return Err("no launch ran out of memory".into());
    }
    println!("{cases} cases: {starved} launches ran out of memory half-way, and said so");
    Ok(())
}
