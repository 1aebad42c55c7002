//! Tells the user what a launch found.

use std::collections::HashSet;
use std::fmt::Arguments;
use std::io::Write;

use refcube_ir::{Finding, FindingKind, Severity};

/// Prints a line. `eprintln!` on the server's thread would end up in the captured output of whichever test
/// started that thread.
pub fn say(line: Arguments<'_>) {
    _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

#[derive(Default)]
pub struct Reporter {
    /// By kernel and line.
    printed: HashSet<(String, u32, FindingKind, Severity)>,
}

impl Reporter {
    /// Prints each new warning, and gives the errors. Those surface only when someone reads an output of the
    /// launch, so a new one prints its first line, or all of it if the launch has no output.
    pub fn report(&mut self, findings: &[Finding], has_output: bool) -> Result<(), String> {
        let mut errors = Vec::new();
        for finding @ Finding { kernel, kind, severity, message, .. } in findings {
            let is_error = *severity == Severity::Error;
            if self.printed.insert((kernel.clone(), finding.at.spot.line, *kind, *severity)) {
                match is_error && has_output {
                    true => say(format_args!("refcube: `{kernel}` failed with {}: {message}", kind.name())),
                    false => say(format_args!("refcube: in `{kernel}`:\n{finding}\n")),
                }
            }
            errors.extend(is_error.then(|| finding.to_string()));
        }
        match findings.first().filter(|_| !errors.is_empty()) {
            Some(first) => {
                Err(format!("refcube found faults in `{}`:\n\n{}\n", first.kernel, errors.join("\n\n")))
            }
            None => Ok(()),
        }
    }
}
