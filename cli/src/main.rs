//! The `refcube` command: arguments and files around the libraries.

mod array;
mod backend;
mod command;
mod document;
mod output;
mod value;

use std::process::ExitCode;

use clap::Parser;
use refcube_ir::ErrorKind;

/// Runs GPU compute kernels on the CPU, and reports what they do that no GPU defines.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS)]
enum Command {
    /// Run a kernel and print its outputs and findings
    Run(Box<command::run::Arguments>),
    /// Parse and verify files, without running them
    Check(command::check::Arguments),
    /// Run every launch that files hold, against its expectations
    Test(command::test::Arguments),
    /// Print a kernel as CUDA C++, or a module in a stored form
    Emit(command::emit::Arguments),
    /// Hold a backend to the conformance suite
    Conform(command::conform::Arguments),
    /// Hold a backend to the interpreter on random programs
    Fuzz(command::fuzz::Arguments),
    /// Make a launch smaller for as long as a command still fails on it
    Shrink(command::shrink::Arguments),
    /// Run a recorded launch again, and compare the outputs
    Replay(command::replay::Arguments),
    /// Be a backend in a child process, on standard input and output
    Serve(command::serve::Arguments),
    /// List the op table
    Ops(command::ops::Arguments),
    /// List the backends and their devices
    Devices(command::devices::Arguments),
}

const EXIT_STATUS: &str = "Exit status: 0 clean or only warnings; 1 a fault or a mismatch; \
    2 bad input, bad usage or past a limit; 3 backend absent or lacking an op.";

fn main() -> ExitCode {
    let passed = match Command::parse() {
        Command::Run(arguments) => command::run::main(&arguments),
        Command::Check(arguments) => command::check::main(&arguments),
        Command::Test(arguments) => command::test::main(&arguments),
        Command::Emit(arguments) => command::emit::main(&arguments),
        Command::Conform(arguments) => command::conform::main(&arguments),
        Command::Fuzz(arguments) => command::fuzz::main(&arguments),
        Command::Shrink(arguments) => command::shrink::main(&arguments),
        Command::Replay(arguments) => command::replay::main(&arguments),
        Command::Serve(arguments) => command::serve::main(&arguments),
        Command::Ops(arguments) => command::ops::main(&arguments),
        Command::Devices(arguments) => command::devices::main(&arguments),
    };
    ExitCode::from(match passed {
        Ok(passed) => u8::from(!passed),
        Err(error) => {
            output::complain(&error);
            match error.kind() {
                ErrorKind::Failed => 1,
                ErrorKind::Unsupported => 3,
                _ => 2,
            }
        }
    })
}
