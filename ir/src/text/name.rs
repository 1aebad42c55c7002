//! What may be a name. The verifier holds every module to this, so that each can be printed.

use crate::Builtin;

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether `name` can name a kernel, constant or variable.
pub fn is_identifier(name: &str) -> bool {
    let is_keyword = matches!(
        name,
        "" | "_"
            | "as"
            | "break"
            | "const"
            | "continue"
            | "else"
            | "false"
            | "for"
            | "if"
            | "in"
            | "inf"
            | "let"
            | "loop"
            | "match"
            | "mut"
            | "NaN"
            | "return"
            | "true"
            | "while"
            | "with"
            | "yield"
    );
    !is_keyword
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(is_word_character)
        && Builtin::from_name(name).is_none()
}
