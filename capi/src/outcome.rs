//! What a launch gives besides its buffers.

use refcube_ir::Severity;

use crate::foreign::Text;

/// One faulty place in the source, shown by its first occurrence.
#[repr(C)]
pub struct Finding {
    /// Such as `race` or `out-of-bounds`.
    pub kind: Text,
    /// One line that says it.
    pub message: Text,
    /// All of it, as on the command line.
    pub report: Text,
    /// Else it is a warning.
    pub is_error: bool,
    /// From 1; 0 if unknown.
    pub line: u32,
    /// From 1, in bytes.
    pub column: u32,
    /// That of the other access of a race, or of the birth of an undefined value; else 0.
    pub related_line: u32,
    /// How many times it happened, over all units.
    pub count: u64,
}

/// What a launch found and printed. Free it with `refcube_outcome_free`.
pub struct Outcome {
    pub(crate) findings: Vec<Finding>,
    pub(crate) printed: Text,
}

impl From<refcube_ir::Outcome> for Outcome {
    fn from(outcome: refcube_ir::Outcome) -> Self {
        let finding = |it: &refcube_ir::Finding| Finding {
            kind: Text::new(it.kind.name()),
            message: Text::new(&it.message),
            report: Text::new(&it.to_string()),
            is_error: it.severity == Severity::Error,
            line: it.at.spot.line,
            column: it.at.spot.column,
            related_line: it.related.as_ref().map_or(0, |related| related.spot.line),
            count: it.count,
        };
        Self {
            findings: outcome.findings.iter().map(finding).collect(),
            printed: Text::new(&outcome.printed),
        }
    }
}
