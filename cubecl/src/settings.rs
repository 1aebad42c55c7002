//! What a user can choose, in Rust or in the environment.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use refcube_conformance::protocol::ChildBackend;
use refcube_interp::{Checks, Options};
use refcube_ir::{Backend, Error, Finding, FindingKind, limits};

/// The settings of one device. Each field names the variable that [`Self::from_env`] reads it from.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The units in a plane: a power of two up to 64. `REFCUBE_PLANE_DIM`.
    pub plane_dim: u32,
    /// What is reported. `REFCUBE_CHECKS`, as `all` or `bounds`.
    pub checks: Checks,
    /// The ops that each cube may run. `REFCUBE_FUEL`.
    pub fuel: u64,
    /// The most threads that a launch uses; one for each core if absent. `REFCUBE_THREADS`.
    pub threads: Option<NonZeroUsize>,
    /// Findings to pass over. `REFCUBE_ALLOW`, as `KERNEL:KIND,KERNEL:KIND`.
    pub allow: Vec<Allow>,
    /// Launches to write to files.
    pub save: Option<Save>,
    /// Whether each launch, and each kernel that is refused, prints a line. `REFCUBE_LOG`, as `true` or `false`.
    pub log: bool,
    /// Where results come from, if not from the interpreter. `REFCUBE_BACKEND`, as the command of a child process.
    pub backend: Option<OtherBackend>,
}

/// Runs each launch in which the interpreter has found no error.
#[derive(Clone)]
pub struct OtherBackend(pub Arc<dyn Backend + Send>);

impl std::fmt::Debug for OtherBackend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.device().name)
    }
}

impl FromStr for OtherBackend {
    type Err = String;

    /// Starts a child process, which has a minute for each launch.
    fn from_str(command: &str) -> Result<Self, String> {
        let child = ChildBackend::from_command_line(command, Duration::from_secs(60));
        child.map(|child| Self(Arc::new(child))).map_err(|why| why.message().into())
    }
}

/// Lets some kernels have one kind of finding.
#[derive(Clone, Debug)]
pub struct Allow {
    /// A part of the kernel's name. The empty text is part of every name.
    pub kernel: String,
    /// The kind.
    pub kind: FindingKind,
}

/// Which launches to write to files, and where.
#[derive(Clone, Debug)]
pub struct Save {
    /// It is made if it is missing. `REFCUBE_SAVE`.
    pub directory: PathBuf,
    /// A part of the kernel's name. `REFCUBE_SAVE_KERNEL`; by default empty.
    pub kernel: String,
    /// How many of each kernel's first launches. `REFCUBE_SAVE_LAUNCHES`; by default 1. A kernel's first launch
    /// with a fault is saved too.
    pub launches: u64,
}

impl Default for Settings {
    fn default() -> Self {
        let Options { checks, fuel, threads, .. } = Options::default();
        Self {
            plane_dim: 32,
            checks,
            fuel,
            threads,
            allow: Vec::new(),
            save: None,
            log: false,
            backend: None,
        }
    }
}

impl FromStr for Allow {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kernel, kind) = text.trim().rsplit_once(':').ok_or("each entry is KERNEL:KIND")?;
        let known = FindingKind::ALL.iter().find(|(_, name)| *name == kind);
        let (kind, _) = known.ok_or_else(|| {
            format!("there is no kind `{kind}`; the kinds are {}", FindingKind::ALL.map(|it| it.1).join(", "))
        })?;
        Ok(Self { kernel: kernel.into(), kind: *kind })
    }
}

/// The variable `name`, unless it is unset or empty.
fn variable<T, E: ToString>(name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>, Error> {
    let Some(text) = std::env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    let parsed =
        text.to_str().ok_or("it is not UTF-8".into()).and_then(|it| parse(it).map_err(|it| it.to_string()));
    parsed.map(Some).map_err(|why| Error::invalid(format!("{name} cannot be {text:?}: {why}")))
}

impl Settings {
    /// The defaults, with what the environment changes.
    pub fn from_env() -> Result<Self, Error> {
        let default = Self::default();
        let checks = |text: &str| match text {
            "all" => Ok(Checks::All),
            "bounds" => Ok(Checks::Bounds),
            _ => Err("it is `all` or `bounds`"),
        };
        let kernel = variable("REFCUBE_SAVE_KERNEL", str::parse)?.unwrap_or_default();
        let launches = variable("REFCUBE_SAVE_LAUNCHES", str::parse)?.unwrap_or(1);
        Self {
            plane_dim: variable("REFCUBE_PLANE_DIM", str::parse)?.unwrap_or(default.plane_dim),
            checks: variable("REFCUBE_CHECKS", checks)?.unwrap_or(default.checks),
            fuel: variable("REFCUBE_FUEL", str::parse)?.unwrap_or(default.fuel),
            threads: variable("REFCUBE_THREADS", str::parse)?,
            allow: variable("REFCUBE_ALLOW", |text| text.split(',').map(str::parse).collect())?
                .unwrap_or_default(),
            save: variable("REFCUBE_SAVE", str::parse)?.map(|directory| Save { directory, kernel, launches }),
            log: variable("REFCUBE_LOG", str::parse)?.unwrap_or(default.log),
            backend: variable("REFCUBE_BACKEND", str::parse)?,
        }
        .checked()
    }

    pub(crate) fn checked(self) -> Result<Self, Error> {
        let (units, most) = (self.plane_dim, limits::PLANE_DIM);
        if !units.is_power_of_two() || units > most {
            return Err(Error::invalid(format!(
                "a plane's size is a power of two up to {most}, not {units}"
            )));
        }
        let ends_launch =
            |allow: &&Allow| matches!(allow.kind, FindingKind::Deadlock | FindingKind::OutOfFuel);
        if let Some(Allow { kind, .. }) = self.allow.iter().find(ends_launch) {
            return Err(Error::invalid(format!("`{}` ends a launch, so it cannot be allowed", kind.name())));
        }
        Ok(self)
    }

    pub(crate) fn allows(&self, finding: &Finding) -> bool {
        self.allow.iter().any(|allow| allow.kind == finding.kind && finding.kernel.contains(&allow.kernel))
    }
}
