//! One launch of a kernel `(x: &[A], out: &mut [B])`, between guard bands.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use cubecl_core::ir::features::TypeUsage;
use cubecl_core::prelude::*;
use cubecl_core::server::Handle;

/// At each end of each buffer. It is a multiple of every runtime's alignment.
const BAND: usize = 512;
const FILL: u8 = 0xa5;

static PANIC: Mutex<Option<String>> = Mutex::new(None);

/// CubeCL compiles on a thread of its own, and only logs a panic there.
pub fn record_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message").into();
        PANIC.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(message);
    }));
}

pub enum Verdict {
    Passes,
    Fails(String),
    Skipped(&'static str),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passes => f.write_str("passes"),
            Self::Fails(why) => {
                let line = why.split_whitespace().collect::<Vec<_>>().join(" ");
                write!(f, "FAILS: {}", &line[..line.floor_char_boundary(400)])
            }
            Self::Skipped(why) => write!(f, "skipped: {why}"),
        }
    }
}

type Launch = fn(&Client, CubeCount, CubeDim, BufferArg, BufferArg);
/// Whether a runtime of this name, with this client, owes the answer.
type Condition = fn(&str, &Client) -> bool;

pub struct Case {
    pub name: &'static str,
    launch: Launch,
    /// With the size of an element. The output starts as zeros.
    input: (Vec<u8>, usize),
    expected: (Vec<u8>, usize),
    show: fn(&[u8]) -> String,
    units: u32,
    is_compared: bool,
    /// Whether it needs a process of its own.
    pub may_crash: bool,
    conditions: Vec<(Condition, &'static str)>,
}

impl Case {
    pub fn new<A: CubeElement, B: CubeElement>(
        name: &'static str,
        launch: Launch,
        x: &[A],
        out: &[B],
    ) -> Self {
        Self {
            name,
            launch,
            input: (A::as_bytes(x).into(), size_of::<A>()),
            expected: (B::as_bytes(out).into(), size_of::<B>()),
            // As text, one NaN is like another, and -0 is not 0.
            show: |bytes| {
                let elements = bytes.chunks(size_of::<B>()).map(bytemuck::pod_read_unaligned::<B>);
                format!("{:?}", elements.collect::<Vec<_>>())
            },
            units: 1,
            is_compared: true,
            may_crash: false,
            conditions: Vec::new(),
        }
    }

    pub fn units(self, units: u32) -> Self {
        Self { units, ..self }
    }

    /// The output may hold anything but what lies in a band.
    pub fn only_bands(self) -> Self {
        Self { is_compared: false, ..self }
    }

    pub fn alone(self) -> Self {
        Self { may_crash: true, ..self }
    }

    pub fn only_if(mut self, condition: Condition, otherwise: &'static str) -> Self {
        self.conditions.push((condition, otherwise));
        self
    }

    pub fn needs<T: Scalar>(self) -> Self {
        self.only_if(|_, client| T::supported_uses(client).contains(TypeUsage::Arithmetic), "it lacks a type")
    }

    /// For a case that needs a NaN, an infinity, the sign of a zero or a tight bound.
    pub fn not_on_wgsl(self) -> Self {
        self.only_if(|runtime, _| runtime != "wgpu", "WGSL promises less")
    }

    /// Why this runtime need not pass it.
    pub fn excuse(&self, runtime: &str, client: &Client) -> Option<&'static str> {
        self.conditions.iter().find(|(holds, _)| !holds(runtime, client)).map(|(_, why)| *why)
    }

    pub fn run(&self, runtime: &str, client: &Client) -> Verdict {
        if let Some(why) = self.excuse(runtime, client) {
            return Verdict::Skipped(why);
        }
        let (_, x) = banded(client, &self.input.0, self.input.1);
        let (whole, out) = banded(client, &vec![0; self.expected.0.len()], self.expected.1);
        let launch = || (self.launch)(client, CubeCount::new_single(), CubeDim::new_1d(self.units), x, out);
        _ = catch_unwind(AssertUnwindSafe(launch));
        let read = client.read_one(whole);
        if let Some(message) = PANIC.lock().unwrap_or_else(PoisonError::into_inner).take() {
            return Verdict::Fails(format!("it panics: {message}"));
        }
        let bytes = match read {
            Ok(bytes) => bytes,
            Err(why) => {
                let why = why.to_string();
                let cause =
                    why.split_once("compilation to fail").map(|(_, cause)| cause.replace("Caused by:", ""));
                return Verdict::Fails(cause.map_or(why, |cause| format!("it does not compile: {cause}")));
            }
        };
        let (before, rest) = bytes.split_at(BAND);
        let (found, after) = rest.split_at(self.expected.0.len());
        if let Some(at) = before.iter().chain(after).position(|&byte| byte != FILL) {
            let place =
                if at < BAND { at as isize - BAND as isize } else { (at - BAND + found.len()) as isize };
            return Verdict::Fails(format!("it writes to byte {place} of a buffer of {}", found.len()));
        }
        if !self.is_compared {
            let is_leak = found.contains(&FILL);
            return if is_leak {
                Verdict::Fails("it reads outside its buffer".into())
            } else {
                Verdict::Passes
            };
        }
        let [found, expected] = [found, &self.expected.0].map(self.show);
        if found == expected {
            Verdict::Passes
        } else {
            Verdict::Fails(format!("expected {expected}, got {found}"))
        }
    }
}

fn banded(client: &Client, bytes: &[u8], size: usize) -> (Handle, BufferArg) {
    let whole = client.create_from_slice(&[&[FILL; BAND], bytes, &[FILL; BAND]].concat());
    let inner = whole.clone().offset_start(BAND as u64).offset_end(BAND as u64);
    // SAFETY: that is how many elements lie between the bands.
    (whole, unsafe { BufferArg::from_raw_parts(inner, bytes.len() / size) })
}
