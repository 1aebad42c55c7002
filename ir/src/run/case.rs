//! A launch that a file holds, and what is expected of it.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use crate::{
    ConstantScalarValue, Data, ElemType, Error, FindingKind, Kernel, Location, Outcome, Tensor, Values,
};

/// How far a float may be from what is expected: `absolute + relative * |expected|`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// A part of the expected value's magnitude.
    pub relative: f64,
    /// In the value's own units.
    pub absolute: f64,
}

impl Tolerance {
    /// Whether `found` will do: the same bits, both NaN, or both finite and within `tolerance`.
    #[inline]
    pub fn accepts(
        tolerance: Option<Self>,
        expected: ConstantScalarValue,
        found: ConstantScalarValue,
    ) -> bool {
        if expected.bits == found.bits {
            return true;
        }
        let (wanted, value) = (expected.as_f64(), found.as_f64());
        let is_near = |it: Self| (value - wanted).abs() <= it.absolute + it.relative * wanted.abs();
        (wanted.is_nan() && value.is_nan())
            || (expected.elem.is_float() && wanted.is_finite() && tolerance.is_some_and(is_near))
    }
}

/// One thing that a launch must give.
#[derive(Clone, Debug, PartialEq)]
pub enum Expectation {
    /// A buffer's elements.
    Buffer {
        /// The parameter.
        name: String,
        /// Each element's bits; `None` for one that must be unwritten.
        elements: Vec<Option<u64>>,
        /// Bit for bit if absent.
        tolerance: Option<Tolerance>,
    },
    /// A finding, at this line if one is given.
    Finding(FindingKind, Option<u32>),
    /// All that `printf` writes.
    Printed(String),
}

/// A `launch` block of a `.cube` file.
#[derive(Clone, Debug)]
pub struct Case {
    /// Tells several launches of a kernel apart; may be empty.
    pub name: String,
    /// The kernel's name.
    pub kernel: String,
    /// The cubes along each axis.
    pub cubes: [u32; 3],
    /// The units along each axis of a cube.
    pub cube_dim: [u32; 3],
    /// The units in a plane; the device's own number if absent.
    pub plane_dim: Option<u32>,
    /// By parameter name.
    pub arguments: Vec<(String, Data)>,
    /// Any finding that is not listed here is a mismatch.
    pub expectations: Vec<Expectation>,
    /// Where it stands.
    pub location: Location,
}

impl Case {
    /// One unit of `kernel`, with no arguments yet.
    pub fn new(kernel: &str) -> Self {
        let (name, arguments, expectations, location) = Default::default();
        Self {
            name,
            kernel: kernel.into(),
            cubes: [1; 3],
            cube_dim: [1; 3],
            plane_dim: None,
            arguments,
            expectations,
            location,
        }
    }

    /// Makes every argument. `read` takes a file's path, the parameter's name and its element type.
    pub fn values(
        &self,
        kernel: &Kernel,
        mut read: impl FnMut(&str, &str, ElemType) -> Result<Tensor, Error>,
    ) -> Result<Values, Error> {
        let mut arguments = Vec::new();
        for (name, param) in kernel.params() {
            let Some((_, data)) = self.arguments.iter().rfind(|(given, _)| given == name) else {
                return Err(Error::invalid(format!(
                    "`{}` needs a value for its parameter `{name}`",
                    kernel.name
                )));
            };
            arguments.push((name.into(), data.make(name, param, |path, elem| read(path, name, elem))?));
        }
        Ok(Values { cubes: self.cubes, cube_dim: self.cube_dim, plane_dim: self.plane_dim, arguments })
    }

    /// Each way in which a finished launch differs from the expectations.
    pub fn mismatches(&self, values: &Values, outcome: &Outcome) -> Vec<String> {
        let is_met_by = |expectation: &Expectation, finding: &crate::Finding| {
            matches!(*expectation, Expectation::Finding(kind, line)
                if kind == finding.kind && line.is_none_or(|line| line == finding.at.spot.line))
        };
        let unexpected =
            outcome.findings.iter().filter(|it| !self.expectations.iter().any(|e| is_met_by(e, it)));
        let unmet = self.expectations.iter().filter_map(|expectation| match expectation {
            Expectation::Buffer { name, elements, tolerance } => match values.tensor(name) {
                Some(tensor) => compare(name, tensor, elements, *tolerance),
                None => Some(format!("`{name}` is no buffer of its own")),
            },
            Expectation::Finding(kind, line) => {
                (!outcome.findings.iter().any(|it| is_met_by(expectation, it))).then(|| {
                    let place = line.map(|line| format!(" at line {line}")).unwrap_or_default();
                    format!("expected a finding of kind `{}`{place}", kind.name())
                })
            }
            Expectation::Printed(text) => (*text != outcome.printed)
                .then(|| format!("printed {:?}, expected {text:?}", outcome.printed)),
        });
        unexpected.map(ToString::to_string).chain(unmet).collect()
    }
}

fn compare(
    name: &str,
    tensor: &Tensor,
    expected: &[Option<u64>],
    tolerance: Option<Tolerance>,
) -> Option<String> {
    if tensor.len() != expected.len() {
        return Some(format!("`{name}` has {} elements, expected {}", tensor.len(), expected.len()));
    }
    let pairs = tensor.values().zip(expected).enumerate().map(|(index, (found, expected))| {
        let expected = expected.map(|bits| ConstantScalarValue { bits, ..found });
        (index, (!tensor.is_unwritten(index)).then_some(found), expected)
    });
    let mut wrong = pairs.filter(|&(_, found, expected)| match found.zip(expected) {
        Some((found, expected)) => !Tolerance::accepts(tolerance, expected, found),
        None => found != expected,
    });
    let (index, found, expected) = wrong.next()?;
    let show = |value: Option<ConstantScalarValue>| {
        value.map_or("unwritten".into(), |it| format!("{it} ({:#x})", it.bits))
    };
    let (found, expected, count) = (show(found), show(expected), 1 + wrong.count());
    Some(format!(
        "`{name}[{index}]` is {found}, expected {expected}; {count} of {} elements differ",
        tensor.len()
    ))
}
