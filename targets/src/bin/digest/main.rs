//! `digest FILE [LEVEL]` runs a file of packed cases, and prints their digest.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
mod cortex_m;
#[cfg(unix)]
mod unix;
#[cfg(target_family = "wasm")]
mod wasm;

#[cfg(unix)]
use unix::main;
#[cfg(target_family = "wasm")]
use wasm::main;
