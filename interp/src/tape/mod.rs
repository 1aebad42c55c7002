//! Tapes: what one cube did, less all that the next would only do again.
//!
//! Most of a kernel's steps count loops, build masks and work out indices, and give the same in every cube or move
//! with its position in a straight line. A [`Recorder`] watches one cube, and keeps only the steps that touch data, with
//! loops unrolled, rows of memory as operands, and every bounds check turned into a limit on the cube's position.
//! Other cubes within those limits `play` the tape. Where one goes another way, a [`Handover`] gives it back to the
//! blocks, in the state that they would have reached.

mod arrays;
mod memory;
mod motion;
mod parts;
mod play;
mod record;
mod registers;
mod segment;
mod sites;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use self::motion::Motions;
use self::record::Recorder;
use self::sites::Sites;
use crate::engine::{Active, Grid, Group, Machine, Mask, Reg};
use crate::program::ENTRY;
use crate::scalar::Func;
use crate::step::chain::Planned;
use crate::step::{Route, Target};

/// How many more cubes, or batches, make a recording pay. Tests have few, and should use tapes too.
const LEAST_PLAYS: u64 = if cfg!(debug_assertions) { 1 } else { 12 };

/// What a step does, as far as a recorder needs to know.
pub enum Role {
    /// A function of its arguments alone.
    Compute(Func),
    /// The same, for each of these among the program's chain ops.
    Chain(Range<usize>),
    CubePos(usize),
    /// A load, store or atomic, and a bit for each argument that it is the last to read.
    Access(Target, u8),
    Reset(usize),
    /// Makes values undefined where its last argument holds.
    Birth,
    /// Spends fuel by its data, so a tape ends ahead of it.
    Last,
    Other,
}

/// A plain tag is quicker to test than one in a niche.
#[repr(u8)]
enum Entry {
    Chain(Planned),
    /// A position in the program's steps.
    Step(usize),
    /// The step of an access that needs no checks, the access, its route, and the site that says where that is now.
    Settled(usize, usize, Box<Route>, u32),
    Restore(Restore),
    Activate(Box<Active>),
    /// For the race checker.
    Barrier,
    /// Goes on if the condition is this in every active lane.
    Expect(Reg, bool, Box<Handover>),
    /// Goes on if no value is undefined.
    ExpectDefined(Box<Handover>),
}

impl Entry {
    /// Those that playing it looks at.
    fn sites(&self) -> Vec<u32> {
        match self {
            Self::Chain(chain) => chain.sites().collect(),
            Self::Settled(.., site) => alloc::vec![*site],
            _ => Vec::new(),
        }
    }
}

/// Sets a register that a dropped step would have.
#[derive(Clone, Copy)]
struct Restore {
    to: Reg,
    /// Holds it as it was in the recorded cube.
    from: Reg,
    motion: usize,
}

/// The state of a cube at some point of the blocks.
struct Handover {
    block: usize,
    /// The next of the program's steps.
    step: usize,
    restores: Vec<Restore>,
    active: Active,
    parked: Vec<Group>,
    fuel: u64,
    /// How many of [`Tape::unchecked`] have happened, and how many of those before the last barrier.
    unchecked: (usize, usize),
}

/// An access to shared or local memory that is the same in every cube, and so needs checking in one only.
struct Unchecked {
    target: Target,
    grid: Grid,
    active: Mask,
}

#[derive(Default)]
struct Tape {
    entries: Vec<Entry>,
    sites: Sites,
    motions: Motions,
    unchecked: Vec<Unchecked>,
    /// The cubes that ran as one.
    batch: usize,
    /// Whether no entry could tell one block from another but by its sites, and those go on from cube to cube.
    is_blind: bool,
    /// If so, how many cubes its chains are planned to run across.
    cubes_across: usize,
    /// Whether it goes on to the cube's end.
    is_whole: bool,
    /// Whether it goes as far as any could: to there, to its limit, or to a step that no tape holds.
    is_longest: bool,
}

/// What an earlier recording tried in vain.
#[derive(Default)]
struct Lessons {
    /// By array: whether each cube must check its accesses to it.
    is_checked: Vec<bool>,
    /// Whether the [`parts`] of vectors must be in the order of lanes.
    deals_vectors: bool,
}

/// A machine's tape, and when to make another.
#[derive(Default)]
pub struct Deck {
    tape: Option<(Tape, Handover)>,
    recorder: Option<Recorder>,
    lessons: Lessons,
    /// How many cubes in a row the tape has not served to their end.
    misses: u64,
    /// How many of those call for a new one. It grows, so that recording takes a vanishing share of the time.
    patience: u64,
}

impl Machine<'_> {
    /// Allows the shortcuts that cannot pause.
    pub fn give_up_pausing(&mut self) {
        self.runs_to_end = self.observer.is_none();
        if self.runs_to_end && !self.program.roles.is_empty() && self.has_cubes_for_a_tape() {
            // The first cube is often at an edge, and unlike the others.
            self.deck = Some(Box::new(Deck { patience: u64::from(LEAST_PLAYS > 1), ..Deck::default() }));
        }
    }

    fn has_cubes_for_a_tape(&self) -> bool {
        self.end - self.turn + self.later_cubes > LEAST_PLAYS * self.batch as u64
    }

    #[inline(always)]
    pub fn is_for_deck(&self, block: usize) -> bool {
        self.deck.as_ref().is_some_and(|deck| block == ENTRY || deck.recorder.is_some())
    }

    /// Runs the steps of `block`, or a tape from there on. Returns the block whose exit is next.
    #[inline(never)]
    pub fn run_with_deck(&mut self, mut block: usize) -> usize {
        let Some(mut deck) = self.deck.take() else { return block };
        let mut first = self.program.blocks[block].steps.start;
        if block == ENTRY {
            if deck.misses >= deck.patience && self.has_cubes_for_a_tape() {
                (deck.tape, deck.misses, deck.patience) = (None, 0, 4 * deck.patience + 1);
                self.registers.drop_copies();
                deck.recorder = Some(Recorder::new(self, core::mem::take(&mut deck.lessons)));
            }
            deck.misses += u64::from(deck.recorder.is_none());
            if let Some((tape, end)) = &mut deck.tape
                && tape.fits(self)
            {
                let early = if tape.play_across(self) { None } else { tape.play(false, self) };
                deck.misses *= u64::from(early.is_some() || !tape.is_longest);
                (block, first) = tape.hand_over(early.unwrap_or(end), self);
            }
        }
        if let Some(recorder) = &mut deck.recorder
            && let Some(next) = recorder.watch(block, self)
            && let Some(recorder) = deck.recorder.take()
        {
            (deck.tape, deck.lessons) = recorder.finish(block, next, self);
            first = next;
        }
        if deck.recorder.is_none() {
            self.run_steps(self.program, first..self.program.blocks[block].steps.end);
        }
        self.deck = Some(deck);
        block
    }
}
