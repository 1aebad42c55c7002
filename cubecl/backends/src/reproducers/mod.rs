//! Faults in CubeCL as ordinary kernels. Nothing in this folder uses refcube.

mod arithmetic;
mod case;
mod control;
mod folding;
mod launches;
mod planes;
mod ptxas;
mod refusals;

use std::process::Command;

use cubecl_core::prelude::Client;
use cubecl_server::config::compilation::BoundsCheckMode;
use cubecl_server::config::{CubeClRuntimeConfig, RuntimeConfig};

use self::case::{Case, Verdict};

type Open = fn(&str) -> Result<Client, String>;

fn cases() -> Vec<Case> {
    let files = [
        launches::cases,
        control::cases,
        folding::cases,
        arithmetic::cases,
        planes::cases,
        refusals::cases,
        ptxas::cases,
    ];
    files.iter().flat_map(|cases| cases()).collect()
}

fn start(runtimes: &[&str], open: Open) -> Result<Vec<Client>, String> {
    let mut config = CubeClRuntimeConfig::default().override_from_env();
    // One case needs it, and the rest are checked anyway.
    config.compilation.check_mode = BoundsCheckMode::Enforce;
    CubeClRuntimeConfig::set(config);
    let clients = runtimes.iter().map(|name| open(name)).collect();
    case::record_panics();
    clients
}

/// Runs one case in this process, and says whether it did not fail.
pub fn one(runtime: &str, name: &str, open: Open) -> Result<bool, String> {
    let case =
        cases().into_iter().find(|case| case.name == name).ok_or(format!("there is no case `{name}`"))?;
    let verdict = case.run(runtime, &start(&[runtime], open)?[0]);
    println!("{verdict}");
    Ok(!matches!(verdict, Verdict::Fails(_)))
}

/// [`one`] in a child process.
fn in_child(runtime: &str, name: &str) -> Result<Verdict, String> {
    let run = |own| Command::new(own).args(["case", runtime, name]).output();
    let output =
        std::env::current_exe().and_then(run).map_err(|why| format!("cannot run `{name}`: {why}"))?;
    let said = String::from_utf8_lossy(&output.stdout);
    match output.status.code() {
        Some(0) => Ok(Verdict::Passes),
        Some(1) => Ok(Verdict::Fails(said.trim_start_matches("FAILS: ").into())),
        Some(_) => Err(String::from_utf8_lossy(&output.stderr).into()),
        None => Ok(Verdict::Fails(format!("the process dies ({})", output.status))),
    }
}

/// Prints how each case goes on each runtime, and says whether none fails.
pub fn all(runtimes: &[&str], open: Open) -> Result<bool, String> {
    let mut is_clean = true;
    for (runtime, client) in runtimes.iter().zip(start(runtimes, open)?) {
        let (mut ran, mut failed) = (0, 0);
        for case in cases() {
            let verdict = match case.excuse(runtime, &client) {
                None if case.may_crash => in_child(runtime, case.name)?,
                _ => case.run(runtime, &client),
            };
            ran += usize::from(!matches!(verdict, Verdict::Skipped(_)));
            failed += usize::from(matches!(verdict, Verdict::Fails(_)));
            println!("{runtime:9}{:24}{verdict}", case.name);
        }
        println!("{runtime}: {failed} of {ran} still fail\n");
        is_clean &= failed == 0;
    }
    Ok(is_clean)
}
