//! The result of comparing two launches.

use std::collections::HashSet;
use std::fmt;

use refcube_ir::{ConstantScalarValue, ElemType};
use serde::Serialize;

const MOST_SHOWN: usize = 5;

/// How many values of their type lie between two; `None` if just one is NaN.
pub fn ulps(a: ConstantScalarValue, b: ConstantScalarValue) -> Option<u64> {
    let rank = |value: ConstantScalarValue| {
        let magnitude = ConstantScalarValue::from_f64(value.elem, value.as_f64().abs()).bits
            >> if value.elem == ElemType::TF32 { 13 } else { 0 };
        if value.elem.is_float() {
            i128::from(magnitude) * if value.as_f64() < 0.0 { -1 } else { 1 }
        } else {
            value.as_int()
        }
    };
    match [a, b].map(|value| value.as_f64().is_nan()) {
        [true, true] => Some(0),
        [false, false] => Some(rank(a).abs_diff(rank(b)) as u64),
        _ => None,
    }
}

/// One element that differs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct Difference {
    pub buffer: String,
    pub index: usize,
    pub expected: ConstantScalarValue,
    pub found: ConstantScalarValue,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { buffer, index, expected, found } = self;
        write!(
            f,
            "`{buffer}[{index}]` is {found} ({:#x}), expected {expected} ({:#x})",
            found.bits, expected.bits
        )?;
        match ulps(*expected, *found) {
            _ if *found == ConstantScalarValue::undefined(found.elem) && found.elem != ElemType::Bool => {
                f.write_str(": the bits of an element that nothing wrote")
            }
            Some(distance) if found.elem.is_float() => write!(f, ": {distance} ulps apart"),
            _ => Ok(()),
        }
    }
}

/// Counts of elements, and the first that differ. An input counts only if it has changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Comparison {
    /// Exactly or under a bound.
    pub compared: u64,
    /// Unwritten, or not exact and with no bound.
    pub not_compared: u64,
    /// Of those compared.
    pub different: u64,
    /// The first few of those.
    pub differences: Vec<Difference>,
    /// What was expected and what was printed, if they differ.
    pub printed: Option<(String, String)>,
    /// Why nothing could be compared.
    pub inconclusive: Option<String>,
}

impl Comparison {
    pub(super) fn add(&mut self, agrees: Option<bool>, difference: impl FnOnce() -> Difference) {
        *if agrees.is_some() { &mut self.compared } else { &mut self.not_compared } += 1;
        if agrees == Some(false) {
            self.different += 1;
            self.differences.extend((self.differences.len() < MOST_SHOWN).then(difference));
        }
    }

    /// Whether something that was compared differs.
    pub fn is_mismatch(&self) -> bool {
        self.different > 0 || self.printed.is_some()
    }
}

impl fmt::Display for Comparison {
    fn fmt<'a>(&'a self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(why) = &self.inconclusive {
            return write!(f, "inconclusive: {why}");
        }
        match self.different {
            0 if self.compared == 0 => f.write_str("no output was compared")?,
            0 => write!(f, "{} elements agree", self.compared)?,
            some => write!(f, "{some} of {} elements differ", self.compared)?,
        }
        if self.not_compared > 0 {
            write!(f, "; {} are left out as unwritten or not exact", self.not_compared)?;
        }
        self.differences.iter().try_for_each(|difference| write!(f, "\n  {difference}"))?;
        let Some((expected, found)) = &self.printed else { return Ok(()) };
        let alone = |text: &'a str, other: &'a str| {
            let others: HashSet<&str> = other.lines().collect();
            text.lines().find(|line| !others.contains(line))
        };
        let (found, expected) =
            alone(found, expected).zip(alone(expected, found)).unwrap_or((found, expected));
        let start = |text: &'a str| &text[..text.floor_char_boundary(200)];
        write!(f, "\n  printed {:?}, expected {:?}", start(found), start(expected))
    }
}
