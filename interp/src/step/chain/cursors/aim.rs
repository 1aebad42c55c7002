//! Gives each stream of a chain its cursor, and so upholds the invariant of [`Tiles`].

use alloc::vec::Vec;
use core::ops::Range;

use super::{Chain, Cursor, Span, Tiles};
use crate::SimdLevel;
use crate::engine::{Bank, Machine};
use crate::scalar::BLOCK;
use crate::step::chain::{Site, VECTOR, tile};

/// The vectors of so many `tiles` of one `size`, from the first of a `column` at `row` down.
#[derive(Clone, Copy)]
pub struct Run {
    /// Of blocks. A tile lies in one.
    columns: u8,
    column: u8,
    row: u8,
    tiles: u8,
    size: u8,
}

/// What a stream touches in one run. Addresses count from that of its site.
#[derive(Clone, Copy)]
struct Reach {
    cursor: Cursor,
    lowest: usize,
    size: u64,
}

/// The address and length of some exposed memory, and whether it may be written.
type Exposed = (usize, usize, bool);

#[inline(always)]
fn expose(bytes: &mut [u8]) -> Exposed {
    (bytes.as_mut_ptr().expose_provenance(), bytes.len(), true)
}

impl Run {
    /// `pitch` is the bytes for each unit of an offset.
    #[inline(always)]
    fn reach<S>(
        self,
        span: &Span<S>,
        &Site { across, down, within, bytes, .. }: &Site,
        pitch: usize,
    ) -> Reach {
        let first =
            (i64::from(self.column) * i64::from(across) + i64::from(self.row) * i64::from(down)) as usize;
        let tall = i64::from(down) * i64::from(self.tiles - 1) * i64::from(self.size);
        let long = i64::from(within) * i64::from(self.size - 1);
        Reach {
            cursor: Cursor { address: first, pitch, within, down, readable: bytes, writable: bytes },
            lowest: first
                .wrapping_add(pitch.wrapping_mul(span.least as usize))
                .wrapping_add((tall.min(0) + long.min(0)) as usize),
            size: (span.spread as u64)
                .saturating_mul(pitch as u64)
                .saturating_add(tall.unsigned_abs() + long.unsigned_abs() + u64::from(bytes)),
        }
    }

    #[inline(always)]
    fn site(self, Bank { step, .. }: Bank, is_wide: bool) -> Site {
        let across = i32::from(step >> u8::from(is_wide));
        let down = across * i32::from(self.columns);
        Site { across, down, within: down, bytes: VECTOR as u8, ..Site::default() }
    }
}

impl Reach {
    /// For a site at `address` of this memory. A stream that is not all inside it can only be prefetched.
    #[inline(always)]
    fn cursor(&self, address: usize, (start, length, is_writable): Exposed) -> Cursor {
        let room = length.checked_sub(address.wrapping_add(self.lowest));
        let readable =
            if room.is_some_and(|room| self.size <= room as u64) { self.cursor.readable } else { 0 };
        Cursor {
            address: start.wrapping_add(address).wrapping_add(self.cursor.address),
            readable,
            writable: if is_writable { readable } else { 0 },
            ..self.cursor
        }
    }
}

impl<S> Chain<S> {
    /// Covers `blocks` with tiles of at most `longest` vectors.
    #[inline(always)]
    pub fn for_each_run(
        &self,
        blocks: Range<usize>,
        columns: u8,
        longest: usize,
        level: SimdLevel,
        mut visit: impl FnMut(Run),
    ) {
        let [first, end] = [blocks.start, blocks.end].map(|block| {
            u8::try_from(block << u8::from(self.is_wide)).expect("a cube has at most 128 vectors") / columns
        });
        for column in 0..columns {
            let mut row = first;
            for &size in tile::sizes(level, self.is_wide) {
                // Sizes are powers of two.
                let tiles = end.saturating_sub(row) >> size.trailing_zeros();
                if tiles > 0 && usize::from(size) <= longest {
                    visit(Run { columns, column, row, tiles, size });
                    row += tiles * size;
                }
            }
        }
    }

    /// `aim` gives the cursor of the stream at a position, for `run`.
    #[inline(always)]
    fn run_tiles(
        &self,
        run: Run,
        m: &mut Machine<'_>,
        mut aim: impl FnMut(usize, &mut Machine<'_>) -> Cursor,
    ) {
        if m.cursors.len() < self.streams.len() {
            m.cursors.resize(self.streams.len(), Cursor::default());
        }
        for at in 0..self.streams.len() {
            m.cursors[at] = aim(at, m);
        }
        let (cursors, is_wide) = (&mut m.cursors[..self.streams.len()], self.is_wide);
        let mut tiles = Tiles { links: &self.links, cursors, left: run.tiles, size: run.size, is_wide };
        tile::run(m.program.options.simd, &mut tiles);
    }
}

/// Its streams are registers, by their positions on their shelves.
impl Chain<Bank> {
    /// With some more of the `all` that there are, where that makes for fewer tiles. It does to their lanes what it does
    /// to the inactive lanes of any block.
    #[inline(always)]
    fn padded(&self, blocks: Range<usize>, all: usize, level: SimdLevel) -> Range<usize> {
        for &size in tile::sizes(level, self.is_wide) {
            let size = usize::from(size >> u8::from(self.is_wide));
            let (rest, length) = (blocks.len() & (size - 1), (blocks.len() + size - 1) & !(size - 1));
            if 4 * rest > size && length <= all {
                let start = blocks.start.min(all - length);
                return start..start + length;
            }
        }
        blocks
    }

    /// On the active blocks.
    #[inline(never)]
    pub fn run(&self, m: &mut Machine<'_>) {
        let level = m.program.options.simd;
        let blocks = self.padded(m.active.blocks.clone(), m.geometry.lanes.div_ceil(BLOCK), level);
        self.for_each_run(
            blocks,
            1,
            usize::MAX,
            level,
            #[inline(always)]
            |run| {
                let file = expose(m.registers.file_mut());
                self.run_tiles(
                    run,
                    m,
                    #[inline(always)]
                    |at, m| {
                        let span = &self.streams[at];
                        let (address, pitch) = m.registers.shelf(span.stream.shelf);
                        run.reach(span, &run.site(span.stream, self.is_wide), pitch).cursor(address, file)
                    },
                );
            },
        );
    }
}

/// A stream of a tape.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stream {
    /// Registers, by their addresses in the file.
    File(Bank),
    /// Sites, by the bytes from the one that has this number.
    Beside(u32),
}

/// A tape's chain. It runs on the same blocks in every cube, so only the addresses of its sites are left to look at.
pub struct Planned {
    chain: Chain<Stream>,
    /// For tiles that go down a cube, and for those that go across cubes.
    plans: [Plan; 2],
}

#[derive(Default)]
struct Plan {
    runs: Vec<Run>,
    /// By run and then by stream.
    reaches: Vec<Reach>,
}

impl Plan {
    fn reach(&mut self, chain: &Chain<Stream>, site: impl Fn(usize) -> Site) {
        let reach = |run: Run, span: &Span<Stream>| match span.stream {
            Stream::File(bank) => run.reach(span, &run.site(bank, chain.is_wide), 1),
            Stream::Beside(number) => run.reach(span, &site(number as usize), 1),
        };
        self.reaches.clear();
        self.reaches
            .extend(self.runs.iter().flat_map(|&run| chain.streams.iter().map(move |span| reach(run, span))));
    }
}

impl Planned {
    pub fn new(chain: Chain<Stream>, runs: Vec<Run>, sites: &[Site]) -> Self {
        let mut down = Plan { runs, reaches: Vec::new() };
        down.reach(&chain, |at| sites[at]);
        Self { chain, plans: [down, Plan::default()] }
    }

    /// Lets it run on one row of so many `cubes`, which are no more than each has rows.
    pub fn plan_across(&mut self, cubes: usize, sites: &[Site], level: SimdLevel) {
        let Self { chain, plans: [_, across] } = self;
        across.runs.clear();
        chain.for_each_run(0..cubes, 1, usize::MAX, level, |run| across.runs.push(run));
        across.reach(chain, |at| Site { down: sites[at].across, within: sites[at].across, ..sites[at] });
    }

    /// Those whose addresses it looks at.
    pub fn sites(&self) -> impl Iterator<Item = u32> {
        self.chain
            .streams
            .iter()
            .filter_map(|it| if let Stream::Beside(site) = it.stream { Some(site) } else { None })
    }

    #[inline(always)]
    pub fn run(&self, sites: &[Site], is_across: bool, m: &mut Machine<'_>) {
        let Plan { runs, reaches } = &self.plans[usize::from(is_across)];
        let (streams, mut rest) = (&*self.chain.streams, &**reaches);
        for &run in runs {
            let reaches = rest.split_off(..streams.len()).expect("it was planned");
            self.chain.run_tiles(
                run,
                m,
                #[inline(always)]
                |at, m| {
                    let Stream::Beside(site) = streams[at].stream else {
                        return reaches[at].cursor(0, expose(m.registers.file_mut()));
                    };
                    let Site { address, region, .. } = sites[site as usize];
                    let region = &mut m.memory.regions[region as usize];
                    reaches[at].cursor(
                        address,
                        match expose(region.bytes_mut()) {
                            (_, 0, _) => {
                                (region.bytes().as_ptr().expose_provenance(), region.bytes().len(), false)
                            }
                            memory => memory,
                        },
                    )
                },
            );
        }
    }
}
