//! Faults in CubeCL as ordinary kernels. Nothing in this folder uses refcube.

mod arithmetic;
mod case;
mod control;
mod folding;
mod launch_modes;
mod planes;
mod refusals;

use cubecl_core::prelude::Client;
use cubecl_server::config::compilation::BoundsCheckMode;
use cubecl_server::config::{CubeClRuntimeConfig, RuntimeConfig};

use self::case::Verdict;

/// Prints how each case goes on each runtime, and says whether none fails.
pub fn main(runtimes: &[&str], open: fn(&str) -> Result<Client, String>) -> Result<bool, String> {
    let mut config = CubeClRuntimeConfig::default();
    // One case needs it, and the rest are checked anyway.
    config.compilation.check_mode = BoundsCheckMode::Enforce;
    CubeClRuntimeConfig::set(config);

    let cases: Vec<_> = [
        control::cases,
        folding::cases,
        arithmetic::cases,
        planes::cases,
        refusals::cases,
        launch_modes::cases,
    ]
    .iter()
    .flat_map(|it| it())
    .collect();
    let clients = runtimes.iter().map(|name| open(name)).collect::<Result<Vec<_>, _>>()?;
    case::record_panics();
    let mut is_clean = true;
    for (runtime, client) in runtimes.iter().zip(clients) {
        let (mut ran, mut failed) = (0, 0);
        for case in &cases {
            let verdict = case.run(runtime, &client);
            ran += usize::from(!matches!(verdict, Verdict::Skipped(_)));
            failed += usize::from(matches!(verdict, Verdict::Fails(_)));
            println!("{runtime:9}{:28}{verdict}", case.name);
        }
        println!("{runtime}: {failed} of {ran} still fail\n");
        is_clean &= failed == 0;
    }
    Ok(is_clean)
}
