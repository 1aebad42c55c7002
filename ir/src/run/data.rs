//! Arguments as a file or a command line describes them, and the values made from those.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use crate::{
    Argument, ConstantScalarValue, ElemType, Error, Kernel, Launch, Tensor, Variable, VariableKind, limits,
};

/// A rule that fills a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// All bits zero.
    Zeros,
    /// 0, 1, 2 and so on. Integers wrap, and floats round.
    Range,
    /// Integers over their whole range, or floats in [-1, 1], seeded by the parameter's name.
    Random,
    /// Unwritten.
    Uninit,
}

impl Fill {
    /// Every rule and its name.
    pub const ALL: [(Fill, &'static str); 4] =
        [(Self::Zeros, "zeros"), (Self::Range, "range"), (Self::Random, "random"), (Self::Uninit, "uninit")];

    /// The rule with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(_, known)| *known == name).map(|&(fill, _)| fill)
    }

    fn tensor(self, name: &str, elem: ElemType, shape: &[usize]) -> Result<Tensor, Error> {
        let bytes = shape.iter().fold(elem.size() as u64, |size, &extent| size.saturating_mul(extent as u64));
        if bytes > limits::GENERATED_BYTES {
            return Err(Error::invalid(format!(
                "`{name}` would take more than {} bytes",
                limits::GENERATED_BYTES
            )));
        }
        let seed = name.bytes().fold(0, |seed, byte| mix(seed, byte.into()));
        match self {
            Self::Zeros => Tensor::zeros(elem, shape),
            Self::Uninit => Tensor::uninit(elem, shape),
            Self::Range => Tensor::from_fn(elem, shape, |index| match elem.is_float() {
                true => ConstantScalarValue::from_f64(elem, index as f64).bits,
                false => index as u64 & elem.mask(),
            }),
            Self::Random => Tensor::from_fn(elem, shape, |index| {
                let bits = mix(seed, index as u64);
                match elem.is_float() {
                    true => ConstantScalarValue::from_f64(elem, bits as i64 as f64 / -(i64::MIN as f64)).bits,
                    false => bits & elem.mask(),
                }
            }),
        }
    }
}

/// SplitMix64's output number `index`. Files with `random` depend on it, so it never changes.
fn mix(seed: u64, index: u64) -> u64 {
    let state = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}

/// How to make an argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Data {
    /// The bits of a scalar, or of each element of a buffer.
    List(Vec<u64>),
    /// The bits of each element of a buffer, or `None` for one that is unwritten.
    Partial(Vec<Option<u64>>),
    /// A rule and a shape, in elements.
    Fill(Fill, Vec<usize>),
    /// The path of an array file.
    File(String),
    /// Another parameter's buffer, or some of its elements.
    Alias(String, Option<Range<usize>>),
}

/// An argument that owns its value.
#[derive(Clone, Debug)]
pub enum Given {
    /// A number.
    Scalar(ConstantScalarValue),
    /// Memory of its own.
    Tensor(Tensor),
    /// Another parameter's buffer, or some of its elements.
    Alias(String, Option<Range<usize>>),
}

impl Data {
    /// Makes the argument of the parameter `name`. `read` loads a file's array of the given type.
    pub fn make(
        &self,
        name: &str,
        param: Variable,
        read: impl FnOnce(&str, ElemType) -> Result<Tensor, Error>,
    ) -> Result<Given, Error> {
        let elem = param.ty.storage().carrier();
        match (self, param.is_buffer()) {
            (Self::List(bits), false) if bits.len() == 1 => {
                Ok(Given::Scalar(ConstantScalarValue { elem, bits: bits[0] }))
            }
            (_, false) => Err(Error::invalid(format!("`{name}` takes one `{}`", param.ty))),
            (Self::List(bits), true) => {
                Tensor::from_fn(elem, &[bits.len()], |index| bits[index]).map(Given::Tensor)
            }
            (Self::Partial(elements), true) => Tensor::partial(elem, elements).map(Given::Tensor),
            (Self::Fill(fill, shape), true) => fill.tensor(name, elem, shape).map(Given::Tensor),
            (Self::File(path), true) => read(path, elem).map(Given::Tensor),
            (Self::Alias(of, elements), true) => Ok(Given::Alias(of.clone(), elements.clone())),
        }
    }
}

/// A launch that owns its arguments, so that it can be cloned and run again.
#[derive(Clone, Debug)]
pub struct Values {
    /// The cubes along each axis.
    pub cubes: [u32; 3],
    /// The units along each axis of a cube.
    pub cube_dim: [u32; 3],
    /// The units in a plane; the device's own number if absent.
    pub plane_dim: Option<u32>,
    /// By parameter name.
    pub arguments: Vec<(String, Given)>,
}

impl Values {
    /// Lends everything to a launch.
    pub fn launch(&mut self) -> Launch<'_> {
        let arguments = self.arguments.iter_mut().map(|(name, given)| {
            let argument = match given {
                Given::Scalar(value) => Argument::Scalar(*value),
                Given::Tensor(tensor) => Argument::Buffer(tensor.buffer()),
                Given::Alias(of, elements) => Argument::Alias { of, elements: elements.clone() },
            };
            (name.as_str(), argument)
        });
        Launch {
            cubes: self.cubes,
            cube_dim: self.cube_dim,
            plane_dim: self.plane_dim,
            arguments: arguments.collect(),
        }
    }

    /// The tensor that this parameter was given.
    pub fn tensor(&self, name: &str) -> Option<&Tensor> {
        self.arguments.iter().find_map(|(given, value)| match value {
            Given::Tensor(tensor) if given == name => Some(tensor),
            _ => None,
        })
    }

    /// Each buffer that `kernel` may write, under the name of the parameter that owns its memory.
    pub fn outputs<'a>(&'a self, kernel: &'a Kernel) -> impl Iterator<Item = (&'a str, &'a Tensor)> {
        let is_output = |owner: &&str| {
            kernel.params().any(|(name, param)| {
                matches!(param.kind, VariableKind::GlobalOutputArray(_)) && self.owner(name) == *owner
            })
        };
        kernel
            .params()
            .map(|(name, _)| name)
            .filter(is_output)
            .filter_map(|name| Some((name, self.tensor(name)?)))
    }

    /// Takes the bytes of each buffer from another result of the same launch, and keeps which are unwritten.
    pub fn copy_bytes_from(&mut self, other: &Self) {
        for (name, given) in &mut self.arguments {
            if let (Given::Tensor(tensor), Some(source)) = (given, other.tensor(name)) {
                tensor.bytes_mut().copy_from_slice(source.bytes());
            }
        }
    }

    /// The name of the parameter that owns this one's memory.
    pub fn owner<'a>(&'a self, name: &'a str) -> &'a str {
        match self.arguments.iter().find(|(given, _)| given == name) {
            Some((_, Given::Alias(of, _))) => of,
            _ => name,
        }
    }
}
