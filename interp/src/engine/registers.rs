//! The register file. A register holds one value for every lane, in blocks of sixteen.
//!
//! A uniform register is one block with the value in each place, read at a step of zero, so one loop serves
//! any mix of operands. An affine one is also one block: its value at the origin and one step along each
//! axis. Linear ops on such blocks are then the very same ops as on any other.
#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};
use refcube_ir::ElemType;
use smallvec::SmallVec;

use super::{AXES, Geometry, Mask};
use crate::room;
use crate::scalar::{BLOCK, with_bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(pub u32);
pub type Regs = SmallVec<Reg, 4>;

/// Always holds the mask of the active lanes.
pub const ACTIVE: Reg = Reg(0);

/// How a value differs from lane to lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    Uniform,
    Affine,
    Varying,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    /// The bytes in a lane; 0 for a bool, which takes a bit.
    pub size: u8,
    pub shape: Shape,
}

impl Class {
    pub const MASK: Class = Class { size: 0, shape: Shape::Varying };

    /// Of a uniform `elem`.
    pub fn of(elem: ElemType) -> Self {
        Self { size: if elem == ElemType::Bool { 0 } else { elem.size() as u8 }, shape: Shape::Uniform }
    }

    fn block_size(self) -> usize {
        if self.size == 0 { BLOCK / 8 } else { BLOCK * usize::from(self.size) }
    }

    /// The bytes from one block to the next.
    #[inline(always)]
    pub fn step(self) -> usize {
        if self.shape == Shape::Varying { self.block_size() } else { 0 }
    }

    /// The bytes of a register.
    fn extent(self, blocks: usize) -> usize {
        match self {
            Class::MASK => size_of::<Mask>(),
            // An odd number of lines keeps registers from aliasing in the cache and the store buffer.
            Class { shape: Shape::Varying, .. } => (self.block_size() * blocks).next_multiple_of(64) | 64,
            _ => self.block_size().next_multiple_of(64),
        }
    }

    pub fn bank(self) -> Bank {
        Bank { shelf: self.shelf(), step: self.step() as u8 }
    }

    fn shelf(self) -> Shelf {
        Shelf(if self.shape == Shape::Varying && self.size > 0 { 1 + self.size.ilog2() as usize } else { 0 })
    }

    pub fn bits_type(self) -> ElemType {
        ElemType::unsigned(self.size.into()).unwrap_or(ElemType::Bool)
    }
}

/// Gives each register a position that holds in a launch of any size. The file has a *shelf* for the varying numbers of
/// each size, where positions count registers, and one for all else, where they count lines.
#[derive(Default)]
pub struct Shelves([usize; SHELVES]);
const SHELVES: usize = 5;

/// One of the [`Shelves`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shelf(usize);

/// The registers on a shelf that have one [step](Class::step).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Bank {
    pub shelf: Shelf,
    pub step: u8,
}

impl Shelves {
    pub fn add(&mut self, class: Class) -> usize {
        let Shelf(shelf) = class.shelf();
        let (count, room) = (&mut self.0[shelf], if shelf == 0 { class.extent(0) / 64 } else { 1 });
        core::mem::replace(count, *count + room)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

const LARGEST_BLOCK: usize = 8 * BLOCK;

#[derive(Clone, Copy)]
struct Slot {
    offset: usize,
    /// The bytes from one block to the next.
    step: u16,
    class: Class,
}

pub struct Registers {
    /// Invariant: for every slot and every block below `blocks`, the [`LARGEST_BLOCK`] bytes at
    /// `offset + block * step` lie inside.
    lines: Vec<Line>,
    slots: Vec<Slot>,
    /// How many are not copies.
    originals: usize,
    /// The address of each, and the bytes from a position to the next.
    shelves: [(usize, usize); SHELVES],
    blocks: usize,
}

impl Registers {
    pub fn memory_needed(classes: &[Class], lanes: usize) -> usize {
        let sizes = classes.iter().map(|class| class.extent(lanes.div_ceil(BLOCK)));
        room::total(sizes.chain([room::block::<u8>(LARGEST_BLOCK), room::block::<Slot>(classes.len())]))
    }

    /// `None` if there is not enough memory.
    pub fn new(classes: &[Class], lanes: usize) -> Option<Self> {
        let blocks = lanes.div_ceil(BLOCK);
        let (mut counts, mut shelves, mut end) = (Shelves::default(), [(0, 64); SHELVES], 0usize);
        let slot = |&class: &Class| Slot { offset: counts.add(class), step: class.step() as u16, class };
        let mut slots: Vec<_> = classes.iter().map(slot).collect();
        for (at, ((address, pitch), count)) in shelves.iter_mut().zip(counts.0).enumerate() {
            if at > 0 {
                *pitch = Class { size: 1 << (at - 1), shape: Shape::Varying }.extent(blocks);
            }
            (*address, end) = (end, end.checked_add(pitch.checked_mul(count)?)?);
        }
        for slot in &mut slots {
            let (address, pitch) = shelves[slot.class.shelf().0];
            slot.offset = address + slot.offset * pitch;
        }
        let (mut lines, count) = (Vec::new(), end.checked_add(LARGEST_BLOCK)? / 64);
        lines.try_reserve_exact(count).ok()?;
        lines.resize(count, Line::zeroed());
        (lanes <= super::MAX_LANES).then_some(Self {
            lines,
            slots,
            originals: classes.len(),
            shelves,
            blocks,
        })
    }

    /// Sets each block of `out` in `range` to `f` of that block of `args`. `out` may be one of them.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn map<A: Pod, B: Pod, C: Pod, R: Pod>(
        &mut self,
        out: Reg,
        args: [Reg; 3],
        range: Range<usize>,
        mut f: impl FnMut(A, B, C) -> R,
    ) {
        const { assert!(size_of::<A>() <= LARGEST_BLOCK && size_of::<B>() <= LARGEST_BLOCK) };
        const { assert!(size_of::<C>() <= LARGEST_BLOCK && size_of::<R>() <= LARGEST_BLOCK) };
        let base = self.lines.as_mut_ptr().cast::<u8>();
        let cursor = |reg: Reg, size: usize| match size {
            0 => (base, 0),
            _ => {
                let Slot { offset, step, .. } = self.slots[reg.0 as usize];
                (base.wrapping_add(offset + range.start.wrapping_mul(step.into())), usize::from(step))
            }
        };
        let ((mut a, a_step), (mut b, b_step)) =
            (cursor(args[0], size_of::<A>()), cursor(args[1], size_of::<B>()));
        let ((mut c, c_step), (mut r, r_step)) =
            (cursor(args[2], size_of::<C>()), cursor(out, size_of::<R>()));
        for _ in range.start..range.end.min(self.blocks) {
            // SAFETY: each cursor is at a block below `self.blocks` of some slot, so by the invariant on
            // `lines` the bytes of any of these types lie inside it. The types are `Pod`, and `&mut self`
            // excludes every other access.
            unsafe {
                let result = f(
                    a.cast::<A>().read_unaligned(),
                    b.cast::<B>().read_unaligned(),
                    c.cast::<C>().read_unaligned(),
                );
                r.cast::<R>().write_unaligned(result);
            }
            (a, b) = (a.wrapping_add(a_step), b.wrapping_add(b_step));
            (c, r) = (c.wrapping_add(c_step), r.wrapping_add(r_step));
        }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn class(&self, reg: Reg) -> Class {
        self.slots[reg.0 as usize].class
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn is_varying(&self, reg: Reg) -> bool {
        self.class(reg).shape == Shape::Varying
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn bytes<T>(&self, reg: Reg) -> Range<usize> {
        let Slot { offset, step, .. } = self.slots[reg.0 as usize];
        offset..offset + size_of::<T>() * BLOCK * if step == 0 { 1 } else { self.blocks }
    }

    /// Every lane of a varying register of numbers, or the one block of any other.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn lanes<T: Pod>(&self, reg: Reg) -> &[T] {
        bytemuck::cast_slice(&self.file()[self.bytes::<T>(reg)])
    }

    /// The lanes, and a mask that turns a lane into its position among them.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn lanes_and_wrap<T: Pod>(&self, reg: Reg) -> (&[T], usize) {
        (self.lanes(reg), if self.class(reg).shape == Shape::Varying { usize::MAX } else { 0 })
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn lanes_mut<T: Pod>(&mut self, reg: Reg) -> &mut [T] {
        let bytes = self.bytes::<T>(reg);
        bytemuck::cast_slice_mut(&mut self.file_mut()[bytes])
    }

    /// The bytes of all registers.
    #[inline(always)]
    pub fn file(&self) -> &[u8] {
        bytemuck::cast_slice(&self.lines)
    }

    #[inline(always)]
    pub fn file_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    /// The address of a register in the file, and the step from one of its blocks to the next.
    #[inline(always)]
    pub fn place(&self, reg: Reg) -> (usize, isize) {
        let Slot { offset, step, .. } = self.slots[reg.0 as usize];
        (offset, step as isize)
    }

    /// The address of a shelf, and the bytes from a position to the next.
    #[inline(always)]
    pub fn shelf(&self, Shelf(shelf): Shelf) -> (usize, usize) {
        self.shelves[shelf]
    }

    #[inline(always)]
    fn lines_of(&self, reg: Reg) -> Range<usize> {
        let Slot { offset, class, .. } = self.slots[reg.0 as usize];
        offset / 64..(offset + class.extent(self.blocks)) / 64
    }

    /// A new register that holds what `reg` does.
    pub fn add_copy(&mut self, reg: Reg) -> Reg {
        let (lines, end) = (self.lines_of(reg), self.lines.len() - LARGEST_BLOCK / 64);
        self.lines.resize(self.lines.len() + lines.len(), Line::zeroed());
        self.lines.copy_within(lines, end);
        self.slots.push(Slot { offset: 64 * end, ..self.slots[reg.0 as usize] });
        Reg(self.slots.len() as u32 - 1)
    }

    /// Drops all that [`Self::add_copy`] has made.
    pub fn drop_copies(&mut self) {
        if let Some(Slot { offset, .. }) = self.slots.get(self.originals) {
            self.lines.truncate((offset + LARGEST_BLOCK) / 64);
            self.slots.truncate(self.originals);
        }
    }

    /// Copies between registers of one class. Only to a uniform or affine integer can it `add` other than 0.
    #[inline(always)]
    pub fn copy_plus(&mut self, to: Reg, from: Reg, add: u64) {
        match self.class(to) {
            Class { shape: Shape::Varying, .. } | Class { size: 0..4, .. } => {
                let (lines, first) = (self.lines_of(from), self.lines_of(to).start);
                self.lines.copy_within(lines, first);
            }
            Class { size: 4, .. } => self
                .map(to, [from; 3], 0..1, |a: [u32; BLOCK], (), ()| a.map(|it| it.wrapping_add(add as u32))),
            _ => self.map(to, [from; 3], 0..1, |a: [u64; BLOCK], (), ()| a.map(|it| it.wrapping_add(add))),
        }
    }

    /// The lanes of two different registers at once.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn read_and_write<A: Pod, R: Pod>(&mut self, read: Reg, written: Reg) -> Option<(&[A], &mut [R])> {
        let ranges = [self.bytes::<A>(read), self.bytes::<R>(written)];
        let [read, written] = self.file_mut().get_disjoint_mut(ranges).ok()?;
        Some((bytemuck::cast_slice(read), bytemuck::cast_slice_mut(written)))
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn cell<T: Pod>(&self, offset: usize) -> T {
        bytemuck::pod_read_unaligned(&self.file()[offset..offset + size_of::<T>()])
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn set_cell<T: Pod>(&mut self, offset: usize, value: T) {
        self.file_mut()[offset..offset + size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    }

    /// The bits of one lane, of a register that is not affine; of one that is, of a place in its block.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn get(&self, reg: Reg, lane: usize) -> u64 {
        let Slot { offset, step, class } = self.slots[reg.0 as usize];
        let block = offset + lane / BLOCK * usize::from(step);
        match class.size {
            0 => u64::from(self.cell::<u16>(block) >> (lane % BLOCK) & 1),
            size => {
                with_bits!(size, T => num_traits::AsPrimitive::as_(self.cell::<T>(block + lane % BLOCK * size_of::<T>())))
            }
        }
    }

    /// Sets one lane of a varying register, or one place in the block of any other.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn set(&mut self, reg: Reg, lane: usize, bits: u64) {
        let Slot { offset, step, class } = self.slots[reg.0 as usize];
        let (block, place) = (offset + lane / BLOCK * usize::from(step), lane % BLOCK);
        match class.size {
            0 => {
                self.set_cell(block, self.cell::<u16>(block) & !(1 << place) | u16::from(bits != 0) << place)
            }
            size => with_bits!(size, T => self.set_cell(block + place * size_of::<T>(), bits as T)),
        }
    }

    /// Sets a uniform register.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn fill(&mut self, reg: Reg, bits: u64) {
        let Slot { offset, class, .. } = self.slots[reg.0 as usize];
        match class.size {
            0 => self.set_cell(offset, if bits != 0 { u16::MAX } else { 0 }),
            size => with_bits!(size, T => self.set_cell(offset, [bits as T; BLOCK])),
        }
    }

    /// The value of a uniform bool; `None` for one that varies.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn truth(&self, reg: Reg) -> Option<bool> {
        let Slot { offset, step, .. } = self.slots[reg.0 as usize];
        (step == 0).then(|| self.cell::<u16>(offset) != 0)
    }

    /// The lanes in which a bool holds. Bits past the active lanes mean nothing.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn mask(&self, reg: Reg) -> Mask {
        let Slot { offset, step, .. } = self.slots[reg.0 as usize];
        if step == 0 {
            Mask([(self.cell::<u16>(offset) as i16).into(); _].map(i64::cast_unsigned))
        } else {
            self.cell(offset)
        }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn set_mask(&mut self, reg: Reg, mask: Mask) {
        self.set_cell(self.slots[reg.0 as usize].offset, mask);
    }

    /// A 32-bit affine or uniform integer's values at the origin and one step along each axis.
    #[inline(always)]
    pub fn narrow_corners(&self, reg: Reg) -> Option<[u32; 1 + AXES]> {
        let Slot { offset, class, .. } = self.slots[reg.0 as usize];
        if class.size == 4 { Some(self.cell(offset)) } else { None }
    }

    /// An affine or uniform integer's value at the origin, and its wrapping step along each axis.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn coefficients(&self, reg: Reg) -> (u64, [u64; AXES]) {
        if let Some([origin, x, y, z, cube]) = self.narrow_corners(reg) {
            let step = |at: u32| u64::from(at.wrapping_sub(origin));
            (origin.into(), [step(x), step(y), step(z), step(cube)])
        } else {
            let [origin, x, y, z, cube] = self.cell::<[u64; 1 + AXES]>(self.slots[reg.0 as usize].offset);
            let step = |at: u64| at.wrapping_sub(origin);
            (origin, [step(x), step(y), step(z), step(cube)])
        }
    }

    /// The bits of one lane, whatever the register's shape.
    pub fn value(&self, reg: Reg, lane: usize, geometry: &Geometry) -> u64 {
        let class = self.class(reg);
        if class.shape != Shape::Affine {
            return self.get(reg, lane);
        }
        let (origin, steps) = self.coefficients(reg);
        let along = |axis: usize| steps[axis].wrapping_mul(geometry.position(axis, lane).into());
        (0..AXES).map(along).fold(origin, u64::wrapping_add) & class.bits_type().mask()
    }
}
