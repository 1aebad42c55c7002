//! What a kernel did that no GPU defines.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::Spot;
use crate::report::Report;

/// The kind of a [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingKind {
    /// An index past the end of an array, slice, vector or shape.
    OutOfBounds,
    /// An access through a view at an address that its type does not allow.
    Misaligned,
    /// Two accesses to one location, one a write, that nothing orders.
    Race,
    /// A race in which every order gives the same bits.
    SameValueRace,
    /// An undefined value decides a branch or an index, or lands in a buffer.
    UndefinedValue,
    /// Some of a cube is missing at a barrier.
    DivergentBarrier,
    /// Some of a plane is missing at a matrix op, or gives it other operands.
    DivergentMatrixOp,
    /// A unit reached `unreachable`.
    Unreachable,
    /// Every unit of a cube waits.
    Deadlock,
    /// A cube used up its fuel.
    OutOfFuel,
    /// An op made a NaN or an infinity from finite operands. Reported only on request.
    NonFinite,
    /// The result depends on the plane size or on the order of cubes. Reported only on request.
    NotPortable,
    /// The heap had no room for what the launch went on to need.
    OutOfMemory,
}

impl FindingKind {
    /// Every kind and its name.
    pub const ALL: [(FindingKind, &'static str); 13] = [
        (Self::OutOfBounds, "out-of-bounds"),
        (Self::Misaligned, "misaligned"),
        (Self::Race, "race"),
        (Self::SameValueRace, "same-value-race"),
        (Self::UndefinedValue, "undefined-value"),
        (Self::DivergentBarrier, "divergent-barrier"),
        (Self::DivergentMatrixOp, "divergent-matrix-op"),
        (Self::Unreachable, "unreachable"),
        (Self::Deadlock, "deadlock"),
        (Self::OutOfFuel, "out-of-fuel"),
        (Self::NonFinite, "non-finite"),
        (Self::NotPortable, "not-portable"),
        (Self::OutOfMemory, "out-of-memory"),
    ];

    /// The name in reports, JSON and expectations.
    pub const fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// How bad a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The kernel has no defined result.
    Error,
    /// It has one, but may not mean what it does.
    Warning,
}

/// One unit of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    /// Its `UNIT_POS`.
    pub unit: u32,
    /// Its cube's position along X, Y and Z.
    pub cube: [u32; 3],
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cube {
            [x, 0, 0] => write!(f, "unit {} of cube {x}", self.unit),
            [x, y, 0] => write!(f, "unit {} of cube ({x}, {y})", self.unit),
            [x, y, z] => write!(f, "unit {} of cube ({x}, {y}, {z})", self.unit),
        }
    }
}

/// Something that happened at a place in the source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// Where, and what.
    #[serde(flatten)]
    pub spot: Spot,
    /// Who did it.
    #[serde(flatten)]
    pub actor: Option<Actor>,
    /// The array that it concerns.
    pub variable: Option<String>,
    /// The item of that array.
    pub index: Option<u64>,
}

/// One faulty place in the source, shown by its first occurrence. It displays as on the command line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What went wrong.
    pub kind: FindingKind,
    /// How bad it is.
    pub severity: Severity,
    /// One line that says it.
    pub message: String,
    /// The kernel's name.
    pub kernel: String,
    /// The fault itself.
    #[serde(flatten)]
    pub at: Evidence,
    /// The other access of a race, or the birth of an undefined value.
    pub related: Option<Evidence>,
    /// How many times it happened, over all units.
    pub count: u64,
    /// One line of advice.
    pub help: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spots: Vec<&Spot> = [&self.at].into_iter().chain(&self.related).map(|it| &it.spot).collect();
        let report = Report {
            is_error: self.severity == Severity::Error,
            id: Some(self.kind.name()),
            title: &self.message,
            spots,
            note: (self.count > 1)
                .then(|| format!("this is the first of {} times in `{}`", self.count, self.kernel)),
            help: Some(&self.help),
        };
        write!(f, "{report}")
    }
}

impl core::error::Error for Finding {}
