//! Runs a launch: cube by cube, block by block.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::Write;
use core::ops::Range;

use fearless_simd::Simd;
use refcube_ir::{Binding, Error, Launch, Outcome};

use super::scheduler::{Scheduler, Turn};
use super::{ACTIVE, Active, Geometry, Mask, Memory, Need, Part, Reg, Registers};
use crate::check::{Findings, Races, Taint};
use crate::features;
use crate::inspect::Observer;
use crate::program::{Access, ENTRY, Exit, PROLOGUE, Program, Space};
use crate::room::{self, IS_GUARDED, Room};
use crate::scalar::BLOCK;
use crate::scalar::mma::Terms;
use crate::simd::at_level;
use crate::step::Route;
use crate::step::chain::Cursor;
use crate::tape::Deck;

pub struct Machine<'a> {
    pub program: &'a Program,

    pub geometry: Geometry,
    pub registers: Registers,
    pub memory: Memory<'a>,
    /// By access.
    pub routes: Vec<Route>,
    /// By parameter.
    pub scalars: Vec<u64>,
    pub active: Active,
    /// Every lane of the running cube, or batch.
    pub everyone: Mask,
    pub scheduler: Scheduler,
    /// How many cubes ran before this one.
    pub turn: u64,
    /// The turn at which to stop.
    pub end: u64,
    /// About how many it will be given after that.
    pub later_cubes: u64,
    /// How many cubes are running as one.
    pub batch: usize,
    pub cube: [u32; 3],
    /// The next block, unless the last cube has ended.
    block: Option<usize>,
    pub fuel: u64,
    /// In a program that batches: about the most that a cube can use.
    pub most_fuel: f32,
    /// Goes up whenever memory may have changed.
    pub clock: u64,
    /// By lane, for an access whose addresses are not affine.
    pub addresses: Vec<usize>,
    /// By lane, for what an atomic found.
    pub olds: Vec<u64>,
    /// Room for the operands of a matrix multiplication.
    pub terms: Vec<Terms>,
    /// And for those of a chain.
    pub cursors: Vec<Cursor>,
    /// And for the terms of a ragged sum.
    pub waiting_terms: Vec<u64>,
    pub printed: String,
    /// Takes the text in place of `printed`.
    pub sink: Option<&'a mut dyn Write>,
    pub room: Room,
    /// See [`Part::Reserve`].
    reserve: Option<Vec<u8>>,
    pub findings: Findings,
    pub taint: Taint,
    pub races: Option<Races>,
    /// Whether the launch is sure not to pause.
    pub runs_to_end: bool,
    pub deck: Option<Box<Deck>>,
    pub observer: Option<&'a mut dyn Observer>,
}

impl<'a> Machine<'a> {
    pub fn new(
        program: &'a Program,
        launch: Launch<'a>,
        bindings: &[Binding],
        plane_dim: u32,
        need: &Need,
    ) -> Result<Self, Error> {
        let options = program.options;
        let geometry = need.allocate(Part::Geometry, || {
            Geometry::new(launch.cubes, launch.cube_dim, plane_dim, program.batch_lanes, options.cube_order)
        })?;
        let memory = need.allocate(Part::Memory, || Memory::new(program, launch, bindings, &geometry))??;
        let scalar = |binding: &Binding| if let Binding::Scalar(bits) = binding { *bits } else { 0 };
        let scalars = need.allocate(Part::Bindings, || bindings.iter().map(scalar).collect())?;
        Self::assemble(program, geometry, memory, scalars, need)
    }

    pub(super) fn assemble(
        program: &'a Program,
        geometry: Geometry,
        memory: Memory<'a>,
        scalars: Vec<u64>,
        need: &Need,
    ) -> Result<Self, Error> {
        let registers =
            need.allocate(Part::Registers, || Registers::new(&program.registers, geometry.lanes))?;
        let races = need.allocate(Part::Races, || {
            program.has_checks().then(|| Races::new(&program.tables, &memory, &geometry)).flatten()
        })?;
        let scheduler = need.allocate(Part::Scheduler, || Scheduler::new(program, geometry.lanes))?;
        let reserve = need.allocate(Part::Reserve, || {
            IS_GUARDED.then(|| room::hold(program.report_size.of(1))).flatten()
        })?;
        need.allocate(Part::Tables, || ())?;
        let route = |access: &Access| {
            let view = memory.views[access.array];
            Route::new(
                view,
                access.item_size(),
                races.as_ref().is_some_and(|it| it.watches(view.region, access)),
                &geometry,
            )
        };
        let mut machine = Self {
            program,

            registers: registers
                .ok_or_else(|| Error::invalid("there is no memory for this kernel's registers"))?,
            scalars,
            routes: program.tables.accesses.iter().map(route).collect(),
            active: Active::new(geometry.lanes),
            everyone: Mask::range(0..geometry.lanes),
            scheduler,
            turn: 0,
            end: 0,
            later_cubes: 0,
            batch: geometry.dims[3],
            cube: [0; 3],
            block: None,
            fuel: 0,
            most_fuel: program.entry_cost as f32,
            clock: 0,
            addresses: alloc::vec![0; geometry.lanes.next_multiple_of(BLOCK)],
            olds: alloc::vec![0; geometry.lanes],
            terms: Vec::with_capacity(program.tables.most_terms),
            cursors: Vec::with_capacity(Cursor::ON_REGISTERS),
            waiting_terms: Vec::new(),
            printed: String::new(),
            sink: None,
            room: Room::default(),
            reserve,
            findings: Findings::default(),
            taint: Taint::default(),
            races,
            runs_to_end: false,
            deck: None,
            observer: None,
            geometry,
            memory,
        };
        machine.activate(machine.everyone);
        machine.run_steps(program, program.blocks[PROLOGUE].steps.clone());
        machine.start_cubes(0..machine.geometry.cube_count(), 0);
        Ok(machine)
    }

    pub(super) fn start_cubes(&mut self, turns: Range<u64>, later: u64) {
        (self.turn, self.end, self.later_cubes) = (turns.start, turns.end, later);
        self.block = self.start_cube();
    }

    /// Runs until `slice` is spent; true once the launch is over.
    pub fn run(&mut self, slice: u64) -> bool {
        at_level!(self.program.options.simd, simd => simd.vectorize(#[inline(always)] || self.run_blocks(slice)));
        self.block.is_none()
    }

    pub fn into_outcome(self) -> Outcome {
        let is_starved = self.is_starved();
        drop((self.reserve, self.registers, self.races, self.taint, self.memory));
        Outcome {
            findings: self.findings.finish(self.program, is_starved),
            printed: self.printed,
            timings: Vec::new(),
        }
    }

    /// Whether something has found no room to grow.
    #[inline]
    pub fn is_starved(&self) -> bool {
        let lacks_shadow = || {
            self.taint.room.is_spent()
                || self.races.as_ref().is_some_and(Races::is_starved)
                || self.memory.regions.iter().any(|region| region.unwritten.room.is_spent())
        };
        IS_GUARDED && (self.room.is_spent() || (self.program.has_checks() && lacks_shadow()))
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn run_blocks(&mut self, mut slice: u64) {
        let (Some(mut block), program) = (self.block, self.program) else { return };
        loop {
            let fuel = self.fuel;
            if features::TAPES && self.is_for_deck(block) {
                let turn = self.turn;
                block = self.run_with_deck(block);
                // It may have run several cubes.
                slice = slice.saturating_sub((self.turn - turn).saturating_mul(program.entry_cost));
            } else {
                self.run_steps(program, program.blocks[block].steps.clone());
            }
            slice = slice.saturating_sub(fuel - self.fuel);
            let (turn, mut spent) = match program.blocks[block].exit {
                _ if self.is_starved() => (Turn::Abort, 0),
                Exit::Jump(target) => (self.go_to(target), 0),
                Exit::Branch { condition, yes, no, location } => {
                    if features::CHECKS && self.taint.is_on {
                        self.require_defined_condition(condition, location);
                    }
                    (self.branch(condition, yes, no), 0)
                }
                Exit::Repeat { cost, location, .. } if cost > self.fuel => {
                    self.report_out_of_fuel(location);
                    (Turn::Abort, 0)
                }
                Exit::Repeat { head, cost, stuck, location } => {
                    self.fuel -= cost;
                    (
                        if features::ATOMICS
                            && let Some(stuck) = stuck
                        {
                            self.wait(head, stuck, location)
                        } else {
                            self.go_to(head)
                        },
                        cost,
                    )
                }
                Exit::Barrier { next, location } => (self.arrive(next, location), 0),
                Exit::End => (self.switch_group(), 0),
            };
            self.block = match turn {
                Turn::Run(next) => Some(next),
                Turn::Abort => None,
                Turn::CubeEnded => {
                    spent += self.program.entry_cost;
                    self.next_cube()
                }
            };
            match self.block {
                Some(next) if spent < slice || spent == 0 => (block, slice) = (next, slice - spent),
                _ => return,
            }
        }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn run_steps(&mut self, program: &Program, steps: Range<usize>) {
        for (index, step) in program.steps[steps.clone()].iter().enumerate() {
            if features::CHECKS && self.taint.is_on {
                self.spread_undefined(&program.flows[steps.start + index]);
            }
            step.run(self);
        }
    }

    /// What a bool is in every active lane, if they agree.
    #[cfg_attr(feature = "simd", inline(always))]
    pub fn verdict(&self, condition: Reg) -> Option<bool> {
        let taken = self.active.mask & self.registers.mask(condition);
        (taken.is_empty() || taken == self.active.mask).then(|| !taken.is_empty())
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn branch(&mut self, condition: Reg, yes: usize, no: usize) -> Turn {
        let verdict = match self.registers.truth(condition) {
            None => self.verdict(condition),
            uniform => uniform,
        };
        if let Some(holds) = verdict {
            return self.go_to(if holds { yes } else { no });
        }
        let taken = self.active.mask & self.registers.mask(condition);
        let (yes, no) = ((yes, taken), (no, self.active.mask - taken));
        if yes.0 < no.0 { self.part(yes, no) } else { self.part(no, yes) }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    pub fn activate(&mut self, lanes: Mask) {
        self.active.set(lanes);
        self.registers.set_mask(ACTIVE, lanes);
    }

    #[inline(always)]
    pub fn activate_as(&mut self, lanes: &Active) {
        self.active.copy(lanes);
        self.registers.set_mask(ACTIVE, lanes.mask);
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn next_cube(&mut self) -> Option<usize> {
        if features::CHECKS
            && let Some(races) = &mut self.races
        {
            races.end_cube();
        }
        self.turn += self.batch as u64;
        if self.turn == self.end { None } else { self.start_cube() }
    }

    #[cfg_attr(feature = "simd", inline(always))]
    fn start_cube(&mut self) -> Option<usize> {
        self.cube = self.geometry.cube_at(self.turn);
        if self.geometry.dims[3] > 1 {
            let in_row = u64::from(self.geometry.cubes[0] - self.cube[0]).min(self.end - self.turn);
            let has_fuel = 2.0 * self.most_fuel <= self.program.options.fuel as f32;
            let batch = if has_fuel { self.geometry.dims[3].min(in_row as usize) } else { 1 };
            if core::mem::replace(&mut self.batch, batch) != batch {
                self.everyone = Mask::range(0..batch * self.geometry.units);
            }
        }
        if self.active.mask != self.everyone {
            self.activate(self.everyone);
        }
        self.taint.reset();
        self.scheduler.reset();
        for (array, view) in self.program.tables.arrays.iter().zip(&self.memory.views) {
            if matches!(array.space, Space::Shared) {
                self.memory.regions[view.region].forget(array.fill, self.program.has_checks());
            }
        }
        let Some(fuel) = self.program.options.fuel.checked_sub(self.program.entry_cost) else {
            self.report_out_of_fuel(self.program.tables.location);
            return None;
        };
        self.fuel = fuel;
        Some(ENTRY)
    }
}
