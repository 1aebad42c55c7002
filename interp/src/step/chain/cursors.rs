//! Where the operands of a tile lie. Those in one memory that have the same steps are a *stream*. Each is checked
//! against that memory once for a run of tiles, so that a link has only to add its offset.

#![allow(unsafe_code)]

mod aim;

use alloc::vec::Vec;
use core::hash::Hash;
use core::marker::PhantomData;
use core::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use core::slice;

pub use aim::{Planned, Stream};
use bytemuck::Pod;
use hashbrown::HashMap;

use super::{Action, Link, Links, VECTOR};
use crate::features;

#[derive(Clone, Copy)]
struct PlacedLink {
    action: Action,
    /// Whether the next differs only in its offsets, as the rounds of an unrolled loop do.
    goes_on: bool,
    streams: [u16; 2],
    offsets: [isize; 2],
}

/// A stream of one chain.
struct Span<S> {
    stream: S,
    /// The least of its offsets, and how much more the others can be.
    least: isize,
    spread: usize,
}

/// `S` names a stream.
///
/// Invariant: each operand names one of `streams`, and its offset is within that span. A link that goes on has the
/// streams of the next.
pub struct Chain<S> {
    links: Vec<PlacedLink>,
    streams: Vec<Span<S>>,
    /// Whether its values have 64 bits.
    is_wide: bool,
}

impl<S: Copy + Eq + Hash> Chain<S> {
    pub fn new(links: &Links, mut place: impl FnMut(super::Operand) -> (S, isize)) -> Self {
        let (mut numbers, mut streams) = (HashMap::new(), Vec::<(_, [isize; 2])>::new());
        // Where a link takes no operand, it repeats the last.
        let mut last = None;
        let mut operand = |operand: Option<_>| {
            let Some((stream, offset)) = operand.map(&mut place) else {
                return last.expect("the first link reads");
            };
            let number = *numbers.entry(stream).or_insert_with(|| {
                streams.push((stream, [offset; 2]));
                u16::try_from(streams.len() - 1).expect("a segment bounds a chain's sites")
            });
            let [least, most] = &mut streams[usize::from(number)].1;
            (*least, *most) = (offset.min(*least), offset.max(*most));
            *last.insert((number, offset))
        };
        let link = |&Link { action, operands }: &Link| {
            let [x, y] = operands.map(&mut operand);
            PlacedLink { action, goes_on: false, streams: [x.0, y.0], offsets: [x.1, y.1] }
        };
        let mut placed: Vec<_> = links.all.iter().map(link).collect();
        for at in 1..placed.len() {
            let [link, next] = [at - 1, at].map(|at| (placed[at].action, placed[at].streams));
            placed[at - 1].goes_on = link == next;
        }
        let span =
            |(stream, [least, most]): (_, [isize; 2])| Span { stream, least, spread: most.abs_diff(least) };
        Self { links: placed, streams: streams.into_iter().map(span).collect(), is_wide: links.is_wide }
    }
}

/// A stream at one tile. Its steps are in bytes.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    address: usize,
    /// For each unit of an offset.
    pitch: usize,
    /// To the next vector of the tile, and to the next row.
    within: i32,
    down: i32,
    /// The bytes at each vector that may be read, and written.
    readable: u8,
    writable: u8,
}

impl Cursor {
    /// The most that a chain on registers takes: for uniform values, masks, and varying numbers of three sizes.
    pub const ON_REGISTERS: usize = if features::SIMD { 5 } else { 0 };
}

/// Tiles of `size` vectors, one below the other. It borrows all the memory that they lie in.
pub struct Tiles<'a> {
    links: &'a [PlacedLink],
    /// Invariant: one for each stream. In each tile that is `left`, what it allows at the stream's offsets lies inside
    /// exposed memory of the machine.
    cursors: &'a mut [Cursor],
    left: u8,
    size: u8,
    is_wide: bool,
}

impl Tiles<'_> {
    /// Whether values have 64 bits, and how many vectors a tile has.
    #[inline(always)]
    pub fn kind(&self) -> (bool, u8) {
        (self.is_wide, self.size)
    }

    /// Those of the first tile.
    #[inline(always)]
    pub fn links<const N: usize>(&self) -> TileLinks<'_, N> {
        assert!(N == usize::from(self.size));
        TileLinks { rest: self.links.iter(), cursors: self.cursors }
    }

    /// Goes on to those below the first, if there are any.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        if self.left == 1 {
            return false;
        }
        self.left -= 1;
        for cursor in &mut *self.cursors {
            cursor.address =
                cursor.address.wrapping_add(usize::from(self.size).wrapping_mul(cursor.down as usize));
        }
        true
    }
}

pub struct TileLinks<'a, const N: usize> {
    rest: slice::Iter<'a, PlacedLink>,
    cursors: &'a [Cursor],
}

impl<'a, const N: usize> TileLinks<'a, N> {
    #[inline(always)]
    pub fn next(&mut self) -> Option<TileLink<'_, 'a, N>> {
        Some(TileLink { link: self.rest.next()?, links: self })
    }
}

pub struct TileLink<'l, 'a, const N: usize> {
    link: &'a PlacedLink,
    links: &'l mut TileLinks<'a, N>,
}

impl<'a, const N: usize> TileLink<'_, 'a, N> {
    #[inline(always)]
    pub fn action(&self) -> Action {
        self.link.action
    }

    #[inline(always)]
    fn cursor(&self, position: usize) -> Cursor {
        // SAFETY: the link names a stream of its chain, and each has a cursor.
        *unsafe { self.links.cursors.get_unchecked(usize::from(self.link.streams[position])) }
    }

    #[inline(always)]
    pub fn operand(&self, position: usize) -> Vectors<'a, N> {
        Vectors::new(self.cursor(position), self.link.offsets[position])
    }

    /// Visits the operands of this link, and takes those after it that differ only in their offsets.
    #[inline(always)]
    pub fn for_each_alike(self, mut visit: impl FnMut(Vectors<'a, N>, Vectors<'a, N>)) {
        let (x, y, mut link) = (self.cursor(0), self.cursor(1), self.link);
        loop {
            visit(Vectors::new(x, link.offsets[0]), Vectors::new(y, link.offsets[1]));
            if !link.goes_on {
                return;
            }
            link = self.links.rest.next().expect("it goes on");
        }
    }
}

/// One operand's tile.
#[derive(Clone, Copy)]
pub struct Vectors<'a, const N: usize> {
    first: usize,
    step: isize,
    readable: u8,
    writable: u8,
    memory: PhantomData<&'a Cursor>,
}

impl<const N: usize> Vectors<'_, N> {
    #[inline(always)]
    fn new(Cursor { address, pitch, within, readable, writable, .. }: Cursor, offset: isize) -> Self {
        let first = address.wrapping_add(pitch.wrapping_mul(offset as usize));
        Self { first, step: within as isize, readable, writable, memory: PhantomData }
    }

    /// From each vector to the next, in bytes.
    #[inline(always)]
    pub fn step(self) -> isize {
        self.step
    }

    /// Whether each vector is one value.
    #[inline(always)]
    pub fn is_splat(self) -> bool {
        usize::from(self.readable) < VECTOR
    }

    #[inline(always)]
    pub fn address(self, at: usize) -> usize {
        self.first.wrapping_add(at.wrapping_mul(self.step as usize))
    }

    #[inline(always)]
    pub fn read<T: Pod>(self, at: usize) -> T {
        assert!(at < N && size_of::<T>() <= self.readable.into());
        // SAFETY: by the invariants of `Chain` and `Tiles` these bytes lie in exposed memory, which `Tiles` borrows and
        // hands out no reference to. Any bytes are a `T`.
        unsafe { with_exposed_provenance::<T>(self.address(at)).read_unaligned() }
    }

    #[inline(always)]
    pub fn write<T: Pod>(self, at: usize, value: T) {
        assert!(at < N && size_of::<T>() <= self.writable.into());
        // SAFETY: as for `read`; a cursor is writable only if its memory was exposed as mutable.
        unsafe { with_exposed_provenance_mut::<T>(self.address(at)).write_unaligned(value) }
    }
}
