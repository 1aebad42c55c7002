//! The values that a program computed, so that a load can stand in for the code that computed one.

use std::collections::HashMap;

use refcube_interp::inspect::{Event, Observer};
use refcube_interp::{Interpreter, Options};
use refcube_ir::Variable;

use super::launch::total_units;
use crate::Program;

/// Past this many units times ops, recording would cost more than it saves.
const MOST_VALUES: u64 = 1 << 20;

pub struct Recording {
    /// The elements that each variable last held, by `ABSOLUTE_POS`.
    elements: HashMap<Variable, Vec<Option<u64>>>,
    cubes: [u32; 3],
    cube_dim: [u32; 3],
}

impl Recording {
    pub fn of(program: &Program, options: Options) -> Self {
        let case = program.case();
        let mut recording = Self { elements: HashMap::new(), cubes: case.cubes, cube_dim: case.cube_dim };
        if total_units(case).saturating_mul(program.ops() as u64) <= MOST_VALUES
            && let (Ok(prepared), Ok(mut values)) =
                (Interpreter::new(options).load_observed(program.kernel()), program.values())
            && let Ok(running) = prepared.start(values.launch())
        {
            _ = running.observe(&mut recording).finish();
        }
        recording
    }

    /// `None` for an element that no unit defined.
    pub fn elements(&self, variable: &Variable) -> &[Option<u64>] {
        self.elements.get(variable).map_or(&[], Vec::as_slice)
    }
}

impl Observer for Recording {
    fn op(&mut self, event: &Event<'_, '_>) {
        let ([x, y, _], cube) = (self.cube_dim, event.cube());
        let extents = [0, 1, 2].map(|axis| (self.cubes[axis] * self.cube_dim[axis]) as usize);
        for unit in event.units() {
            let own = [unit % x, unit / x % y, unit / x / y];
            let along = |axis: usize| (cube[axis] * self.cube_dim[axis] + own[axis]) as usize;
            let position = (along(2) * extents[1] + along(1)) * extents[0] + along(0);
            for result in event.results(unit) {
                let (width, total) = (result.elements.len(), extents.iter().product::<usize>());
                let all = self.elements.entry(result.variable).or_insert_with(|| vec![None; total * width]);
                for (slot, (value, is_defined)) in all[position * width..].iter_mut().zip(result.elements) {
                    *slot = is_defined.then_some(value.bits);
                }
            }
        }
    }
}
