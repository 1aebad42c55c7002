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

impl Tensor {
    /// All bits zero.
    pub fn zeros(elem: ElemType, shape: &[usize]) -> Result<Self, Error> {
        let too_large = || Error::invalid(format!("there is no memory for {shape:?} elements of `{elem}`"));
        let size = shape
            .iter()
            .try_fold(elem.size(), |size, &extent| size.checked_mul(extent))
            .ok_or_else(too_large)?;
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
        let mut tensor = Self::zeros(T::ELEM, &[values.len()])?;
        tensor.bytes_mut().copy_from_slice(bytemuck::cast_slice(values));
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
            bytes.copy_from_slice(&bits(index).to_le_bytes()[..elem.size()]);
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
    pub fn values(&self) -> impl ExactSizeIterator<Item = ConstantScalarValue> + Clone {
        self.bytes()
            .chunks_exact(self.elem.size())
            .map(|bytes| ConstantScalarValue::from_bytes(self.elem, bytes))
    }

    /// Whether some byte of this element is unwritten.
    pub fn is_unwritten(&self, index: usize) -> bool {
        self.unwritten.intersects(index * self.elem.size()..(index + 1) * self.elem.size())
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
