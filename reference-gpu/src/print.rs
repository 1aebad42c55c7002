//! `printf`. A kernel logs its arguments and the C library formats them here, so no format is ever source code.
#![allow(unsafe_code)]

use std::ffi::CString;

use refcube_ir::limits;
use refcube_ir::printf::{Conversion, Piece};

/// The words in the log. The first counts those that records have taken.
pub const LOG_WORDS: usize = 1 << 21;

/// A record is a position in `formats`, then a word for each argument: an f64, or an integer as C promotes it.
pub fn format_log(formats: &[Vec<Piece>], log: &[u64]) -> String {
    let (mut text, mut words) = (String::new(), log[1..].iter().take(log[0] as usize));
    while let Some(pieces) = words.next().and_then(|&format| formats.get((format as usize).checked_sub(1)?)) {
        for piece in pieces {
            match piece {
                Piece::Text(plain) => text += plain,
                Piece::Conversion(how) => text += &convert(how, words.next().copied().unwrap_or(0)),
            }
        }
    }
    if log[0] >= LOG_WORDS as u64 {
        text += "\n[the printf log is full; the rest is left out]\n";
    }
    text
}

fn convert(how: &Conversion, word: u64) -> String {
    let Conversion { flags, width, precision, letter } = how;
    let width = if *width == 0 { String::new() } else { width.to_string() };
    let precision = precision.map(|digits| format!(".{digits}")).unwrap_or_default();
    let length = if how.is_float() || *letter == 'c' { "" } else { "ll" };
    let format = CString::new(format!("%{flags}{width}{precision}{length}{letter}")).unwrap_or_default();
    // Room for the largest width or precision, and the 309 digits of the largest f64.
    let mut buffer = [0u8; limits::PRINTF_WIDTH + 320];
    let (out, room, format) = (buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr());
    let float = Some(f64::from_bits(word)).filter(|it| !it.is_nan()).unwrap_or(f64::NAN.abs());
    // SAFETY: the format has one conversion, whose type is that of the one argument, and `room` is the buffer's size.
    let written = unsafe {
        match letter {
            _ if how.is_float() => libc::snprintf(out, room, format, float),
            'c' => libc::snprintf(out, room, format, word as libc::c_int),
            _ => libc::snprintf(out, room, format, word as libc::c_longlong),
        }
    };
    buffer.iter().take(written.max(0) as usize).map(|&byte| char::from(byte)).collect()
}
