//! `refcube replay`.

use std::io::Write;
use std::path::PathBuf;

use refcube_conformance::artifact::{Artifact, Replay};
use refcube_ir::Error;
use serde_json::json;

use crate::backend::{BackendArguments, Bound};
use crate::document::file_error;
use crate::output::{complain, print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file that `run --replay` wrote
    file: PathBuf,

    /// Print one JSON object, with `findings` and `comparison`
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    backend: BackendArguments,

    #[command(flatten)]
    bound: Bound,
}

pub fn main(arguments: &Arguments) -> Result<bool, Error> {
    let text = std::fs::read_to_string(&arguments.file).map_err(|why| file_error(&arguments.file, why))?;
    let replay =
        Artifact::<Replay>::from_json(&text).map_err(|why| file_error(&arguments.file, why.message()))?;
    let backend = arguments.backend.open()?;
    let (outcome, comparison) =
        replay.run(&*backend, arguments.backend.options(), arguments.bound.terms())?;
    if arguments.json {
        print_json(&json!({"findings": outcome.findings, "comparison": comparison}))?;
    } else {
        outcome.findings.iter().for_each(|finding| complain(&format_args!("{finding}\n")));
        let (recorded, now) = (&replay.device.name, &backend.device().name);
        comparison.iter().try_for_each(|comparison| {
            print(|out| writeln!(out, "{now} against {recorded}: {comparison}"))
        })?;
    }
    Ok(comparison.is_some_and(|comparison| !comparison.is_mismatch()))
}
