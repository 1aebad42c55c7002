//! A case of the suite as bytes.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use refcube_interp::{Interpreter, Options, PreparedKernel};
use refcube_ir::{ConstantScalarValue, ElemType, Error, Given, Module, Tensor, Values, VerifiedKernel};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
enum Argument {
    Scalar(ConstantScalarValue),
    /// Without bytes, it is unwritten.
    Tensor(ElemType, Vec<usize>, Option<Vec<u8>>),
    Alias(String, Option<Range<usize>>),
}

/// A kernel and its launch. A file of them has each after its length, in four little-endian bytes.
#[derive(Serialize, Deserialize)]
pub struct PackedCase {
    /// Its name in the suite.
    pub name: String,
    kernel: String,
    module: Vec<u8>,
    cubes: [u32; 3],
    cube_dim: [u32; 3],
    plane_dim: Option<u32>,
    arguments: Vec<(String, Argument)>,
}

fn damaged(cause: impl core::fmt::Display) -> Error {
    Error::invalid(format!("not a file of packed cases: {cause}"))
}

impl PackedCase {
    /// Of a launch that has not run.
    pub fn new(name: &str, kernel: VerifiedKernel<'_>, values: Values) -> Self {
        let pack = |given| match given {
            Given::Scalar(value) => Argument::Scalar(value),
            Given::Tensor(it) => Argument::Tensor(
                it.elem(),
                it.shape().into(),
                it.unwritten().is_empty().then(|| it.bytes().into()),
            ),
            Given::Alias(of, elements) => Argument::Alias(of, elements),
        };
        let Values { cubes, cube_dim, plane_dim, arguments } = values;
        let arguments = arguments.into_iter().map(|(name, given)| (name, pack(given))).collect();
        Self {
            name: name.into(),
            kernel: kernel.name.clone(),
            module: kernel.module().to_postcard(),
            cubes,
            cube_dim,
            plane_dim,
            arguments,
        }
    }

    /// Its part of a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let bytes = postcard::to_vec(self).expect("every sequence has a length");
        [&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat()
    }

    /// Each case of a file. `read` fills a buffer with its next bytes, and gives false at its end.
    pub fn read_all(mut read: impl FnMut(&mut [u8]) -> bool) -> impl Iterator<Item = Result<Self, Error>> {
        core::iter::from_fn(move || {
            let mut length = [0; 4];
            read(&mut length).then(|| {
                let mut bytes = Tensor::zeros(ElemType::U8, &[u32::from_le_bytes(length) as usize])
                    .map_err(|why| damaged(why.message()))?;
                match read(bytes.bytes_mut()) {
                    true => postcard::from_bytes(bytes.bytes()).map_err(damaged),
                    false => Err(damaged("it ends inside one")),
                }
            })
        })
    }

    /// Verifies and prepares the kernel.
    pub fn load(&self, options: Options) -> Result<PreparedKernel, Error> {
        Interpreter::new(options).load(Module::from_postcard(&self.module)?.kernel(&self.kernel)?)
    }

    /// Fresh arguments.
    pub fn values(&self) -> Result<Values, Error> {
        let unpack = |argument: &Argument| match argument {
            Argument::Scalar(value) => Ok(Given::Scalar(*value)),
            Argument::Tensor(elem, shape, None) => Tensor::uninit(*elem, shape).map(Given::Tensor),
            Argument::Tensor(elem, shape, Some(bytes)) => {
                Tensor::from_bytes(*elem, shape, bytes).map(Given::Tensor)
            }
            Argument::Alias(of, elements) => Ok(Given::Alias(of.clone(), elements.clone())),
        };
        let arguments = self
            .arguments
            .iter()
            .map(|(name, it)| Ok((name.clone(), unpack(it)?)))
            .collect::<Result<_, Error>>()?;
        Ok(Values { cubes: self.cubes, cube_dim: self.cube_dim, plane_dim: self.plane_dim, arguments })
    }
}
