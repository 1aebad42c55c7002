//! CubeCL's runtimes as backends under test, and reproducers of their faults.

mod capabilities;
mod reproducers;
mod runtimes;
mod serve;

use std::process::ExitCode;

use cubecl_core::ExecutionMode;

const USAGE: &str = "usage: cubecl-backends serve RUNTIME [checked|unchecked]
       cubecl-backends reproduce [RUNTIME ...]
       cubecl-backends case RUNTIME NAME";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into()).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", runtime] | ["serve", runtime, "checked"] => serve::main(runtime, ExecutionMode::Checked),
        ["serve", runtime, "unchecked"] => serve::main(runtime, ExecutionMode::Unchecked),
        ["reproduce"] => reproducers::all(&runtimes::names(), runtimes::open),
        ["reproduce", ref names @ ..] => reproducers::all(names, runtimes::open),
        ["case", runtime, name] => reproducers::one(runtime, name, runtimes::open),
        _ => Err(format!("{USAGE}\nThis build has: {}", runtimes::names().join(", "))),
    };
    match outcome {
        Ok(is_clean) => ExitCode::from(u8::from(!is_clean)),
        Err(why) => {
            eprintln!("{why}");
            ExitCode::from(2)
        }
    }
}
