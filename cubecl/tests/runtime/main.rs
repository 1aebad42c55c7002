//! What refcube adds to CubeCL's own suites: findings, the absence of false ones, and settings.
#![allow(unsafe_code, reason = "CubeCL makes a launch's arguments with an unsafe function")]

mod copies;
mod findings;
mod meanings;
mod settings;

use cubecl_core::prelude::*;
use cubecl_core::server::Handle;
use refcube_cubecl::Settings;

fn client() -> Client {
    Settings::default().client().unwrap()
}

fn numbers(client: &Client, count: u32) -> Handle {
    client.create_from_slice(u32::as_bytes(&(0..count).collect::<Vec<_>>()))
}

fn argument(handle: &Handle) -> BufferArg {
    // SAFETY: the length is the handle's own.
    unsafe { BufferArg::from_raw_parts(handle.clone(), handle.size_in_used() as usize / 4) }
}

fn one() -> CubeCount {
    CubeCount::new_single()
}

#[track_caller]
fn read(client: &Client, handle: Handle) -> Vec<u32> {
    u32::from_bytes(&client.read_one(handle).unwrap()).into()
}

#[track_caller]
fn assert_fails(client: &Client, handle: Handle, parts: &[&str]) {
    let error = client.read_one(handle).expect_err("the launch must fail").to_string();
    for part in parts {
        assert!(error.contains(part), "no {part:?} in:\n{error}");
    }
}
