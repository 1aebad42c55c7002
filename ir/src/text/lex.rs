//! Splits text into tokens.

use alloc::string::String;
use alloc::vec::Vec;

use logos::Logos;

use super::name::is_word_character;
use crate::Location;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\x0c]+")]
pub enum Kind {
    #[regex(r"[a-zA-Z_\u{80}-\u{10ffff}][a-zA-Z0-9_\u{80}-\u{10ffff}]*")]
    Word,
    #[regex(r"0[xob][0-9a-zA-Z_]*")]
    #[regex(
        r"[0-9][0-9_]*(\.[0-9][0-9_]*)?([eE][+-][0-9][0-9_]*)?[0-9a-zA-Z_]*",
        take_bare_point,
        priority = 1
    )]
    Number,
    #[regex(r#""([^"\\\n]|\\.)*""#)]
    Text,
    #[regex(r"[-+*/%&|^!<>=]=?|<<=?|>>=?|&&|\|\||=>|::|\.\.=?|[(){}\[\],;:.@#]")]
    Punct,
    #[token("\n")]
    Newline,
    #[token("//", |lexer| skip_through(lexer, "\n", false))]
    #[token("/*", |lexer| skip_through(lexer, "*/", true))]
    Comment,
    End,
}

/// As in Rust, `1.` is a float, while `1..2` is a range and `1.max(2)` a call.
fn take_bare_point(lexer: &mut logos::Lexer<Kind>) {
    let after = lexer.remainder().strip_prefix('.');
    if after.is_some_and(|after| !after.starts_with(|next| next == '.' || is_word_character(next))) {
        lexer.bump(1);
    }
}

fn skip_through(lexer: &mut logos::Lexer<Kind>, end: &str, is_required: bool) -> bool {
    let found = lexer.remainder().find(end);
    lexer.bump(found.map_or(lexer.remainder().len(), |at| at + end.len()));
    found.is_some() || !is_required
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub location: Location,
}

/// The tokens of `text`, of which the last is [`Kind::End`].
pub fn tokenize(text: &str) -> Result<Vec<Token<'_>>, (String, Location)> {
    let mut tokens = Vec::with_capacity((text.len() / 3).min(1 << 16));
    let (mut line, mut line_start) = (1, 0);
    for (kind, span) in Kind::lexer(text).spanned() {
        let location = Location {
            file: 0,
            line,
            column: (span.start - line_start) as u32 + 1,
            length: span.len() as u32,
        };
        let text = &text[span.clone()];
        let stray = match kind {
            Ok(Kind::Word) if !text.is_ascii() => text.chars().find(|&it| !is_word_character(it)),
            Ok(_) => None,
            Err(()) if text.starts_with('"') => {
                return Err(("this string does not end on its line".into(), location));
            }
            Err(()) if text.starts_with("/*") => return Err(("this comment never ends".into(), location)),
            Err(()) => text.chars().next(),
        };
        match (kind, stray) {
            (Ok(Kind::Newline | Kind::Comment), _) => {
                for (at, _) in text.match_indices('\n') {
                    (line, line_start) = (line + 1, span.start + at + 1);
                }
            }
            (Ok(kind), None) => tokens.push(Token { kind, text, location }),
            _ => {
                return Err((
                    alloc::format!("unexpected character {:?}", stray.unwrap_or_default()),
                    location,
                ));
            }
        }
    }
    let location =
        tokens.last().map_or(Location { line: 1, column: 1, ..Location::default() }, |last| last.location);
    tokens.push(Token { kind: Kind::End, text: "", location });
    Ok(tokens)
}
