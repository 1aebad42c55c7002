//! The op table and the typing that it drives.

mod infer;
mod signature;
mod table;
mod traits;

use alloc::string::String;
use core::fmt;

pub use infer::infer;
use serde::{Deserialize, Serialize};
pub use signature::{Class, Signature, Slot};
pub use table::Op;
pub use traits::Trait;

/// A row of the op table.
#[derive(Debug)]
pub struct OpInfo {
    /// The name in text and in stored forms. It never changes.
    pub name: &'static str,
    /// The type rule.
    pub signature: Signature,
    /// What it does besides giving results.
    pub effect: Effect,
    /// How closely another backend can be held to it.
    pub accuracy: Accuracy,
    /// One line of meaning. It is empty without the feature `text`.
    pub meaning: &'static str,
    traits: &'static [&'static [Trait]],
}

/// What an op does besides giving results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Effect {
    /// Nothing.
    Pure,
    /// Nothing, unless an index is out of bounds.
    Checked,
    /// It brings a variable into being.
    Declare,
    /// It reads memory.
    Read,
    /// It writes memory, and may read it.
    Write,
    /// Its result depends on which units of the plane are with it.
    Plane,
    /// It orders memory, and may wait for other units.
    Sync,
    /// It writes text.
    Print,
    /// It decides what runs next.
    Control,
}

/// How closely another backend can be held to an op's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Accuracy {
    /// Bit for bit.
    Exact,
    /// Within the bound that the backend declares.
    Approximate,
    /// On floats, bit for bit only where the backend combines in the stated order.
    Ordered,
    /// Bit for bit only under the same matrix model.
    MatrixModel,
}

impl Op {
    /// The name in text and in stored forms.
    pub const fn name(self) -> &'static str {
        self.info().name
    }

    /// Every trait that the op claims.
    pub fn traits(self) -> impl Iterator<Item = Trait> {
        self.info().traits.iter().flat_map(|group| group.iter().copied())
    }

    /// Whether the op claims this trait.
    #[inline]
    pub fn has(self, wanted: Trait) -> bool {
        self.info().traits.iter().any(|group| group.contains(&wanted))
    }

    /// Whether this is `for`, `while` or `loop`.
    pub const fn is_loop(self) -> bool {
        matches!(self, Op::For | Op::While | Op::Loop)
    }

    /// Whether the interpreter runs it as a sequence of plainer ops.
    pub const fn is_composite(self) -> bool {
        Op::ClusterDim as usize <= self as usize && self as usize <= Op::TensorWait as usize
    }

    /// Whether its result is a window on its first operand.
    pub const fn makes_slice(self) -> bool {
        matches!(self, Op::Slice | Op::View | Op::TensorMap)
    }

    /// Whether this is a plain access, which [`Attribute::IntendedRace`](crate::Attribute) may mark.
    pub const fn may_race(self) -> bool {
        matches!(
            self,
            Op::Load | Op::Store | Op::LoadOr | Op::StoreIfInBounds | Op::UniformLoad | Op::CopyRange
        )
    }

    /// The terminator that ends a region of this op where none is written.
    pub fn implicit_terminator(self) -> Option<Op> {
        self.traits().find_map(|claimed| match claimed {
            Trait::SingleBlockImplicitTerminator(ops) => ops.first().copied(),
            _ => None,
        })
    }

    /// The operator that spells this op in text, and how tightly it binds its two operands.
    pub const fn infix(self) -> Option<(&'static str, u8)> {
        Some(match self {
            Op::Mul => ("*", 9),
            Op::Div => ("/", 9),
            Op::Rem => ("%", 9),
            Op::Add => ("+", 8),
            Op::Sub => ("-", 8),
            Op::Shl => ("<<", 7),
            Op::Shr => (">>", 7),
            Op::And => ("&", 6),
            Op::Xor => ("^", 5),
            Op::Or => ("|", 4),
            Op::Eq => ("==", 3),
            Op::Ne => ("!=", 3),
            Op::Lt => ("<", 3),
            Op::Le => ("<=", 3),
            Op::Gt => (">", 3),
            Op::Ge => (">=", 3),
            _ => return None,
        })
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// By name in every format, so that rows may move.
impl Serialize for Op {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Op {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Op::from_name(&name).ok_or_else(|| serde::de::Error::custom(format_args!("unknown op `{name}`")))
    }
}
