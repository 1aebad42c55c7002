//! The options that choose and set up a backend.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use refcube_conformance::agreement::Terms;
use refcube_conformance::protocol::ChildBackend;
use refcube_conformance::recorded::Recording;
use refcube_interp::{Checks, Engine, Interpreter, Options};
use refcube_ir::{Backend, Error, Tolerance};

use crate::document::file_error;

/// Those that need no argument.
pub const NAMES: [&str; 3] = ["interp", "interp-plain", "cuda"];

#[derive(clap::Args)]
#[command(next_help_heading = "Backend")]
pub struct BackendArguments {
    /// `interp`; `interp-plain`, the same with every shortcut off; `cuda`; `exec:COMMAND`; or `recorded:FILE`
    #[arg(long, value_name = "B", default_value = "interp")]
    pub backend: String,

    /// `bounds` keeps only what safety and termination need
    #[arg(long, default_value = "all", value_parser = PossibleValuesParser::new(["all", "bounds"])
        .map(|name| if name == "all" { Checks::All } else { Checks::Bounds }))]
    checks: Checks,

    /// The IR ops that each cube may run
    #[arg(long, value_name = "N", default_value_t = Options::DEFAULT_FUEL)]
    fuel: u64,

    /// The most threads to use [default: every core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,

    /// How long a backend in a child process may take over one launch
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

impl BackendArguments {
    pub fn options(&self) -> Options {
        let engine = if self.backend == "interp-plain" { Engine::Plain } else { Engine::Fast };
        Options { checks: self.checks, fuel: self.fuel, engine, threads: self.threads, ..Options::default() }
    }

    /// Whether the backend is safe from a kernel's faults.
    pub fn is_interpreter(&self) -> bool {
        NAMES[..2].contains(&&*self.backend)
    }

    pub fn open(&self) -> Result<Box<dyn Backend>, Error> {
        self.open_named(&self.backend)
    }

    pub fn open_named(&self, name: &str) -> Result<Box<dyn Backend>, Error> {
        open(name, self.options(), Duration::from_secs(self.timeout.into()))
    }
}

/// CUDA runs in a child too, so that a crash or a hang there costs one launch.
pub fn open(name: &str, options: Options, timeout: Duration) -> Result<Box<dyn Backend>, Error> {
    Ok(match (name, name.split_once(':')) {
        ("interp", _) => Box::new(Interpreter::new(Options { engine: Engine::Fast, ..options })),
        ("interp-plain", _) => Box::new(Interpreter::new(Options { engine: Engine::Plain, ..options })),
        ("cuda", _) => {
            let own = std::env::current_exe()
                .map_err(|why| Error::unsupported(format!("cannot find this program: {why}")))?;
            Box::new(ChildBackend::new(
                [&*own.to_string_lossy(), "serve", "--backend", name].map(String::from).into(),
                timeout,
            )?)
        }
        (_, Some(("exec", command))) => Box::new(ChildBackend::from_command_line(command, timeout)?),
        (_, Some(("recorded", path))) => Box::new(Recording::from_bytes(
            &std::fs::read(path).map_err(|why| file_error(path.as_ref(), why))?,
        )?),
        _ => {
            let names = NAMES.join(", ");
            return Err(Error::unsupported(format!(
                "there is no backend `{name}`; there are: {names}, exec:COMMAND, recorded:FILE"
            )));
        }
    })
}

/// A bound for the outputs that a backend need not match exactly.
#[derive(clap::Args)]
#[command(next_help_heading = "Comparing backends")]
pub struct Bound {
    /// Compare outputs that are not exact, within this part of the expected value
    #[arg(long, value_name = "X", value_parser = tolerance)]
    rtol: Option<f64>,

    /// Compare outputs that are not exact, within this much
    #[arg(long, value_name = "X", value_parser = tolerance)]
    atol: Option<f64>,

    /// Compare what atomics reach too: no order of them changes the result
    #[arg(long)]
    order_free: bool,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|it| (0.0..f64::INFINITY).contains(it))
        .ok_or("expected a finite number, 0 or more")
}

impl Bound {
    pub fn terms(&self) -> Terms {
        let tolerance = Tolerance { relative: self.rtol.unwrap_or(0.0), absolute: self.atol.unwrap_or(0.0) };
        Terms {
            tolerance: self.rtol.or(self.atol).map(|_| tolerance),
            ulps: None,
            is_order_free: self.order_free,
        }
    }
}
