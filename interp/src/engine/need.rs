//! The heap that a launch takes before its first op runs.

use alloc::format;

use refcube_ir::{Argument, Binding, Error, Launch};

use super::scheduler::Scheduler;
use super::{AXES, Active, Geometry, Memory, Registers};
use crate::check::Races;
use crate::program::Program;
use crate::room::{self, IS_GUARDED, block};
use crate::scalar::BLOCK;
use crate::scalar::mma::Terms;
use crate::step::Route;
use crate::step::chain::Cursor;

/// What is allocated together. Each asks for one piece of the heap, so that a heap with holes will do.
#[derive(Clone, Copy)]
pub enum Part {
    Bindings,
    Geometry,
    Registers,
    Memory,
    Races,
    Scheduler,
    /// Held back, so that there is room to say that memory ran out.
    Reserve,
    /// The machine's other tables.
    Tables,
}

/// The bytes of each [`Part`], then those to word a finding, and those to keep it or to print.
#[derive(Default)]
pub struct Need([usize; 10]);

impl Need {
    pub fn new(program: &Program, launch: &Launch<'_>, plane_dim: u32) -> Self {
        let dims = Geometry::dims(launch.cubes, launch.cube_dim, program.batch_lanes);
        let (lanes, params) = (dims.iter().product::<usize>(), program.interface.params.len());
        let (planes, padded) =
            ((lanes / dims[AXES - 1]).div_ceil(plane_dim as usize), lanes.next_multiple_of(BLOCK));
        let rank = |(_, argument): &(&str, Argument<'_>)| match argument {
            Argument::Buffer(buffer) => buffer.shape.len(),
            _ => 0,
        };
        let (rank, tables) = (launch.arguments.iter().map(rank).fold(1, usize::max), &program.tables);
        Self([
            // They grow by doubling, and each has its axes.
            block::<Binding>(4 * params) + params * block::<(u64, u64)>(rank),
            dims.iter().filter(|&&dim| dim > 1).count() * block::<u32>(padded),
            Registers::memory_needed(&program.registers, lanes),
            Memory::memory_needed(program, lanes, planes, rank),
            if program.has_checks() {
                Races::memory_needed(tables, params + tables.arrays.len(), lanes)
            } else {
                0
            },
            Scheduler::memory_needed(program, lanes),
            program.report_size.of(1),
            block::<u64>(params)
                + block::<Route>(tables.accesses.len())
                + block::<Cursor>(Cursor::ON_REGISTERS)
                + block::<usize>(padded)
                + block::<u64>(lanes)
                + block::<u16>(Active::room(lanes))
                + block::<Terms>(tables.most_terms),
            program.report_size.of(1),
            program.report_size.of(1).max(program.printf_size),
        ])
    }

    pub fn total(&self) -> usize {
        room::total(self.0)
    }

    fn refusal(&self) -> Error {
        Error::invalid(format!("there is no memory for the {} bytes that this launch needs", self.total()))
    }

    /// Whether the heap has all of it at once.
    pub fn check(&self) -> Result<(), Error> {
        let fits = room::hold(self.total()).is_some() || self.0.map(room::hold).iter().all(Option::is_some);
        if fits { Ok(()) } else { Err(self.refusal()) }
    }

    /// Runs `allocate` if there is room for `part`. Earlier parts may have cut up the holes that were counted on.
    pub fn allocate<T>(&self, part: Part, allocate: impl FnOnce() -> T) -> Result<T, Error> {
        if !IS_GUARDED || room::hold(self.0[part as usize]).is_some() {
            Ok(allocate())
        } else {
            Err(self.refusal())
        }
    }
}
