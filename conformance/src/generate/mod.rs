//! Random programs that are valid, end, and have one right answer.
//!
//! ```
//! use refcube_conformance::generate::Generator;
//!
//! let program = Generator::default().from_seed(7);
//! let (_, outcome) = program.interpret(Default::default())?;
//! assert_eq!(outcome.findings, []);
//! # Ok::<(), refcube_ir::Error>(())
//! ```
//!
//! Each program first draws a `plan`: a launch, a few types, and which kinds of statement it has. A statement
//! takes its operands from values that nothing has read yet, and what is still unread where a region ends is
//! stored. One that needs something which the backend lacks is taken back.

mod arrays;
mod choices;
mod control;
mod cooperation;
mod maker;
mod matrices;
mod operands;
mod params;
mod plan;
mod profile;
mod reach;
mod values;
mod waiting;

use fastrand::Rng;
pub use profile::Exclusion;
pub use reach::{Reach, reach};
use refcube_interp::Interpreter;
use refcube_ir::pass::{self, Rewrite};
use refcube_ir::{Backend, DeviceInfo, Document, Error};

use self::maker::Maker;
use self::profile::Profile;
use crate::Program;

/// Goes up whenever a seed comes to give another program.
pub const VERSION: u32 = 1;
/// The most that [`Settings::ops`] may be.
pub const MOST_OPS: u32 = 10_000;
/// More than a program's choices take for each of its ops.
const BYTES_PER_OP: usize = 32;

/// What kind of programs to make.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// About how many ops each has.
    pub ops: u32,
    /// What none of them uses.
    pub excluded: Vec<Exclusion>,
    /// Whether guards are sometimes left out, and units wait on each other. Such programs have faults and depend
    /// on order, so they are only for comparing the interpreter with itself.
    pub may_fault: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { ops: 100, excluded: Vec::new(), may_fault: false }
    }
}

/// Makes programs that keep to what one device declares.
#[derive(Clone, Debug)]
pub struct Generator {
    profile: Profile,
    settings: Settings,
}

impl Generator {
    /// The error is of kind `Unsupported` if the device, less what is excluded, cannot copy a u32.
    pub fn new(device: &DeviceInfo, settings: Settings) -> Result<Self, Error> {
        if !(1..=MOST_OPS).contains(&settings.ops) {
            return Err(Error::invalid(format!("a program has 1 to {MOST_OPS} ops, not {}", settings.ops)));
        }
        Ok(Self { profile: Profile::new(device, &settings.excluded)?, settings })
    }

    /// Makes programs for the interpreter that often have faults.
    pub fn with_faults() -> Self {
        let mut generator = Self::default();
        generator.settings.may_fault = true;
        generator
    }

    /// The program that `bytes` choose. Any bytes will do, and fewer give a smaller one.
    pub fn from_bytes(&self, bytes: &[u8]) -> Program {
        Maker::new(bytes, &self.profile, &self.settings).program()
    }

    /// The program of this seed.
    pub fn from_seed(&self, seed: u64) -> Program {
        let mut bytes = vec![0; 256 + BYTES_PER_OP * self.settings.ops as usize];
        Rng::with_seed(seed).fill(&mut bytes);
        self.from_bytes(&bytes)
    }

    /// `program` after a few rewrites that must not change its result, unless they bring in what the device lacks.
    pub fn mutant(&self, program: &Program, seed: u64) -> Option<Program> {
        let mut rng = Rng::with_seed(seed);
        let mutant = program.edited(|kernel, _| {
            for _ in 0..rng.u32(1..5) {
                match rng.choice(Rewrite::ALL).filter(|_| rng.u32(..8) > 0) {
                    Some(rewrite) => _ = rewrite.apply(kernel, &mut || rng.u32(..3) == 0),
                    None => pass::to_versioned(kernel),
                }
            }
        });
        Some(mutant.expect("rewrites keep a kernel valid")).filter(|it| self.profile.admits(&it.kernel()))
    }
}

/// For the interpreter, with the default settings.
impl Default for Generator {
    fn default() -> Self {
        Self::new(Interpreter::default().device(), Settings::default())
            .expect("the interpreter has everything")
    }
}

/// The interpreter's program of this seed, as a file with the kernel `random`.
pub fn document(seed: u64, may_fault: bool) -> Document {
    if may_fault { Generator::with_faults() } else { Generator::default() }.from_seed(seed).into()
}
