//! When a backend's result counts as the reference's.
//!
//! An element that only exact ops reach is compared bit for bit, with any NaN equal to any other. Every other
//! element is compared under a bound, or else counted as not compared. Unwritten ones are not compared.

mod comparison;
mod doubt;
mod usage;

pub use comparison::{Comparison, Difference, ulps};
use refcube_interp::{Checks, Interpreter, Options};
use refcube_ir::{
    Backend, Capabilities, Error, FindingKind, Given, Outcome, Tensor, Tolerance, Values, VerifiedKernel,
};

pub(crate) use self::doubt::{Doubt, derived_ulps};
use self::usage::Usage;

/// What is known about a launch besides its kernel and values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// A bound for every element that is not exact.
    pub tolerance: Option<Tolerance>,
    /// A bound for those that only an op with a declared error reaches.
    pub ulps: Option<u32>,
    /// Whether its author vouches that no order of atomics changes the result.
    pub is_order_free: bool,
}

/// The interpreter's result, and which of its elements a backend need not match exactly.
pub struct Reference {
    /// The buffers afterwards.
    pub values: Values,
    /// The findings, and what was printed.
    pub outcome: Outcome,
    /// The buffers that the kernel may write.
    outputs: Vec<String>,
    terms: Terms,
    keeps_unit_order: bool,
    /// The launch again for each kind of doubt, with each element in doubt left unwritten.
    doubted: Vec<(Doubt, Values)>,
    prints_in_doubt: bool,
    inconclusive: Option<String>,
}

impl Reference {
    /// Runs the interpreter with all checks, and works out what backends with these capabilities may change.
    /// The error is of kind `Unsupported` if the launch needs something that one of them does not promise.
    pub fn new(
        options: Options,
        kernel: VerifiedKernel<'_>,
        inputs: &Values,
        backends: &[&Capabilities],
        terms: Terms,
    ) -> Result<Self, Error> {
        let interpreter = Interpreter::new(Options { checks: Checks::All, ..options });
        let mut values = inputs.clone();
        let outcome = interpreter.run(kernel, values.launch())?;
        let keeps_unit_order = backends.iter().all(|it| it.keeps_unit_order);
        let mut reference = Self {
            outputs: values.outputs(kernel.get()).map(|(name, _)| name.into()).collect(),
            values,
            outcome,
            terms,
            keeps_unit_order,
            doubted: Vec::new(),
            prints_in_doubt: false,
            inconclusive: None,
        };
        if reference.outcome.has_fault() {
            return Ok(reference);
        }
        let usage =
            Usage::of(&interpreter, kernel, inputs, backends, !keeps_unit_order && !terms.is_order_free)?;
        backends.iter().try_for_each(|capabilities| usage.check(capabilities, &reference.outcome))?;
        for doubt in [Doubt::Bounded, Doubt::Unbounded] {
            let Some(module) = doubt.instrument(kernel, backends, &usage.contended)? else { continue };
            let mut values = inputs.clone();
            // The added ops cost fuel too.
            let marking =
                Interpreter::new(Options { fuel: options.fuel.saturating_mul(64), ..interpreter.options() });
            let findings = marking.run(module.kernel(&kernel.name)?, values.launch())?.findings;
            // A store of a doubted value names the item that it reaches; any other use does not.
            let uses =
                findings.iter().filter(|it| it.kind == FindingKind::UndefinedValue && it.at.index.is_none());
            reference.prints_in_doubt |= uses.clone().any(|it| it.at.spot.line == doubt::PRINTED);
            let decides = uses.into_iter().find(|it| it.at.spot.line != doubt::PRINTED);
            let why = decides.map(|it| {
                format!("a value that is not exact decides a branch or an index at line {}", it.at.spot.line)
            });
            reference.inconclusive = reference.inconclusive.or(why);
            reference.doubted.push((doubt, values));
        }
        Ok(reference)
    }

    /// Whether the kernel has any op on which a backend may differ.
    pub fn has_doubts(&self) -> bool {
        !self.doubted.is_empty()
    }

    /// Compares a backend's result with the interpreter's.
    pub fn compare(&self, found: &Values, printed: &str) -> Comparison {
        self.compare_with(&self.values, &self.outcome.printed, found, printed)
    }

    /// Compares one backend's result with another's.
    pub fn compare_with(
        &self,
        expected: &Values,
        expected_printed: &str,
        found: &Values,
        printed: &str,
    ) -> Comparison {
        let mut comparison = Comparison { inconclusive: self.inconclusive.clone(), ..Comparison::default() };
        if comparison.inconclusive.is_some() {
            return comparison;
        }
        for (name, given) in &self.values.arguments {
            let (Given::Tensor(own), Some(expected), Some(found)) =
                (given, expected.tensor(name), found.tensor(name))
            else {
                continue;
            };
            // An input that is as it was says nothing about the backend.
            if self.outputs.contains(name) || expected.bytes() != found.bytes() {
                self.compare_buffer(name, own, [expected, found], &mut comparison);
            }
        }
        let lines = |text: &str| {
            let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
            lines.sort_by(|a, b| if self.keeps_unit_order { std::cmp::Ordering::Equal } else { a.cmp(b) });
            lines
        };
        if !self.prints_in_doubt && lines(expected_printed) != lines(printed) {
            comparison.printed = Some((expected_printed.into(), printed.into()));
        }
        comparison
    }

    /// `own` is the interpreter's.
    fn compare_buffer(
        &self,
        name: &str,
        own: &Tensor,
        [expected, found]: [&Tensor; 2],
        comparison: &mut Comparison,
    ) {
        let doubted: Vec<_> =
            self.doubted.iter().filter_map(|(doubt, values)| Some((*doubt, values.tensor(name)?))).collect();
        if doubted.is_empty() && own.unwritten().is_empty() && expected.bytes() == found.bytes() {
            comparison.compared += own.len() as u64;
            return;
        }
        for (index, (expected, found)) in expected.values().zip(found.values()).enumerate() {
            let doubt = doubted
                .iter()
                .filter(|(_, tensor)| tensor.is_unwritten(index))
                .map(|(doubt, _)| *doubt)
                .max();
            let within = |most: u32| ulps(expected, found).is_some_and(|distance| distance <= most.into());
            let agrees = match (doubt, self.terms.ulps, self.terms.tolerance) {
                _ if own.is_unwritten(index) => None,
                (None, ..) => Some(Tolerance::accepts(None, expected, found)),
                (Some(Doubt::Bounded), Some(most), _) => Some(within(most)),
                (Some(_), _, tolerance) => tolerance
                    .filter(|_| expected.elem.is_float())
                    .map(|it| Tolerance::accepts(Some(it), expected, found)),
            };
            comparison.add(agrees, || Difference { buffer: name.into(), index, expected, found });
        }
    }
}

/// Whether two runs left the same in every buffer, with any NaN equal to any other, and printed the same.
pub fn same_results((a, a_outcome): &(Values, Outcome), (b, b_outcome): &(Values, Outcome)) -> bool {
    let same = |(name, _): &(String, Given)| match (a.tensor(name), b.tensor(name)) {
        (Some(a), Some(b)) => {
            a.bytes() == b.bytes() || a.values().zip(b.values()).all(|(a, b)| Tolerance::accepts(None, a, b))
        }
        (a, b) => a.is_none() && b.is_none(),
    };
    a.arguments.iter().all(same) && a_outcome.printed == b_outcome.printed
}
