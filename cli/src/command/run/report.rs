//! What `run` prints.

use std::collections::BTreeMap;
use std::io::Write;

use refcube_conformance::agreement::Comparison;
use refcube_ir::{Case, Error, Finding, Severity, Tensor};
use serde::Serialize;

use crate::output::{Numbers, complain, count, print, summary};

#[derive(Default, Serialize)]
pub struct Report<'a> {
    pub outputs: BTreeMap<&'a str, Numbers<'a>>,
    /// The runs of unwritten elements, as start and end, of each buffer that has any.
    pub unwritten: BTreeMap<&'a str, Vec<[usize; 2]>>,
    pub findings: Vec<Finding>,
    pub printed: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    pub prepare_seconds: f64,
    pub run_seconds: f64,
}

pub fn print_text(report: &Report, outputs: &[(&str, &Tensor)], case: &Case) -> Result<(), Error> {
    print(|out| {
        write!(out, "{}", report.printed)?;
        if !report.printed.is_empty() && !report.printed.ends_with('\n') {
            writeln!(out)?;
        }
        // A file cannot say which of its elements are unwritten.
        let is_shown = |name| report.outputs.contains_key(name) || report.unwritten.contains_key(name);
        for (name, tensor) in outputs.iter().filter(|(name, _)| is_shown(name)) {
            writeln!(out, "{}", summary(name, tensor))?;
        }
        report.comparison.iter().try_for_each(|comparison| writeln!(out, "{comparison}"))?;
        write!(out, "{}", report.explanation.as_deref().unwrap_or_default())
    })?;
    report.findings.iter().for_each(|finding| complain(&format_args!("{finding}\n")));
    let tally = |severity, noun| {
        count(report.findings.iter().filter(|it| it.severity == severity).count() as u64, noun)
    };
    let verdict = match report.findings.is_empty() {
        true => "no findings".into(),
        false => format!("{}, {}", tally(Severity::Error, "error"), tally(Severity::Warning, "warning")),
    };
    let [cubes, units] = [case.cubes, case.cube_dim].map(|dims| dims.map(u64::from).iter().product::<u64>());
    let (cubes, units) = (count(cubes, "cube"), count(units, "unit"));
    print(|out| {
        writeln!(out, "{}: {cubes} of {units} in {:.2} ms, {verdict}", case.kernel, report.run_seconds * 1e3)
    })
}
