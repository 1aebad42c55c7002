//! The places in memory that a tape's entries name, and how they follow the cube.

use alloc::vec::Vec;

use hashbrown::{HashMap, HashSet};

use super::motion::Motions;
use crate::engine::{Geometry, Grid};
use crate::scalar::BLOCK;
use crate::step::Rows;
use crate::step::chain::{Site, Stream, VECTOR};

/// How an address follows the cube.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pace {
    /// That of its index.
    pub motion: usize,
    /// The bytes from an item to the next.
    pub item: isize,
}

/// A site whose address depends on the cube.
struct Moving {
    number: usize,
    /// In the recorded cube.
    site: Site,
    pace: Pace,
    /// How far from another site this one is, if it is there to be prefetched.
    ahead: isize,
}

#[derive(Default)]
pub struct Sites {
    pub all: Vec<Site>,
    moving: Vec<Moving>,
    /// By site: its pace, and how far ahead it is.
    paces: Vec<(Option<Pace>, isize)>,
}

/// The vectors of elements of `size` along `grid`, and whether they need a cube's columns to be tiles of their own.
pub fn site_of(grid: &Grid, size: usize, geometry: &Geometry) -> Option<(Site, bool)> {
    let lanes = BLOCK.min(VECTOR / size);
    let is_flat = geometry.lane_steps[2] == geometry.lanes && geometry.dims[0].is_multiple_of(BLOCK);
    let across = i32::try_from(grid.row_stride().checked_mul(lanes as isize)?).ok()?;
    let (down, has_columns) = match grid.linear {
        Some(_) => (across, false),
        None if is_flat && lanes == BLOCK => {
            (grid.strides[1].try_into().ok()?, Rows::of(grid, geometry).is_none())
        }
        None => return None,
    };
    let site = Site {
        address: grid.base as usize,
        across,
        down,
        within: down,
        bytes: if across == 0 { size } else { size * lanes } as u8,
        ..Site::default()
    };
    Some((site, has_columns))
}

impl Sites {
    /// Returns the number of the site that is `ahead` of `site`. Without a `pace` it is the same in every cube.
    pub fn add(&mut self, site: Site, ahead: isize, pace: Option<Pace>) -> u32 {
        let number = self.all.len();
        self.all.push(Site { address: site.address.wrapping_add_signed(ahead), ..site });
        self.paces.push((pace, ahead));
        self.moving.extend(pace.map(|pace| Moving { number, site, pace, ahead }));
        number as u32
    }

    /// Gives each site that it is asked for as so many bytes from the first that keeps pace with it. One that
    /// is ahead may lie outside its memory, so it never joins those that are read.
    pub fn streams(&self) -> impl FnMut(u32) -> (Stream, isize) {
        let mut leaders = HashMap::new();
        move |number| {
            let (site, pace) = (self.all[number as usize], self.paces[number as usize]);
            let leader = *leaders.entry((Site { address: 0, ..site }, pace)).or_insert(number);
            (Stream::Beside(leader), site.address.wrapping_sub(self.all[leader as usize].address) as isize)
        }
    }

    /// From now on, the others stay where they are.
    pub fn follow_only(&mut self, numbers: impl Iterator<Item = u32>) {
        let numbers: HashSet<_> = numbers.collect();
        self.moving.retain(|moving| numbers.contains(&(moving.number as u32)));
    }

    #[inline]
    pub fn follow(&mut self, motions: &Motions) {
        for Moving { number, site, pace: Pace { motion, item }, ahead } in &self.moving {
            let bytes = (motions.shift(*motion) as isize * item).wrapping_add(*ahead);
            self.all[*number].address = site.address.wrapping_add_signed(bytes);
        }
    }

    /// Whether each row of each site goes on in the next cube, and not in the next row.
    pub fn go_on_across(&self, motions: &Motions) -> bool {
        self.moving.len() == self.all.len()
            && self.moving.iter().all(|Moving { site, pace: Pace { motion, item }, .. }| {
                motions.step(*motion) * item == site.across as isize
                    && (site.across == 0 || site.across < site.down)
            })
    }

    /// Moves each site to `row` of the cube, and each that is ahead to a later one.
    #[inline]
    pub fn go_to_row(&mut self, row: isize, motions: &Motions) {
        for Moving { number, site, pace: Pace { motion, item }, ahead } in &self.moving {
            let rows = if *ahead == 0 { row } else { row + 2 };
            let bytes = motions.shift(*motion) as isize * item + rows * site.down as isize;
            self.all[*number].address = site.address.wrapping_add_signed(bytes);
        }
    }
}
