//! Messages as lines of JSON. Buffers can be large, so their text is never held or copied apart from its line.

use std::fmt;
use std::io::{self, BufWriter, Write};

use base64::Engine;
use base64::display::Base64Display;
use base64::engine::general_purpose::PAD;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What a pipe holds on Linux.
pub const PIPE_BYTES: usize = 64 << 10;

fn codec() -> impl Engine {
    cfg_select! {
        any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")) => base64::engine::Simd::standard(PAD),
        _ => base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, PAD),
    }
}

/// Writes `message` and a line's end as it is encoded, so that the reader need not wait for the whole.
pub fn write_line(output: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(PIPE_BYTES, output);
    serde_json::to_writer(&mut output, message)?;
    output.write_all(b"\n")?;
    output.flush()
}

#[derive(Clone)]
pub struct Base64(pub Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(&self.0, &codec()))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Decoder)
    }
}

struct Decoder;

impl Visitor<'_> for Decoder {
    type Value = Base64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string of base64")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Base64, E> {
        codec().decode(text).map(Base64).map_err(E::custom)
    }
}
