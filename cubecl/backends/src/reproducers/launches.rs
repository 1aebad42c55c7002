//! Launches, and what each mode promises of an index past the end. Unchecked, each such index lands in a guard band.

use cubecl_core::{self as cubecl, prelude::*};

use super::case::Case;

#[cube(launch, launch_unchecked)]
fn write(x: &[u32], out: &mut [u32]) {
    out[x[0] as usize] = 7;
}

#[cube(launch)]
fn read(x: &[u32], out: &mut [u32]) {
    out[0] = x[x[0] as usize];
}

#[cube(launch)]
fn write_through_slice(x: &[u32], out: &mut [u32]) {
    out.slice_mut(1, 2)[x[0] as usize] = 7;
}

#[cube(launch)]
fn add(x: &[u32], out: &mut [Atomic<u32>]) {
    out[x[0] as usize].fetch_add(7);
}

#[cube(launch)]
fn no_arguments() {}

fn without_buffers(client: &Client, count: CubeCount, dim: CubeDim, _: BufferArg, _: BufferArg) {
    no_arguments::launch(client, count, dim);
}

fn write_unchecked(client: &Client, count: CubeCount, dim: CubeDim, x: BufferArg, out: BufferArg) {
    // SAFETY: the configuration enforces checks. Should that fail, the write lands in a band of the same allocation.
    unsafe { write::launch_unchecked(client, count, dim, x, out) }
}

/// `write::launch`, with the mode that the macro has no function for.
fn write_validated(client: &Client, count: CubeCount, dim: CubeDim, x: BufferArg, out: BufferArg) {
    let settings = KernelSettings::new(dim.into(), ExecutionMode::Validate, AddressType::U32);
    let mut launcher = KernelLauncher::new(settings.clone());
    let [x, out] = [x, out].map(|it| <[u32]>::register(it, &mut launcher));
    let kernel =
        write::Write::new(settings, client.properties_shared(), client.target_properties_shared(), x, out);
    launcher.launch(count, kernel, client);
}

pub fn cases() -> Vec<Case> {
    let case = |name, launch, index: u32, length| {
        let case = Case::new(name, launch, &[index], &vec![0u32; length]).only_bands();
        case.only_if(|runtime, _| runtime != "refcube", "refcube refuses an overrun in every mode")
    };
    vec![
        case("checked_write", write::launch, 9, 4),
        case("checked_read", read::launch, 9, 4),
        case("checked_slice", write_through_slice::launch, 9, 4),
        case("checked_atomic", add::launch, 9, 4),
        case("checked_write_to_empty", write::launch, 9, 0),
        case("enforced_write", write_unchecked, 9, 4),
        case("validated_write", write_validated, 9, 4),
        Case::new("no_arguments", without_buffers, &[0u32], &[0u32]).alone(),
    ]
}
