//! Edits of a launch and its inputs.

use refcube_ir::{Case, Data, Kernel, Variable};

use super::{Edit, chunks};
use crate::Program;

pub fn total_units(case: &Case) -> u64 {
    case.cubes.iter().chain(&case.cube_dim).fold(1, |all, &count| all.saturating_mul(count.into()))
}

fn param(kernel: &Kernel, wanted: &str) -> Option<Variable> {
    kernel.params().find(|(name, _)| *name == wanted).map(|(_, param)| param)
}

/// Flattens the grid, or takes units off one axis. With the first units go the first items of each list, so that
/// a later unit's inputs can survive.
pub fn fewer_units(program: &Program) -> Vec<Edit> {
    let (case, mut grids) = (program.case(), Vec::new());
    let [cubes, units] =
        [case.cubes, case.cube_dim].map(|dims| dims.iter().fold(1u32, |all, &it| all.saturating_mul(it)));
    let flat = [cubes, 1, 1, units, 1, 1];
    for grid in
        [std::array::from_fn(|axis| if axis < 3 { case.cubes[axis] } else { case.cube_dim[axis - 3] }), flat]
    {
        for axis in 0..6 {
            for count in [1, grid[axis].div_ceil(2), grid[axis] - 1]
                .into_iter()
                .filter(|count| (1..grid[axis]).contains(count))
            {
                let mut smaller: [u32; 6] = grid;
                smaller[axis] = count;
                grids.extend((!grids.contains(&smaller)).then_some(smaller));
            }
        }
    }
    let edit = |[x, y, z, cube_dim @ ..]: [u32; 6], keeps_last: bool| -> Edit {
        Box::new(move |kernel, case, _| {
            let before = total_units(case);
            (case.cubes, case.cube_dim) = ([x, y, z], cube_dim);
            let gone = if keeps_last { (before - total_units(case)) as usize } else { 0 };
            for (name, data) in &mut case.arguments {
                let elements = gone * param(kernel, name)?.ty.width() as usize;
                if let Data::List(bits) = data
                    && bits.len() > elements
                {
                    bits.drain(..elements);
                }
            }
            Some(())
        })
    };
    grids.into_iter().flat_map(|grid| [edit(grid, false), edit(grid, true)]).collect()
}

fn length(data: &Data) -> Option<usize> {
    match data {
        Data::List(bits) => Some(bits.len()),
        Data::Fill(_, shape) => shape.iter().try_fold(1usize, |all, &extent| all.checked_mul(extent)),
        Data::Partial(_) | Data::File(_) | Data::Alias(..) => None,
    }
}

/// Cuts the end off a buffer.
pub fn shorter_buffers(program: &Program) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    for (at, (name, data)) in program.case().arguments.iter().enumerate() {
        let (Some(param), Some(length)) = (param(&program.kernel(), name), length(data)) else { continue };
        let (width, items) = (param.ty.width() as usize, length / param.ty.width() as usize);
        let cuts = std::iter::successors(Some(items.saturating_sub(1)), |&cut| Some(cut / 2))
            .take_while(|&cut| cut > 0);
        for kept in cuts.map(|cut| (items - cut) * width) {
            edits.push(Box::new(move |_, case, _| {
                match &mut case.arguments[at].1 {
                    Data::List(bits) => bits.truncate(kept),
                    Data::Fill(_, shape) => *shape = vec![kept],
                    _ => return None,
                }
                Some(())
            }));
        }
    }
    edits
}

/// Turns elements into zeros.
pub fn plainer_data(program: &Program) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    for (at, (_, data)) in program.case().arguments.iter().enumerate() {
        let Data::List(bits) = data else { continue };
        let runs = std::iter::once(0..bits.len()).chain(chunks(bits.len(), bits.len() / 16));
        for run in runs.filter(|run| bits[run.clone()].iter().any(|&bits| bits != 0)) {
            edits.push(Box::new(move |_, case, _| match &mut case.arguments[at].1 {
                Data::List(bits) => bits.get_mut(run.clone()).map(|run| run.fill(0)),
                _ => None,
            }));
        }
    }
    edits
}
