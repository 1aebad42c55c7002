//! The memory of a launch: the caller's buffers, and the arrays that the kernel declares.

use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use refcube_ir::{Argument, Binding, BitSet, Bytes, ElemType, Error, Launch, Tensor};

use super::Geometry;
use crate::check::Unwritten;
use crate::program::{Array, Program, Space};
use crate::room::{block, total};

/// The most that stays in a core's own cache. Tests have small buffers, and should prefetch too.
pub const NEAR_BYTES: usize = if cfg!(debug_assertions) { 1 << 12 } else { 1 << 19 };

/// A plain tag is quicker to test than one in a niche.
#[repr(u8)]
enum Storage<'a> {
    Lent(Bytes<'a>),
    Owned(Tensor),
    /// A helper's copy of a buffer. Unlike a tensor, a large one of zeros takes no memory until it is written.
    #[cfg(feature = "std")]
    Private(Vec<u8>),
}

/// One allocation. Parameters that alias share one.
pub struct Region<'a> {
    /// The argument's name, or the array's.
    pub name: &'a str,
    storage: Storage<'a>,
    pub unwritten: Unwritten,
    /// The caller's set of unwritten bytes, which gets them back.
    lent_unwritten: Option<&'a mut BitSet>,
    pub is_global: bool,
    /// The bytes that have been written, in a helper's copy of a buffer.
    pub stored: Option<BitSet>,
}

impl Region<'_> {
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Lent(bytes) => bytes.get(),
            Storage::Owned(tensor) => tensor.bytes(),
            #[cfg(feature = "std")]
            Storage::Private(bytes) => bytes,
        }
    }

    /// Empty if read-only, which verification and binding keep every store away from.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.storage {
            Storage::Lent(Bytes::Writable(bytes)) => bytes,
            Storage::Lent(Bytes::ReadOnly(_)) => &mut [],
            Storage::Owned(tensor) => tensor.bytes_mut(),
            #[cfg(feature = "std")]
            Storage::Private(bytes) => bytes,
        }
    }

    /// Makes everything unwritten.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn forget(&mut self, fill: u8, has_checks: bool) {
        self.forget_range(0..self.bytes().len(), fill, has_checks);
    }

    pub fn forget_range(&mut self, range: Range<usize>, fill: u8, has_checks: bool) {
        self.bytes_mut()[range.clone()].fill(fill);
        if has_checks {
            self.unwritten.forget(range);
        }
    }

    /// The element of `size` bytes at `address`.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn read(&self, address: usize, size: usize) -> u64 {
        let bytes = &self.bytes()[address..];
        crate::scalar::with_bits!(size, T => num_traits::AsPrimitive::as_(bytemuck::pod_read_unaligned::<T>(&bytes[..size_of::<T>()])))
    }
}

/// Also when a launch is dropped half-way.
impl Drop for Region<'_> {
    fn drop(&mut self) {
        if let Some(lent) = &mut self.lent_unwritten {
            **lent = core::mem::take(&mut self.unwritten.bytes);
        }
    }
}

/// Where an array lies. Byte `b` of a lane's copy is at `start + b * spread + lane * lane_stride`.
#[derive(Clone, Copy)]
pub struct View {
    pub region: usize,
    pub start: usize,
    /// In bytes.
    pub size: usize,
    pub items: usize,
    pub spread: usize,
    pub lane_stride: usize,
    /// Whether it is too large to stay in the cache.
    pub is_far: bool,
}

pub struct Memory<'a> {
    pub regions: Vec<Region<'a>>,
    /// By array.
    pub views: Vec<View>,
}

impl<'a> Memory<'a> {
    /// `rank` is the most axes that a buffer has.
    pub fn memory_needed(program: &Program, lanes: usize, planes: usize, rank: usize) -> usize {
        let (arrays, params) = (&program.tables.arrays, program.interface.params.len());
        let tensor = |bytes: usize| block::<u8>(bytes.next_multiple_of(64)) + block::<usize>(2);
        let own = |array: &Array| match array.space {
            Space::Global(_) | Space::Constant(_) => 0,
            Space::Shape(_) | Space::Stride(_) => tensor(rank * array.item_size),
            _ => {
                let (copies, size) = extent(array, lanes, planes);
                tensor(copies * size)
                    + if program.has_checks() { block::<u64>((copies * size).div_ceil(64)) } else { 0 }
            }
        };
        let tables = block::<Region<'_>>(params + arrays.len())
            + block::<View>(arrays.len())
            + block::<bool>(arrays.len())
            + block::<usize>(params);
        total(arrays.iter().map(own).chain([tables]))
    }

    pub fn new(
        program: &'a Program,
        launch: Launch<'a>,
        bindings: &[Binding],
        geometry: &Geometry,
    ) -> Result<Self, Error> {
        let arrays = program.tables.arrays.len();
        let mut memory = Self {
            regions: Vec::with_capacity(launch.arguments.len() + arrays),
            views: Vec::with_capacity(arrays),
        };
        let mut is_resized = alloc::vec![false; arrays];
        for access in &program.tables.accesses {
            is_resized[access.array] |=
                access.elem.size() != program.tables.arrays[access.array].element_size;
        }
        let region_of_argument: Vec<usize> =
            launch.arguments.into_iter().map(|(name, argument)| memory.lend(name, argument)).collect();
        for (array, is_resized) in program.tables.arrays.iter().zip(is_resized) {
            let view = match (&array.space, binding(&array.space, bindings)) {
                (Space::Global(_), Some(Binding::Memory { argument, bytes, .. })) => View {
                    start: bytes.start,
                    ..View::whole(region_of_argument[*argument], bytes.len(), array)
                },
                (space, Some(Binding::Memory { axes, .. })) => {
                    let pick = |axis: usize| {
                        if matches!(space, Space::Shape(_)) { axes[axis].0 } else { axes[axis].1 }
                    };
                    let numbers = Tensor::from_fn(program.interface.index_type, &[axes.len()], pick)?;
                    View::whole(
                        memory.add(&array.name, Storage::Owned(numbers)),
                        axes.len() * array.item_size,
                        array,
                    )
                }
                (Space::Constant(bytes), _) => View::whole(
                    memory.add(&array.name, Storage::Lent(Bytes::ReadOnly(bytes))),
                    bytes.len(),
                    array,
                ),
                _ => memory.declare(array, is_resized, geometry)?,
            };
            memory.views.push(view);
        }
        // Without checks nothing says which bytes a launch wrote, so all that it may write counts as written.
        for access in
            program.tables.accesses.iter().filter(|access| access.kind.is_write() && !program.has_checks())
        {
            let View { region, start, size, .. } = memory.views[access.array];
            memory.regions[region].unwritten.bytes.remove(start..start + size);
        }
        Ok(memory)
    }

    fn add(&mut self, name: &'a str, storage: Storage<'a>) -> usize {
        let mut region = Region {
            name,
            storage,
            unwritten: Unwritten::default(),
            lent_unwritten: None,
            is_global: false,
            stored: None,
        };
        region.unwritten = Unwritten::new(BitSet::new(region.bytes().len()));
        self.regions.push(region);
        self.regions.len() - 1
    }

    fn lend(&mut self, name: &'a str, argument: Argument<'a>) -> usize {
        let Argument::Buffer(buffer) = argument else { return 0 };
        let index = self.add(name, Storage::Lent(buffer.bytes));
        let region = &mut self.regions[index];
        region.is_global = true;
        if let Some(lent) = buffer.unwritten {
            region.unwritten = Unwritten::new(core::mem::take(lent));
            region.lent_unwritten = Some(lent);
        }
        index
    }

    fn declare(&mut self, array: &'a Array, is_resized: bool, geometry: &Geometry) -> Result<View, Error> {
        let (copies, size) = extent(array, geometry.lanes, geometry.plane_count());
        let bytes = Tensor::zeros(ElemType::U8, &[copies, size]).map_err(|_| {
            Error::invalid(format!("there is no memory for {copies} times {size} bytes of `{}`", array.name))
        })?;
        let view = View::whole(self.add(&array.name, Storage::Owned(bytes)), size, array);
        Ok(match array.space {
            // With lanes innermost, a uniform index reads a row. That takes elements of one size.
            Space::Local if !is_resized => View { spread: copies, lane_stride: array.element_size, ..view },
            Space::Local => View { lane_stride: size, ..view },
            _ => view,
        })
    }
}

#[cfg(feature = "std")]
impl<'a> Memory<'a> {
    /// Lets threads share the buffers that the kernel does not write.
    pub fn freeze(&mut self, uses: &[super::threads::Use]) {
        for (region, used) in self.regions.iter_mut().zip(uses) {
            if let (Storage::Lent(Bytes::Writable(bytes)), false) = (&mut region.storage, used.is_written) {
                let bytes = core::mem::take(bytes);
                region.storage = Storage::Lent(Bytes::ReadOnly(bytes));
            }
        }
    }

    /// For another thread. A buffer that is only written starts blank.
    pub fn fork(&self, uses: &[super::threads::Use]) -> Self {
        let fork = |(region, used): (&Region<'a>, &super::threads::Use)| Region {
            name: region.name,
            storage: match &region.storage {
                Storage::Lent(Bytes::ReadOnly(bytes)) => Storage::Lent(Bytes::ReadOnly(bytes)),
                Storage::Owned(tensor) => Storage::Owned(tensor.clone()),
                _ if used.is_read => Storage::Private(region.bytes().into()),
                _ => Storage::Private(alloc::vec![0; region.bytes().len()]),
            },
            unwritten: if used.is_written && !used.is_read {
                Unwritten::default()
            } else {
                region.unwritten.clone()
            },
            lent_unwritten: None,
            is_global: region.is_global,
            stored: used.is_written.then(|| BitSet::new(region.bytes().len())),
        };
        Self { regions: self.regions.iter().zip(uses).map(fork).collect(), views: self.views.clone() }
    }
}

/// How many copies there are of a declared array, and the bytes in each.
fn extent(array: &Array, lanes: usize, planes: usize) -> (usize, usize) {
    let size = array.length * array.item_size;
    match array.space {
        Space::Local => (lanes, size),
        Space::Fragment => (1, size * planes),
        _ => (1, size),
    }
}

impl View {
    fn whole(region: usize, size: usize, array: &Array) -> Self {
        Self {
            region,
            start: 0,
            size,
            items: size / array.item_size,
            spread: 1,
            lane_stride: 0,
            is_far: size > NEAR_BYTES,
        }
    }
}

fn binding<'b>(space: &Space, bindings: &'b [Binding]) -> Option<&'b Binding> {
    match space {
        Space::Global(param) | Space::Shape(param) | Space::Stride(param) => bindings.get(*param),
        _ => None,
    }
}
