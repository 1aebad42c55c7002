//! A buffer that owns its memory.

use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use crate::{BitSet, Buffer, Bytes, ConstantScalarValue, ElemType, Element, Error};

/// Rows of SIMD lanes then never straddle cache lines.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// An owned, dense array. It remembers which of its bytes are unwritten from one launch to the next.
#[derive(Clone, Debug)]
pub struct Tensor {
    elem: ElemType,
    shape: Vec<usize>,
    lines: Vec<Line>,
    size: usize,
    unwritten: BitSet,
}

fn size_of_shape(elem: ElemType, shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(elem.size(), |size, &extent| size.checked_mul(extent))
}

impl Tensor {
    /// All bits zero.
    pub fn zeros(elem: ElemType, shape: &[usize]) -> Result<Self, Error> {
        let too_large = || Error::invalid(format!("there is no memory for {shape:?} elements of `{elem}`"));
        let size = size_of_shape(elem, shape).ok_or_else(too_large)?;
        let mut lines = Vec::new();
        lines.try_reserve_exact(size.div_ceil(64)).map_err(|_| too_large())?;
        lines.resize(size.div_ceil(64), Line([0; 64]));
        Ok(Self { elem, shape: shape.into(), lines, size, unwritten: BitSet::new(size) })
    }

    /// All unwritten, with the bits of an undefined value.
    pub fn uninit(elem: ElemType, shape: &[usize]) -> Result<Self, Error> {
        let mut tensor = Self::zeros(elem, shape)?;
        tensor.bytes_mut().fill(ConstantScalarValue::undefined(elem).bits as u8);
        tensor.unwritten = BitSet::full(tensor.size);
        Ok(tensor)
    }

    /// The bits of each element, or `None` for one that is unwritten.
    pub fn partial(elem: ElemType, elements: &[Option<u64>]) -> Result<Self, Error> {
        let undefined = ConstantScalarValue::undefined(elem).bits;
        let mut tensor =
            Self::from_fn(elem, &[elements.len()], |index| elements[index].unwrap_or(undefined))?;
        for index in (0..elements.len()).filter(|&index| elements[index].is_none()) {
            tensor.unwritten.insert(index * elem.size()..(index + 1) * elem.size());
        }
        Ok(tensor)
    }

    /// A copy of `values`, with one axis.
    pub fn from_slice<T: Element>(values: &[T]) -> Result<Self, Error> {
        Self::from_bytes(T::ELEM, &[values.len()], bytemuck::cast_slice(values))
    }

    /// A copy of little-endian elements, which must fill `shape`.
    pub fn from_bytes(elem: ElemType, shape: &[usize], bytes: &[u8]) -> Result<Self, Error> {
        if size_of_shape(elem, shape) != Some(bytes.len()) {
            return Err(Error::invalid(format!(
                "{} bytes are not {shape:?} elements of `{elem}`",
                bytes.len()
            )));
        }
        let mut tensor = Self::zeros(elem, shape)?;
        tensor.bytes_mut().copy_from_slice(bytes);
        Ok(tensor)
    }

    /// Element `i` has the bits `bits(i)`.
    pub fn from_fn(
        elem: ElemType,
        shape: &[usize],
        mut bits: impl FnMut(usize) -> u64,
    ) -> Result<Self, Error> {
        let mut tensor = Self::zeros(elem, shape)?;
        for (index, bytes) in tensor.bytes_mut().chunks_exact_mut(elem.size()).enumerate() {
            let bits = bits(index);
            // A copy whose length is not a constant would be a call for each element.
            match bytes.len() {
                1 => bytes[0] = bits as u8,
                2 => bytes.copy_from_slice(&(bits as u16).to_le_bytes()),
                4 => bytes.copy_from_slice(&(bits as u32).to_le_bytes()),
                _ => bytes.copy_from_slice(&bits.to_le_bytes()),
            }
        }
        Ok(tensor)
    }

    /// The element type.
    pub fn elem(&self) -> ElemType {
        self.elem
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.size / self.elem.size()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// The elements, little-endian.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.lines)[..self.size]
    }

    /// The same, to change.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.size]
    }

    /// The elements, if they are of this type.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        (T::ELEM == self.elem).then(|| bytemuck::cast_slice(self.bytes()))
    }

    /// Every element.
    #[inline]
    pub fn values(&self) -> impl ExactSizeIterator<Item = ConstantScalarValue> + Clone {
        let elem = self.elem;
        self.bytes().chunks_exact(elem.size()).map(move |bytes| ConstantScalarValue::from_bytes(elem, bytes))
    }

    /// One element, unless it is unwritten or past the end.
    pub fn get(&self, index: usize) -> Option<ConstantScalarValue> {
        let bytes = self.bytes().chunks_exact(self.elem.size()).nth(index)?;
        (!self.is_unwritten(index)).then(|| ConstantScalarValue::from_bytes(self.elem, bytes))
    }

    /// Whether some byte of this element is unwritten.
    #[inline]
    pub fn is_unwritten(&self, index: usize) -> bool {
        !self.unwritten.is_pristine()
            && self.unwritten.intersects(index * self.elem.size()..(index + 1) * self.elem.size())
    }

    /// The runs of unwritten elements.
    pub fn unwritten(&self) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for bytes in self.unwritten.runs() {
            let (start, end) = (bytes.start / self.elem.size(), bytes.end.div_ceil(self.elem.size()));
            match runs.last_mut() {
                Some(run) if run.end >= start => run.end = end,
                _ => runs.push(start..end),
            }
        }
        runs
    }

    /// Lends it to a launch.
    pub fn buffer(&mut self) -> Buffer<'_> {
        let bytes = Bytes::Writable(&mut bytemuck::cast_slice_mut(&mut self.lines)[..self.size]);
        Buffer { shape: &self.shape, unwritten: Some(&mut self.unwritten), ..Buffer::new(self.elem, bytes) }
    }
}
