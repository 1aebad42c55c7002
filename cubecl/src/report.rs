//! Tells the user what a launch found.

use std::collections::HashSet;
use std::fmt::Arguments;
use std::io::Write;

use refcube_ir::{Finding, FindingKind, Severity};

/// Of one launch. CubeCL unrolls and inlines, so one mistake can be hundreds of places.
const ERRORS_SHOWN: usize = 5;

/// Prints a line. `eprintln!` on the server's thread would end up in the captured output of whichever test
/// started that thread.
pub fn say(line: Arguments<'_>) {
    _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// `finding`, with advice that a user of CubeCL can follow where the interpreter's is about its own text.
fn describe(finding: &Finding) -> String {
    let help = match finding.kind {
        FindingKind::OutOfBounds => "guard the access with a branch; `select` loads both its operands",
        FindingKind::SameValueRace => "let one unit write it, or list it in `REFCUBE_ALLOW`",
        FindingKind::OutOfFuel => "if the loop is meant to run this long, give it more with `REFCUBE_FUEL`",
        _ => &finding.help,
    };
    Finding { help: help.into(), ..finding.clone() }.to_string()
}

#[derive(Default)]
pub struct Reporter {
    /// By kernel, and for a warning by variable.
    printed: HashSet<(String, FindingKind, Severity, Option<String>)>,
}

impl Reporter {
    /// Prints each new warning, and gives the errors. Those surface only when someone reads an output of the
    /// launch, so a new one prints its first line, or all of it if the launch has no output.
    pub fn report(&mut self, findings: &[Finding], has_output: bool) -> Result<(), String> {
        for finding @ Finding { kernel, kind, severity, message, at, .. } in findings {
            let is_error = *severity == Severity::Error;
            if self.printed.insert((
                kernel.clone(),
                *kind,
                *severity,
                at.variable.clone().filter(|_| !is_error),
            )) {
                match is_error && has_output {
                    true => say(format_args!("refcube: `{kernel}` failed with {}: {message}", kind.name())),
                    false => say(format_args!("refcube: in `{kernel}`:\n{}\n", describe(finding))),
                }
            }
        }
        let errors: Vec<_> = findings.iter().filter(|finding| finding.severity == Severity::Error).collect();
        let Some(Finding { kernel, .. }) = errors.first() else { return Ok(()) };
        let mut parts = vec![format!("refcube found faults in `{kernel}`:")];
        parts.extend(errors.iter().take(ERRORS_SHOWN).map(|error| describe(error)));
        parts.extend(
            (errors.len() > ERRORS_SHOWN).then(|| format!("and {} more", errors.len() - ERRORS_SHOWN)),
        );
        Err(parts.join("\n\n") + "\n")
    }
}
