//! Spreads a long launch over threads, with the bits and findings that one thread gives.
//!
//! The launch's own machine takes cubes from the front, in order and in the caller's buffers, so its work always
//! stands. *Helpers* take cubes from the back, and write to memory of their own. Their work is copied in if none of
//! them has a finding and the checks saw no location pass between two machines. If not, it is dropped, and the
//! launch's machine goes on to the end. Nothing is shared while it can change, so a race cannot harm the host.

use alloc::vec::Vec;
use core::num::NonZeroUsize;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use refcube_ir::BitSet;

use super::{Geometry, Machine, Memory, Need};
use crate::program::{Program, Space};

/// The fuel between two looks at the clock, or at whether to stop.
const SLICE: u64 = 4096;
/// About how many seconds it takes to start and join the helpers.
const START: f64 = 100e-6;
/// And what each byte adds, of a buffer that is only written, and of one that is read too and so is copied.
const PER_BYTE: [f64; 2] = [0.4e-9, 1.2e-9];
/// The most that all helpers' buffers may come to.
const MOST_BYTES: usize = 1 << 31;

/// What a kernel does with a region that is a buffer.
#[derive(Clone, Copy, Default)]
pub struct Use {
    pub is_read: bool,
    pub is_written: bool,
}

/// `None` if the order of cubes may show.
fn uses(m: &Machine<'_>) -> Option<Vec<Use>> {
    let (tables, mut uses) = (&m.program.tables, alloc::vec![Use::default(); m.memory.regions.len()]);
    for access in
        tables.accesses.iter().filter(|it| matches!(tables.arrays[it.array].space, Space::Global(_)))
    {
        if access.kind.is_atomic() || access.is_intended_race {
            return None;
        }
        let own = &mut uses[m.memory.views[access.array].region];
        *if access.kind.is_write() { &mut own.is_written } else { &mut own.is_read } = true;
    }
    (!tables.has_printf).then_some(uses)
}

impl Machine<'_> {
    /// Runs until helpers would pay, and then with them. What they leave undone is for [`Self::run`].
    pub fn run_with_helpers(&mut self) {
        let (threads, count) = (self.program.options.threads, self.geometry.cube_count());
        // A wasm module has neither threads nor a clock.
        let is_alone = cfg!(target_family = "wasm")
            || threads == Some(NonZeroUsize::MIN)
            || count == 1
            || self.observer.is_some();
        if is_alone {
            return;
        }
        let (start, first) = (Instant::now(), self.turn);
        if self.run(SLICE) {
            return;
        }
        let Some(uses) = uses(self) else { return };
        let (mut cost, mut bytes) = (START, 0);
        for (region, used) in self.memory.regions.iter().zip(&uses).filter(|(_, it)| it.is_written) {
            cost += PER_BYTE[usize::from(used.is_read)] * region.bytes().len() as f64;
            bytes += region.bytes().len();
        }
        loop {
            let (seconds, begun) = (start.elapsed().as_secs_f64(), self.turn + self.batch as u64);
            let to_come = seconds * (count - begun) as f64 / (begun - first) as f64;
            // The first cubes also warm the caches, so they say little.
            if seconds > START.max(cost / 4.0) && to_come > 3.0 * cost {
                let threads = threads.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from);
                let helpers = (threads - 1)
                    .min(MOST_BYTES / bytes.max(1))
                    .min((count - begun).try_into().unwrap_or(usize::MAX));
                return self.share(helpers, &uses);
            }
            if self.run(SLICE) {
                return;
            }
        }
    }

    fn share(&mut self, helpers: usize, uses: &[Use]) {
        if helpers == 0 {
            return;
        }
        self.memory.freeze(uses);
        let count = core::mem::replace(&mut self.end, self.turn + self.batch as u64);
        let team = Team {
            program: self.program,
            geometry: self.geometry.clone(),
            memory: self.memory.fork(uses),
            scalars: self.scalars.clone(),
            uses,
            unclaimed: Mutex::new(self.end..count),
            size: helpers as u64 + 1,
            is_off: AtomicBool::new(false),
        };
        let shares: Option<Vec<Share<'_>>> = thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, || team.help()).ok();
            let helpers: Vec<_> = (0..helpers).map_while(spawn).collect();
            loop {
                while !self.run(u64::MAX) {}
                if self.turn < self.end {
                    team.is_off.store(true, Ordering::Relaxed);
                    break;
                }
                let Some((turns, later)) = team.claim(true) else { break };
                self.start_cubes(turns, later);
            }
            let join = |helper: thread::ScopedJoinHandle<'_, _>| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            helpers.into_iter().map(join).collect()
        });
        match shares {
            // A deadlock or the end of the fuel has ended the launch.
            _ if self.turn < self.end => {}
            Some(shares) if self.are_apart(&shares) => shares.iter().for_each(|share| self.take_in(share)),
            _ if self.end < count => self.start_cubes(self.end..count, 0),
            _ => {}
        }
    }

    /// Whether no machine has written what another has touched, as far as the checks know.
    fn are_apart(&self, shares: &[Share<'_>]) -> bool {
        let Some(races) = &self.races else { return true };
        races.touched().enumerate().all(|(buffer, [read, written])| {
            let (mut read, mut written) = (read.clone(), written.clone());
            shares.iter().all(|share| {
                let [reads, writes] = &share.touched[buffer];
                let is_apart = writes.iter().all(|run| !read.intersects(run.clone()))
                    && reads.iter().all(|run| !written.intersects(run.clone()));
                reads.iter().for_each(|run| _ = read.insert(run.clone()));
                is_apart && writes.iter().all(|run| !written.insert(run.clone()))
            })
        })
    }

    fn take_in(&mut self, share: &Share<'_>) {
        for ((region, own), runs) in
            self.memory.regions.iter_mut().zip(&share.memory.regions).zip(&share.stored)
        {
            for run in runs {
                region.bytes_mut()[run.clone()].copy_from_slice(&own.bytes()[run.clone()]);
                region.unwritten.define(run.clone());
            }
        }
    }
}

struct Team<'a, 'u> {
    program: &'a Program,
    geometry: Geometry,
    /// As it was when the helpers started.
    memory: Memory<'a>,
    scalars: Vec<u64>,
    uses: &'u [Use],
    /// Turns.
    unclaimed: Mutex<Range<u64>>,
    size: u64,
    /// Whether the helpers' work is known to be of no use.
    is_off: AtomicBool,
}

/// What one helper has done.
struct Share<'a> {
    memory: Memory<'a>,
    /// By region: the bytes that it wrote.
    stored: Vec<Vec<Range<usize>>>,
    /// As [`Races::touched`](crate::check::Races::touched).
    touched: Vec<[Vec<Range<usize>>; 2]>,
}

impl<'a> Team<'a, '_> {
    /// Claims get smaller, so that all end together. Also returns a fair share of what is left.
    fn claim(&self, is_from_front: bool) -> Option<(Range<u64>, u64)> {
        let mut rest = self.unclaimed.lock().unwrap_or_else(PoisonError::into_inner);
        let left = rest.end - rest.start;
        let size = (left / (8 * self.size)).max(1).next_multiple_of(self.geometry.dims[3] as u64).min(left);
        let turns;
        (turns, *rest) = match is_from_front {
            true => (rest.start..rest.start + size, rest.start + size..rest.end),
            false => (rest.end - size..rest.end, rest.start..rest.end - size),
        };
        (size > 0).then_some((turns, (left - size) / self.size))
    }

    fn help(&self) -> Option<Share<'a>> {
        let share = self.try_to_help();
        self.is_off.fetch_or(share.is_none(), Ordering::Relaxed);
        share
    }

    fn try_to_help(&self) -> Option<Share<'a>> {
        let memory = self.memory.fork(self.uses);
        let mut m = Machine::assemble(
            self.program,
            self.geometry.clone(),
            memory,
            self.scalars.clone(),
            &Need::default(),
        )
        .ok()?;
        m.give_up_pausing();
        while let Some((turns, later)) = self.claim(false) {
            m.start_cubes(turns, later);
            loop {
                let has_ended = m.run(SLICE);
                if !m.findings.is_empty() || self.is_off.load(Ordering::Relaxed) {
                    return None;
                }
                if has_ended {
                    break;
                }
            }
        }
        Some(Share {
            stored: m
                .memory
                .regions
                .iter()
                .map(|region| region.stored.as_ref().map(BitSet::runs).unwrap_or_default())
                .collect(),
            touched: m
                .races
                .iter()
                .flat_map(|races| races.touched())
                .map(|sets| sets.map(BitSet::runs))
                .collect(),
            memory: m.memory,
        })
    }
}
