//! Prints one argument as C's `printf` does.

use alloc::format;
use alloc::string::String;

use refcube_ir::printf::{Conversion, Piece};
use refcube_ir::{ConstantScalarValue, ElemType};

use crate::features;
use crate::room::block;

/// The most heap that [`convert`] takes for any of these pieces.
pub fn memory_needed(pieces: &[Piece], types: &[ElemType]) -> usize {
    /// How many copies of the text there can be, with those that a growing string leaves behind.
    const COPIES: usize = 10;
    let digits = if types.contains(&ElemType::F64) { f64::MAX_10_EXP } else { f32::MAX_10_EXP } as usize + 8;
    let length = |piece: &Piece| match piece {
        Piece::Conversion(how) => how.width.max(digits + how.precision.unwrap_or(6)),
        Piece::Text(_) => 0,
    };
    COPIES * block::<u8>(pieces.iter().map(length).max().unwrap_or(0))
}

pub fn convert(conversion: &Conversion, value: ConstantScalarValue) -> String {
    let Conversion { flags, width, precision, letter } = conversion;
    let has = |flag| flags.contains(flag);
    let (float, int) = (value.as_f64(), value.as_int());
    let is_signed = conversion.is_float() || matches!(letter, 'd' | 'i');
    // As in C, a narrow integer is promoted to 32 bits, and then the letter alone says whether it has a sign.
    let (signed, unsigned) = if value.elem.size() == 8 {
        (int as i64, int as u64)
    } else {
        ((int as i32).into(), (int as u32).into())
    };
    let is_negative = if conversion.is_float() {
        float.is_sign_negative() && !float.is_nan()
    } else {
        is_signed && signed < 0
    };
    let magnitude = if is_signed { signed.unsigned_abs() } else { unsigned };
    let mut digits = match letter.to_ascii_lowercase() {
        'c' => char::from(value.bits as u8).into(),
        _ if conversion.is_float() && float.is_nan() => "nan".into(),
        _ if conversion.is_float() && float.is_infinite() => "inf".into(),
        'f' | 'e' | 'g' if features::PRINT_FLOATS => {
            decimal(float.abs(), letter.to_ascii_lowercase(), precision.unwrap_or(6), has('#'))
        }
        _ if magnitude == 0 && *precision == Some(0) => String::new(),
        'x' => format!("{magnitude:0least$x}", least = precision.unwrap_or(1)),
        'o' => format!("{magnitude:0least$o}", least = precision.unwrap_or(1)),
        _ => format!("{magnitude:0least$}", least = precision.unwrap_or(1)),
    };
    if letter.is_ascii_uppercase() {
        digits.make_ascii_uppercase();
    }
    let prefix = match letter {
        _ if is_negative => "-",
        _ if is_signed && has('+') => "+",
        _ if is_signed && has(' ') => " ",
        'x' if has('#') && magnitude != 0 => "0x",
        'X' if has('#') && magnitude != 0 => "0X",
        'o' if has('#') && !digits.starts_with('0') => "0",
        _ => "",
    };
    let may_pad_with_zeros =
        if conversion.is_float() { float.is_finite() } else { precision.is_none() && *letter != 'c' };
    let room = width.saturating_sub(prefix.len());
    match () {
        () if has('-') => format!("{prefix}{digits:<room$}"),
        () if has('0') && may_pad_with_zeros => format!("{prefix}{digits:0>room$}"),
        () => format!("{:>width$}", format!("{prefix}{digits}")),
    }
}

/// `keeps_all` is the `#` flag: the point and trailing zeros stay.
fn decimal(value: f64, letter: char, precision: usize, keeps_all: bool) -> String {
    let fraction = if letter == 'g' { precision.max(1) - 1 } else { precision };
    let scientific = format!("{value:.fraction$e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let (mut digits, suffix) = match letter {
        'f' => (format!("{value:.fraction$}"), String::new()),
        'g' if (-4..=fraction as i32).contains(&exponent) => {
            (format!("{value:.*}", (fraction as i32 - exponent) as usize), String::new())
        }
        _ => (mantissa.into(), format!("e{exponent:+03}")),
    };
    match (keeps_all, digits.contains('.')) {
        (true, false) => digits.push('.'),
        (false, true) if letter == 'g' => {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len())
        }
        _ => {}
    }
    digits + &suffix
}
