//! A report with its source lines.

use alloc::format;
use alloc::vec::Vec;
use core::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::Report;
use crate::Spot;

impl Spot {
    fn span(&self, text: &str) -> core::ops::Range<usize> {
        let start = text.floor_char_boundary(self.column.saturating_sub(1) as usize);
        start..text.ceil_char_boundary(start.saturating_add(self.length as usize))
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = if self.is_error { Level::ERROR } else { Level::WARNING };
        let title = level.primary_title(self.title);
        let mut group = Group::with_title(match self.id {
            Some(id) => title.id(id),
            None => title,
        });
        let mut notes = Vec::new();
        for (position, spot) in self.spots.iter().enumerate() {
            let same_line = |other: &&Spot| (&other.file, other.line) == (&spot.file, spot.line);
            let Some(text) = &spot.text else {
                if spot.line != 0 {
                    let origin = Origin::path(&spot.file).line(spot.line as usize);
                    group = group.element(origin.char_column(spot.column as usize));
                }
                notes.extend((!spot.label.is_empty()).then(|| format!("line {}: {}", spot.line, spot.label)));
                continue;
            };
            if self.spots[..position].iter().any(same_line) {
                continue;
            }
            let marks =
                self.spots.iter().enumerate().filter(|(_, other)| same_line(other)).map(|(at, other)| {
                    let kind = if at == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
                    kind.span(other.span(text)).label((!other.label.is_empty()).then_some(&other.label))
                });
            let snippet = Snippet::source(text).line_start(spot.line as usize).path(&spot.file);
            group = group.element(snippet.annotations(marks));
        }
        for note in notes.into_iter().chain(self.note.clone()) {
            group = group.element(Level::NOTE.message(note));
        }
        if let Some(help) = self.help {
            group = group.element(Level::HELP.message(help));
        }
        f.write_str(&Renderer::plain().render(&[group]))
    }
}
