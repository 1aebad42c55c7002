//! Buffers and findings as text and as JSON.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use refcube_ir::{ConstantScalarValue, Error, Tensor};
use serde::{Serialize, Serializer};

type Output = BufWriter<StdoutLock<'static>>;

/// Writes to standard output. A reader that has gone away, as `head` does, is no error.
pub fn print(write: impl FnOnce(&mut Output) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(why) if why.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::invalid(format!("cannot write the output: {why}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<(), Error> {
    print(|out| serde_json::to_writer(&mut *out, value).map_err(io::Error::from).and_then(|()| writeln!(out)))
}

/// Writes to standard error, where a failure has no one left to tell.
pub fn complain(message: &dyn Display) {
    _ = writeln!(io::stderr(), "{message}");
}

pub fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One line: all of a short buffer, or the two ends of a long one. `_` is an unwritten element.
pub fn summary(name: &str, tensor: &Tensor) -> String {
    const SHOWN_WHOLE: usize = 32;
    let length = tensor.len();
    let show = |index| tensor.get(index).map_or("_".into(), |value| value.to_string());
    let shown: Vec<String> = match length <= SHOWN_WHOLE {
        true => (0..length).map(show).collect(),
        false => (0..6).map(show).chain(["...".into()]).chain((length - 2..length).map(show)).collect(),
    };
    let unwritten = match tensor.unwritten().iter().map(|run| run.len()).sum::<usize>() {
        0 => String::new(),
        some => format!(" ({some} of {length} unwritten)"),
    };
    format!("{name}: {}{:?} = [{}]{unwritten}", tensor.elem(), tensor.shape(), shown.join(", "))
}

/// A tensor as a flat list of exact numbers.
pub struct Numbers<'a>(pub &'a Tensor);

struct Number(ConstantScalarValue);

impl Serialize for Numbers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.values().map(Number))
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_f64() {
            _ if !self.0.elem.is_float() => serializer.serialize_i128(self.0.as_int()),
            finite if finite.is_finite() => serializer.serialize_f64(finite),
            other => serializer.collect_str(&other),
        }
    }
}
