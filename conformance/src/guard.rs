//! Launches with guard bands around every buffer, so that a stray write shows.

use refcube_ir::{Argument, Buffer, Bytes, Error, Given, Kernel, Launch, Outcome, Prepared, Values};

const MARGIN: usize = 256;

/// No constant fill matches it, and neither does a band that was copied from elsewhere.
fn band(argument: usize) -> [u8; MARGIN] {
    std::array::from_fn(|at| (0xa5 + 7 * at + 31 * argument) as u8)
}

/// By argument: a copy of its buffer between two bands.
pub struct Bands(Vec<Vec<u8>>);

impl Bands {
    pub fn around(values: &Values) -> Self {
        let pad = |(at, (_, given)): (usize, &(String, Given))| match given {
            Given::Tensor(tensor) => [&band(at), tensor.bytes(), &band(at)].concat(),
            _ => Vec::new(),
        };
        Self(values.arguments.iter().enumerate().map(pad).collect())
    }

    /// The launch of `values`, on the copies.
    pub fn launch<'a>(&'a mut self, values: &'a mut Values) -> Launch<'a> {
        let mut launch = values.launch();
        for ((_, argument), bytes) in launch.arguments.iter_mut().zip(&mut self.0) {
            if let Argument::Buffer(buffer) = argument {
                *buffer = Buffer {
                    shape: buffer.shape,
                    margin: MARGIN,
                    ..Buffer::new(buffer.elem, Bytes::Writable(bytes))
                };
            }
        }
        launch
    }

    /// Moves the copies into `values`, and fails if a band or a read-only buffer has changed.
    pub fn take_back(self, kernel: &Kernel, values: &mut Values) -> Result<(), Error> {
        let outputs: Vec<String> = values.outputs(kernel).map(|(name, _)| name.into()).collect();
        for (at, ((name, given), bytes)) in values.arguments.iter_mut().zip(&self.0).enumerate() {
            let Given::Tensor(tensor) = given else { continue };
            let (before, rest) = bytes.split_at(MARGIN);
            let (array, after) = rest.split_at(rest.len() - MARGIN);
            for (found, side) in [(before, "before the start"), (after, "past the end")] {
                if found != band(at) {
                    return Err(Error::failed(format!("the backend wrote {side} of `{name}`")));
                }
            }
            if outputs.contains(name) {
                tensor.bytes_mut().copy_from_slice(array);
            } else if array != tensor.bytes() {
                return Err(Error::failed(format!("the backend wrote to `{name}`, which is read-only")));
            }
        }
        Ok(())
    }
}

/// Launches `prepared` on `values`, and fails if it wrote outside a buffer or into a read-only one.
pub fn launch_guarded(
    prepared: &dyn Prepared,
    kernel: &Kernel,
    values: &mut Values,
) -> Result<Outcome, Error> {
    let mut bands = Bands::around(values);
    let outcome = prepared.launch(bands.launch(values))?;
    bands.take_back(kernel, values).map(|()| outcome)
}
