//! Which lanes run next.
//!
//! A group is a block and a mask. Blocks are in source order, so always running the group at the lowest
//! block brings lanes together again at the first place that they can meet, with no stack to unwind.

use alloc::borrow::ToOwned;
use alloc::vec::Vec;

use refcube_ir::Location;

use super::{Machine, Mask, Reg};
use crate::features;
use crate::program::{Exit, Program};
use crate::room::block;

/// The rounds that a loop which reads atomics may go before it must let others run.
const PATIENCE: u32 = 1 << 16;

/// What happens after a block.
pub enum Turn {
    Run(usize),
    CubeEnded,
    /// A deadlock, or the end of the fuel.
    Abort,
}

#[derive(Clone, Copy)]
pub struct Group {
    block: usize,
    lanes: Mask,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
    Barrier,
    /// Its loop can change nothing until memory differs from what it was at this time.
    Stuck(u64),
    /// Its loop could go on, but has had its turn.
    Restless,
}

struct Waiting {
    group: Group,
    wait: Wait,
    location: Location,
}

pub struct Scheduler {
    /// Groups that can run, by falling block.
    parked: Vec<Group>,
    waiting: Vec<Waiting>,
    rounds: u32,
}

/// The most groups that can be parked, and that can wait.
fn most_groups(program: &Program, lanes: usize) -> (usize, usize) {
    let waits = program.blocks.iter().map(|block| match block.exit {
        Exit::Barrier { .. } => 1,
        // One that is restless, one that is stuck, and one that was stuck at an earlier time.
        Exit::Repeat { stuck: Some(_), .. } => 3,
        _ => 0,
    });
    (lanes.min(program.blocks.len()), lanes.min(waits.sum()))
}

impl Scheduler {
    pub fn memory_needed(program: &Program, lanes: usize) -> usize {
        let (parked, waiting) = most_groups(program, lanes);
        block::<Group>(parked) + block::<Waiting>(waiting)
    }

    pub fn new(program: &Program, lanes: usize) -> Self {
        let (parked, waiting) = most_groups(program, lanes);
        Self { parked: Vec::with_capacity(parked), waiting: Vec::with_capacity(waiting), rounds: 0 }
    }

    pub fn parked(&self) -> &[Group] {
        &self.parked
    }

    /// Takes up where these groups were parked, and none waited.
    #[inline]
    pub fn resume(&mut self, parked: &[Group]) {
        parked.clone_into(&mut self.parked);
    }

    pub fn reset(&mut self) {
        self.rounds = 0;
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn park(&mut self, block: usize, lanes: Mask) {
        let at = self.parked.iter().rposition(|group| group.block >= block);
        match at.map(|at| &mut self.parked[at]) {
            Some(group) if group.block == block => group.lanes = group.lanes | lanes,
            _ => self.parked.insert(at.map_or(0, |at| at + 1), Group { block, lanes }),
        }
    }

    /// Whether lanes at `block` would run before all others.
    #[cfg_attr(feature = "simd", inline(always))]
    fn is_next(&self, block: usize) -> bool {
        self.waiting.is_empty() && self.parked.last().is_none_or(|next| block < next.block)
    }

    /// Parks the waiting groups that `is_woken` picks, and says whether there were any.
    fn wake(&mut self, is_woken: impl Fn(Wait) -> bool) -> bool {
        let before = self.waiting.len();
        while let Some(at) = self.waiting.iter().position(|waiting| is_woken(waiting.wait)) {
            let Group { block, lanes } = self.waiting.remove(at).group;
            self.park(block, lanes);
        }
        self.waiting.len() < before
    }

    /// Takes the lowest parked lanes that are not `held`.
    fn take(&mut self, held: Mask) -> Option<Group> {
        let at = self.parked.iter().rposition(|group| !(group.lanes - held).is_empty())?;
        let Group { block, lanes } = self.parked.remove(at);
        if !(lanes & held).is_empty() {
            self.park(block, lanes & held);
        }
        Some(Group { block, lanes: lanes - held })
    }
}

impl Machine<'_> {
    /// Moves the active lanes to `target`.
    #[cfg_attr(feature = "simd", inline(always))]
    pub(super) fn go_to(&mut self, target: usize) -> Turn {
        if self.scheduler.is_next(target) {
            return Turn::Run(target);
        }
        self.scheduler.park(target, self.active.mask);
        self.switch_group()
    }

    /// Sends some of the active lanes to one block, and the others to a block that is not before it.
    #[cfg_attr(feature = "simd", inline(always))]
    pub(super) fn part(&mut self, (block, lanes): (usize, Mask), later: (usize, Mask)) -> Turn {
        self.scheduler.park(later.0, later.1);
        if self.scheduler.is_next(block) {
            self.activate(lanes);
            return Turn::Run(block);
        }
        self.scheduler.park(block, lanes);
        self.switch_group()
    }

    /// Picks the next group, once the active one is parked, waits or has ended.
    #[cfg_attr(feature = "simd", inline(always))]
    pub(super) fn switch_group(&mut self) -> Turn {
        if !self.scheduler.waiting.is_empty() {
            return self.switch_among_waiting();
        }
        let Some(Group { block, lanes }) = self.scheduler.parked.pop() else { return Turn::CubeEnded };
        self.activate(lanes);
        Turn::Run(block)
    }

    #[inline(never)]
    fn switch_among_waiting(&mut self) -> Turn {
        let now = self.clock;
        self.scheduler.wake(|wait| matches!(wait, Wait::Stuck(since) if since != now));
        let in_loops = self.scheduler.waiting.iter().filter(|waiting| waiting.wait != Wait::Barrier);
        let in_loops = in_loops.fold(Mask::NONE, |all, waiting| all | waiting.group.lanes);
        // Lanes go on without the rest of their plane only when nothing else can run.
        let next = self
            .scheduler
            .take(self.geometry.plane_mates(in_loops))
            .or_else(|| self.scheduler.take(Mask::NONE));
        if let Some(Group { block, lanes }) = next {
            self.activate(lanes);
            return Turn::Run(block);
        }
        if !features::ATOMICS || in_loops.is_empty() {
            if self.program.has_checks() {
                let waiting = core::mem::take(&mut self.scheduler.waiting);
                self.pass_barrier(waiting.iter().map(|it| (it.location, it.group.lanes)));
                self.scheduler.waiting = waiting;
            }
            self.scheduler.wake(|_| true);
        } else if !self.scheduler.wake(|wait| wait == Wait::Restless) {
            let mut waiting = self
                .scheduler
                .waiting
                .iter()
                .map(|it| (it.wait == Wait::Barrier, it.location, it.group.lanes));
            let (stuck, blocked) = (waiting.clone().find(|it| !it.0), waiting.find(|it| it.0));
            stuck.into_iter().for_each(|(_, location, lanes)| {
                self.report_deadlock(location, lanes, blocked.map(|it| (it.1, it.2)))
            });
            return Turn::Abort;
        }
        self.switch_among_waiting()
    }

    fn suspend(&mut self, block: usize, wait: Wait, location: Location) -> Turn {
        let lanes = self.active.mask;
        match self.scheduler.waiting.iter_mut().find(|other| other.group.block == block && other.wait == wait)
        {
            Some(other) => other.group.lanes = other.group.lanes | lanes,
            None => self.scheduler.waiting.push(Waiting { group: Group { block, lanes }, wait, location }),
        }
        self.switch_among_waiting()
    }

    /// The active lanes have reached a barrier.
    #[cfg_attr(feature = "simd", inline(always))]
    pub(super) fn arrive(&mut self, next: usize, location: Location) -> Turn {
        if !self.scheduler.waiting.is_empty() || !self.scheduler.parked.is_empty() {
            return self.suspend(next, Wait::Barrier, location);
        }
        if self.program.has_checks() {
            self.pass_barrier([(location, self.active.mask)]);
        }
        Turn::Run(next)
    }

    /// The active lanes have gone round a loop that reads atomics.
    pub(super) fn wait(&mut self, head: usize, stuck: Reg, location: Location) -> Turn {
        if (self.active.mask - self.registers.mask(stuck)).is_empty() {
            return self.suspend(head, Wait::Stuck(self.clock), location);
        }
        self.scheduler.rounds = (self.scheduler.rounds + 1) % PATIENCE;
        if self.scheduler.rounds == 0 {
            self.suspend(head, Wait::Restless, location)
        } else {
            self.go_to(head)
        }
    }
}
