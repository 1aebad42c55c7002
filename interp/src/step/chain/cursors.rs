//! Where the operands of a tile lie. Each [`Stream`] is checked against its memory once for a run of tiles, so that a
//! link has only to add its offset.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use core::slice;

use bytemuck::Pod;
use hashbrown::HashMap;

use super::{Action, Link, Links, Site, VECTOR};
use crate::engine::{Class, Machine, Shelf};
use crate::features;

/// Operands that lie in one memory and have the same steps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stream {
    /// Registers of a class, by their positions on its shelf.
    Shelf(Class),
    /// Registers of a class, by their addresses in the file.
    File(Class),
    /// Sites, by the bytes from the one that has this number.
    Beside(u32),
}

#[derive(Clone, Copy)]
struct PlacedLink {
    action: Action,
    /// Whether the next differs only in its offsets, as the rounds of an unrolled loop do.
    goes_on: bool,
    streams: [u16; 2],
    offsets: [isize; 2],
}

/// A stream of one chain.
struct Span {
    origin: Origin,
    /// The least of its offsets, and how much more the others can be.
    least: isize,
    spread: usize,
}

enum Origin {
    /// The shelf, unless offsets are addresses, and the bytes from a vector to the next.
    Registers(Option<Shelf>, i32),
    Site(u32),
}

/// Invariant: each operand names one of `streams`, and its offset is within that span. A link that goes on has the
/// streams of the next.
pub struct Chain {
    links: Vec<PlacedLink>,
    streams: Vec<Span>,
    /// Whether its values have 64 bits.
    pub is_wide: bool,
    /// Of blocks. A tile lies in one.
    pub columns: u8,
    /// The most vectors in a tile.
    pub longest_tile: usize,
}

impl Chain {
    pub fn new(links: &Links, mut place: impl FnMut(super::Operand) -> (Stream, isize)) -> Self {
        let (mut numbers, mut streams) = (HashMap::new(), Vec::<(_, [isize; 2])>::new());
        // Where a link takes no operand, it repeats the last.
        let mut last = None;
        let mut operand = |operand: Option<_>| {
            let Some((stream, offset)) = operand.map(&mut place) else {
                return last.expect("`Take` is first");
            };
            let number = *numbers.entry(stream).or_insert_with(|| {
                streams.push((stream, [offset; 2]));
                u16::try_from(streams.len() - 1).expect("a tape bounds a chain's sites")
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
        let step = |class: Class| class.step() as i32 >> i32::from(links.is_wide);
        let span = |(stream, [least, most]): (_, [isize; 2])| {
            let origin = match stream {
                Stream::Shelf(class) => Origin::Registers(Some(class.shelf()), step(class)),
                Stream::File(class) => Origin::Registers(None, step(class)),
                Stream::Beside(site) => Origin::Site(site),
            };
            Span { origin, least, spread: most.abs_diff(least) }
        };
        let streams = streams.into_iter().map(span).collect();
        Self { links: placed, streams, is_wide: links.is_wide, columns: 1, longest_tile: usize::MAX }
    }

    /// Those that [`Tiles`] looks at.
    pub fn sites(&self) -> impl Iterator<Item = u32> {
        self.streams
            .iter()
            .filter_map(|it| if let Origin::Site(site) = it.origin { Some(site) } else { None })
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
    /// How many a chain on registers takes: for uniform values, masks and varying numbers.
    pub const ON_REGISTERS: usize = if features::SIMD { 3 } else { 0 };
}

/// The vectors of so many `tiles` of one `size`, from the first of a `column` at `row` down.
#[derive(Clone, Copy)]
struct Run {
    column: usize,
    row: usize,
    tiles: u8,
    size: u8,
}

impl Run {
    /// `memory` is an address and a length. A stream that is not all inside it can only be prefetched.
    #[inline(always)]
    fn cursor(self, span: &Span, site: &Site, pitch: usize, allowed: u8, memory: (usize, usize)) -> Cursor {
        let &Site { address, across, down, within, .. } = site;
        let first = address
            .wrapping_add(self.column.wrapping_mul(across as usize))
            .wrapping_add(self.row.wrapping_mul(down as usize));
        let tall = i64::from(down) * (i64::from(self.tiles) - 1) * i64::from(self.size);
        let long = i64::from(within) * (i64::from(self.size) - 1);
        let lowest = first
            .wrapping_add(pitch.wrapping_mul(span.least as usize))
            .wrapping_add((tall.min(0) + long.min(0)) as usize);
        let size = (span.spread as u64)
            .saturating_mul(pitch as u64)
            .saturating_add(tall.unsigned_abs() + long.unsigned_abs() + u64::from(allowed));
        let is_inside = memory.1.checked_sub(lowest).is_some_and(|room| size <= room as u64);
        let readable = if is_inside { allowed } else { 0 };
        Cursor { address: memory.0.wrapping_add(first), pitch, within, down, readable, writable: readable }
    }

    /// Gives a cursor for each stream.
    #[inline(always)]
    fn aim<'m>(self, (chain, sites): (&Chain, &[Site]), m: &'m mut Machine<'_>) -> &'m mut [Cursor] {
        if m.cursors.len() < chain.streams.len() {
            m.cursors.resize(chain.streams.len(), Cursor::default());
        }
        let cursors = &mut m.cursors[..chain.streams.len()];
        let expose = |bytes: &mut [u8]| (bytes.as_mut_ptr().expose_provenance(), bytes.len());
        let file = expose(m.registers.file_mut());
        for (cursor, span) in cursors.iter_mut().zip(&chain.streams) {
            *cursor = match span.origin {
                Origin::Registers(shelf, across) => {
                    let (address, pitch) = shelf.map_or((0, 1), |shelf| m.registers.shelf(shelf));
                    let down = across * i32::from(chain.columns);
                    let site = Site { address, across, down, within: down, ..Site::default() };
                    self.cursor(span, &site, pitch, VECTOR as u8, file)
                }
                Origin::Site(site) => {
                    let site = &sites[site as usize];
                    let region = &mut m.memory.regions[site.region as usize];
                    let allowed = if site.is_splat { 4 << u8::from(chain.is_wide) } else { VECTOR as u8 };
                    let (memory, is_writable) = match expose(region.bytes_mut()) {
                        (_, 0) => {
                            ((region.bytes().as_ptr().expose_provenance(), region.bytes().len()), false)
                        }
                        memory => (memory, true),
                    };
                    let cursor = self.cursor(span, site, 1, allowed, memory);
                    Cursor { writable: if is_writable { cursor.readable } else { 0 }, ..cursor }
                }
            };
        }
        cursors
    }
}

/// Tiles of `N` vectors, one below the other. It borrows all the memory that they lie in.
pub struct Tiles<'a, const N: usize> {
    links: &'a [PlacedLink],
    /// Invariant: one for each stream. In each tile that is `left`, what it allows at the stream's offsets lies inside
    /// exposed memory of the machine.
    cursors: &'a mut [Cursor],
    left: u8,
}

impl<'a, const N: usize> Tiles<'a, N> {
    /// As many as there are at the front of a column's `rows`, which it takes them from.
    #[inline(always)]
    pub fn take(
        chain: (&'a Chain, &[Site]),
        column: usize,
        rows: &mut Range<usize>,
        m: &'a mut Machine<'_>,
    ) -> Option<Self> {
        let left = u8::try_from(rows.len() / N).expect("a cube has at most 128 vectors");
        if left == 0 || N > chain.0.longest_tile {
            return None;
        }
        let cursors = Run { column, row: rows.start, tiles: left, size: N as u8 }.aim(chain, m);
        rows.start += usize::from(left) * N;
        Some(Self { links: &chain.0.links, cursors, left })
    }

    /// Those of the first tile.
    #[inline(always)]
    pub fn links(&self) -> TileLinks<'_, N> {
        TileLinks { rest: self.links.iter(), cursors: self.cursors }
    }

    /// Those below the first, if there are any.
    #[inline(always)]
    pub fn rest(self) -> Option<Self> {
        if self.left == 1 {
            return None;
        }
        for cursor in &mut *self.cursors {
            cursor.address = cursor.address.wrapping_add(N.wrapping_mul(cursor.down as usize));
        }
        Some(Self { left: self.left - 1, ..self })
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
