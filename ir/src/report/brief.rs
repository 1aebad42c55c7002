//! A report that names its places, and does not quote them.

use core::fmt;

use super::Report;
use crate::Spot;

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_error { "error" } else { "warning" })?;
        self.id.iter().try_for_each(|id| write!(f, "[{id}]"))?;
        write!(f, ": {}", self.title)?;
        for Spot { file, line, column, label, .. } in &self.spots {
            write!(f, "\n --> {file}:{line}:{column}{}{label}", if label.is_empty() { "" } else { ": " })?;
        }
        self.note.iter().try_for_each(|note| write!(f, "\n = note: {note}"))?;
        self.help.iter().try_for_each(|help| write!(f, "\n = help: {help}"))
    }
}
