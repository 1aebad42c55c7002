//! One run of a kernel: its grid, and the arguments that the caller lends.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use crate::{
    BitSet, ConstantScalarValue, DeviceInfo, ElemType, Element, Error, Kernel, Variable, VariableKind,
};

/// Memory that a launch borrows.
#[derive(Debug)]
pub enum Bytes<'a> {
    /// It may lie in flash.
    ReadOnly(&'a [u8]),
    /// It may be bound to a `&mut` parameter.
    Writable(&'a mut [u8]),
}

impl Bytes<'_> {
    /// The bytes.
    #[inline]
    pub fn get(&self) -> &[u8] {
        match self {
            Self::ReadOnly(bytes) => bytes,
            Self::Writable(bytes) => bytes,
        }
    }
}

/// A borrowed array of little-endian elements.
#[derive(Debug)]
pub struct Buffer<'a> {
    /// The parameter's element type. f32 also serves tf32 and flex32; the unsigned integer of the same
    /// size serves packed types, bool, and floats other than f32 and f64.
    pub elem: ElemType,
    /// The elements.
    pub bytes: Bytes<'a>,
    /// The extent of each axis; if empty, there is one axis.
    pub shape: &'a [usize],
    /// The step along each axis; if empty, the last axis varies fastest.
    pub strides: &'a [usize],
    /// The bytes that nothing has written yet, which a launch with checks keeps up to date.
    pub unwritten: Option<&'a mut BitSet>,
    /// The bytes at each end that are a guard band, and no part of the array. A multiple of 256.
    pub margin: usize,
}

impl<'a> Buffer<'a> {
    /// Where the array lies in [`Self::bytes`].
    pub fn array(&self) -> Range<usize> {
        let size = self.bytes.get().len();
        self.margin.min(size / 2)..size - self.margin.min(size / 2)
    }

    /// One axis, all written.
    pub fn new(elem: ElemType, bytes: Bytes<'a>) -> Self {
        Self { elem, bytes, shape: &[], strides: &[], unwritten: None, margin: 0 }
    }
}

/// What a parameter is given.
#[derive(Debug)]
pub enum Argument<'a> {
    /// A number.
    Scalar(ConstantScalarValue),
    /// Memory of its own.
    Buffer(Buffer<'a>),
    /// The memory of another parameter's buffer.
    Alias {
        /// That parameter.
        of: &'a str,
        /// Which of the buffer's elements; all if absent.
        elements: Option<Range<usize>>,
    },
}

/// A grid and named arguments.
#[derive(Debug)]
pub struct Launch<'a> {
    /// The cubes along each axis.
    pub cubes: [u32; 3],
    /// The units along each axis of a cube.
    pub cube_dim: [u32; 3],
    /// The units in a plane; the device's own number if absent.
    pub plane_dim: Option<u32>,
    /// One for each parameter, in any order.
    pub arguments: Vec<(&'a str, Argument<'a>)>,
}

impl<'a> Launch<'a> {
    /// A launch with no arguments yet.
    pub fn new(cubes: [u32; 3], cube_dim: [u32; 3]) -> Self {
        Self { cubes, cube_dim, plane_dim: None, arguments: Vec::new() }
    }

    /// The same launch, lent on for a while.
    pub fn reborrow(&mut self) -> Launch<'_> {
        let arguments = self.arguments.iter_mut().map(|(name, argument)| {
            let argument = match argument {
                Argument::Scalar(value) => Argument::Scalar(*value),
                Argument::Alias { of, elements } => Argument::Alias { of, elements: elements.clone() },
                Argument::Buffer(Buffer { elem, bytes, shape, strides, unwritten, margin }) => {
                    let bytes = match bytes {
                        Bytes::ReadOnly(bytes) => Bytes::ReadOnly(bytes),
                        Bytes::Writable(bytes) => Bytes::Writable(bytes),
                    };
                    Argument::Buffer(Buffer {
                        elem: *elem,
                        bytes,
                        shape,
                        strides,
                        unwritten: unwritten.as_deref_mut(),
                        margin: *margin,
                    })
                }
            };
            (*name, argument)
        });
        Launch {
            cubes: self.cubes,
            cube_dim: self.cube_dim,
            plane_dim: self.plane_dim,
            arguments: arguments.collect(),
        }
    }

    /// Adds any argument.
    pub fn argument(mut self, name: &'a str, argument: Argument<'a>) -> Self {
        self.arguments.push((name, argument));
        self
    }

    /// Lends a buffer to read.
    pub fn input<T: Element>(self, name: &'a str, data: &'a [T]) -> Self {
        self.argument(
            name,
            Argument::Buffer(Buffer::new(T::ELEM, Bytes::ReadOnly(bytemuck::cast_slice(data)))),
        )
    }

    /// Lends a buffer to read and write.
    pub fn output<T: Element>(self, name: &'a str, data: &'a mut [T]) -> Self {
        self.argument(
            name,
            Argument::Buffer(Buffer::new(T::ELEM, Bytes::Writable(bytemuck::cast_slice_mut(data)))),
        )
    }

    /// Counts all that `binding` sees as written. A backend that cannot tell which bytes it wrote calls this.
    pub fn assume_written(&mut self, binding: &Binding) {
        if let Binding::Memory { argument, bytes, .. } = binding
            && let (_, Argument::Buffer(Buffer { unwritten: Some(unwritten), .. })) =
                &mut self.arguments[*argument]
        {
            unwritten.remove(bytes.clone());
        }
    }

    /// Gives a scalar.
    pub fn scalar(self, name: &'a str, value: impl Into<ConstantScalarValue>) -> Self {
        self.argument(name, Argument::Scalar(value.into()))
    }
}

/// A parameter's argument, checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The bits of a scalar.
    Scalar(u64),
    /// Whole items of a buffer.
    Memory {
        /// The position in [`Launch::arguments`] of an [`Argument::Buffer`].
        argument: usize,
        /// The part of it that the parameter sees.
        bytes: Range<usize>,
        /// Each axis's extent and stride.
        axes: Vec<(u64, u64)>,
    },
}

/// What a prepared kernel needs to remember in order to check a launch.
#[derive(Clone, Debug)]
pub struct Interface {
    /// The kernel's name.
    pub name: String,
    /// Its parameters.
    pub params: Vec<(String, Variable)>,
    /// Its index type.
    pub index_type: ElemType,
    /// The cubes along each axis of a cluster.
    pub cluster_dim: [u32; 3],
}

fn serves(given: ElemType, wanted: ElemType) -> bool {
    use ElemType::*;
    let takes_raw_bits = !wanted.is_int() && !matches!(wanted, F32 | F64);
    given == wanted
        || (given == F32 && matches!(wanted, TF32 | Flex32))
        || (takes_raw_bits && given == wanted.bits_type())
}

impl Interface {
    /// The interface of `kernel`.
    pub fn of(kernel: &Kernel) -> Self {
        let params = kernel.params().map(|(name, param)| (name.into(), param)).collect();
        Self {
            name: kernel.name.clone(),
            params,
            index_type: kernel.index_type,
            cluster_dim: kernel.cluster_dim(),
        }
    }

    /// Checks `launch` against the kernel and the device, and gives each parameter its argument.
    pub fn bind(&self, launch: &Launch<'_>, device: &DeviceInfo) -> Result<Vec<Binding>, Error> {
        device.check_grid(launch.cubes, launch.cube_dim, launch.plane_dim.unwrap_or(device.plane_dim))?;
        let (cubes, cluster) = (launch.cubes, self.cluster_dim);
        if (0..3).any(|axis| !cubes[axis].is_multiple_of(cluster[axis])) {
            return Err(Error::invalid(format!("{cubes:?} cubes do not make whole clusters of {cluster:?}")));
        }
        let mut total = 0;
        for (position, (name, argument)) in launch.arguments.iter().enumerate() {
            if !self.params.iter().any(|(param, _)| param == name) {
                return Err(Error::invalid(format!("`{}` has no parameter `{name}`", self.name)));
            }
            if launch.arguments[..position].iter().any(|(earlier, _)| earlier == name) {
                return Err(Error::invalid(format!("`{name}` is given twice")));
            }
            if let Argument::Buffer(buffer) = argument {
                total += buffer.bytes.get().len() as u64;
            }
        }
        if total > device.mem_size {
            return Err(Error::invalid(format!(
                "the buffers take {total} bytes; the device has {}",
                device.mem_size
            )));
        }
        let bind = |(name, param): &(String, Variable)| {
            self.bind_one(name, *param, launch).map_err(|why| Error::invalid(format!("`{name}` {why}")))
        };
        self.params.iter().map(bind).collect()
    }

    fn bind_one(&self, name: &str, param: Variable, launch: &Launch<'_>) -> Result<Binding, String> {
        let find = |name: &str| launch.arguments.iter().enumerate().find(|(_, (given, _))| *given == name);
        let (position, (_, argument)) = find(name).ok_or("has no argument")?;
        let wanted = param.ty.storage().carrier();
        let (argument, buffer, bytes, is_whole) = match (argument, param.is_buffer()) {
            (Argument::Scalar(value), false) if serves(value.elem, wanted) && value.bits <= wanted.mask() => {
                return Ok(Binding::Scalar(value.bits));
            }
            (Argument::Scalar(value), false) => {
                return Err(format!("is a `{}`, not a `{}`", param.ty, value.elem));
            }
            (_, false) => return Err("is a scalar, not a buffer".into()),
            (Argument::Scalar(_), true) => return Err("is a buffer, not a scalar".into()),
            (Argument::Buffer(buffer), true) if !serves(buffer.elem, wanted) => {
                return Err(format!("holds `{}`, not `{}`", param.ty.storage(), buffer.elem));
            }
            (Argument::Buffer(buffer), true) => (position, buffer, buffer.array(), true),
            (Argument::Alias { of, elements }, true) => {
                let Some((position, (_, Argument::Buffer(buffer)))) = find(of) else {
                    return Err(format!("aliases `{of}`, which is no buffer of its own"));
                };
                let (size, length) = (buffer.elem.size(), buffer.array().len() / buffer.elem.size());
                let Range { start, end } = elements.clone().unwrap_or(0..length);
                if start > end || end > length {
                    return Err(format!("aliases {start}..{end} of `{of}`, which has {length} elements"));
                }
                let first = buffer.array().start;
                (
                    position,
                    buffer,
                    first + start * size..first + end * size,
                    elements.is_none() && size == wanted.size(),
                )
            }
        };
        if matches!((param.kind, &buffer.bytes), (VariableKind::GlobalOutputArray(_), Bytes::ReadOnly(_))) {
            return Err("is `&mut`, but its buffer is read-only".into());
        }
        if !bytes.len().is_multiple_of(param.ty.size()) || !bytes.start.is_multiple_of(param.ty.alignment()) {
            return Err(format!("needs whole, aligned items of `{}`; it has bytes {bytes:?}", param.ty));
        }
        let (shape, strides) = if is_whole { (buffer.shape, buffer.strides) } else { Default::default() };
        let axes = axes(shape, strides, bytes.len() / wanted.size())?;
        let mut numbers = axes.iter().flat_map(|&(extent, stride)| [extent, stride]);
        if (bytes.len() / param.ty.size()) as u64 > self.index_type.mask()
            || numbers.any(|n| n > self.index_type.mask())
        {
            return Err("is too large for u32 indices: declare the kernel `#[index(u64)]`".into());
        }
        Ok(Binding::Memory { argument, bytes, axes })
    }
}

fn axes(shape: &[usize], strides: &[usize], elements: usize) -> Result<Vec<(u64, u64)>, String> {
    let shape = if shape.is_empty() { &[elements] } else { shape };
    if !strides.is_empty() && strides.len() != shape.len() {
        return Err(format!("has {} axes but {} strides", shape.len(), strides.len()));
    }
    let mut dense = 1u64;
    let axis = |(axis, &extent): (usize, &usize)| {
        let stride = strides.get(axis).map_or(dense, |&stride| stride as u64);
        dense = dense.saturating_mul(extent as u64);
        (extent as u64, stride)
    };
    let mut axes: Vec<_> = shape.iter().enumerate().rev().map(axis).collect();
    axes.reverse();
    Ok(axes)
}
