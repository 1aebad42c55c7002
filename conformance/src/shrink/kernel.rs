//! Edits of a kernel. An instruction is named by how many others [`Region::walk`] visits before it.

use std::ops::Range;

use refcube_ir::pass::{self, Rewrite};
use refcube_ir::{Attribute, Builtin, Instruction, Kernel, Op, Region, Variable};

use super::buffers::{NewBuffers, substitute};
use super::tidy::is_output;
use super::{Edit, chunks};
use crate::Program;
use crate::program::locate;

fn instructions(program: &Program) -> Vec<(usize, &Instruction)> {
    let mut all = Vec::new();
    program.kernel().get().body.walk(&mut |instruction| all.push((all.len(), instruction)));
    all
}

fn at(kernel: &mut Kernel, mut number: usize) -> Option<(&mut Region, usize)> {
    locate(&mut kernel.body, &mut number)
}

/// Puts `loads` before the instruction `number`, and makes their buffers parameters.
fn insert(
    kernel: &mut Kernel,
    number: usize,
    loads: Vec<Instruction>,
    buffers: NewBuffers<'_>,
) -> Option<()> {
    let (region, position) = at(kernel, number)?;
    region.body.splice(position..position, loads);
    buffers.finish(kernel)
}

fn remove_all(kernel: &mut Kernel, numbers: &[usize]) -> Option<()> {
    numbers
        .iter()
        .rev()
        .try_for_each(|&number| at(kernel, number).map(|(region, at)| _ = region.body.remove(at)))
}

fn outputs(program: &Program) -> Vec<usize> {
    instructions(program).into_iter().filter(|(_, it)| is_output(it)).map(|(number, _)| number).collect()
}

/// Keeps fewer of the stores.
pub fn drop_outputs(program: &Program) -> Vec<Edit> {
    let outputs = outputs(program);
    let edit = |range: Range<usize>| -> Edit {
        let numbers = outputs[range].to_vec();
        Box::new(move |kernel, _, _| remove_all(kernel, &numbers))
    };
    chunks(outputs.len(), 1.max(outputs.len() / 64)).map(edit).collect()
}

/// Stores a value in place of everything after it, to find the first that is wrong.
pub fn observe_earlier(program: &Program) -> Vec<Edit> {
    let (all, outputs) = (instructions(program), outputs(program));
    let step = all.len().div_ceil(128);
    let changed = |it: &Instruction| {
        it.operands.first().copied().filter(|_| matches!(it.op, Op::MatrixLoad | Op::MatrixMma))
    };
    let values = all.into_iter().step_by(step).flat_map(|(number, it)| {
        it.results
            .iter()
            .copied()
            .filter(|it| !it.is_array())
            .chain(changed(it))
            .map(move |value| (number, value))
    });
    let edit = |(number, value): (usize, Variable)| -> Edit {
        let later: Vec<usize> = outputs.iter().copied().filter(|&it| it > number).collect();
        Box::new(move |kernel, case, _| {
            remove_all(kernel, &later)?;
            let mut buffers = NewBuffers::new(case);
            let stores = buffers.store(kernel, value)?;
            let (region, position) = at(kernel, number)?;
            region.body.splice(position + 1..position + 1, stores);
            buffers.finish(kernel)
        })
    };
    values.map(edit).collect()
}

/// Takes out runs of instructions. What they gave is loaded instead.
pub fn cut(program: &Program) -> Vec<Edit> {
    let (all, mut runs) = (instructions(program), Vec::new());
    let regions = all.iter().flat_map(|(_, it)| &it.regions);
    let numbers: std::collections::HashMap<_, _> =
        all.iter().map(|&(number, it)| (std::ptr::from_ref(it), number)).collect();
    for region in [&program.kernel().get().body].into_iter().chain(regions) {
        let number = |at: usize| numbers[&std::ptr::from_ref(&region.body[at])];
        runs.extend(chunks(region.body.len() - 1, 1).map(|run| (number(run.start), run.len())));
    }
    runs.sort_by_key(|&(number, length)| std::cmp::Reverse((length, number)));
    runs.dedup();
    let edit = |(number, length): (usize, usize), may_fold: bool| -> Edit {
        Box::new(move |kernel, case, subject| {
            let (region, position) = at(kernel, number)?;
            let lost: Vec<Variable> =
                region.body.drain(position..position + length).flat_map(|it| it.results).collect();
            let mut buffers = NewBuffers::new(case);
            let loads = buffers.restore(kernel, &lost, subject, may_fold)?;
            (may_fold || !loads.is_empty()).then_some(())?;
            insert(kernel, number, loads, buffers)
        })
    };
    runs.into_iter()
        .flat_map(|run| [edit(run, true)].into_iter().chain((run.1 == 1).then(|| edit(run, false))))
        .collect()
}

/// Makes a unit end where it would have jumped, for a loop's body that is to stand without its loop.
fn end_jumps(region: &mut Region) {
    for inner in region.body.iter_mut().filter(|it| !it.op.is_loop()).flat_map(|it| &mut it.regions) {
        end_jumps(inner);
        if let Some(jump) = inner.body.last_mut().filter(|last| matches!(last.op, Op::Break | Op::Continue)) {
            (jump.op, jump.operands) = (Op::Return, Vec::new());
        }
    }
}

/// Puts one arm in place of a branch, and the first or the last round in place of a loop.
pub fn unwrap_regions(program: &Program) -> Vec<Edit> {
    let edit = |number: usize, choice: usize| -> Edit {
        Box::new(move |kernel, case, subject| {
            let (region, position) = at(kernel, number)?;
            let mut whole = region.body.remove(position);
            let arguments = whole.regions[0].arguments.clone();
            let kept = if whole.op.is_loop() {
                std::mem::take(&mut whole.regions)
            } else {
                vec![whole.regions.swap_remove(choice)]
            };
            let (mut body, mut given) = (Vec::new(), Vec::new());
            for mut inner in kept {
                if whole.op.is_loop() {
                    end_jumps(&mut inner);
                }
                given = inner.body.pop()?.operands;
                body.append(&mut inner.body);
            }
            region.body.splice(position..position, body);
            whole.results.iter().zip(given).for_each(|(&result, value)| substitute(kernel, result, value));
            let mut buffers = NewBuffers::new(case);
            if choice == 0 {
                let firsts =
                    whole.operands.iter().take(usize::from(whole.op == Op::For)).chain(whole.carried());
                arguments
                    .iter()
                    .zip(firsts)
                    .for_each(|(&argument, &first)| substitute(kernel, argument, first));
            }
            let loads = buffers.restore(kernel, &arguments, subject, true)?;
            insert(kernel, number, loads, buffers)
        })
    };
    let choices = |it: &Instruction| {
        if it.op.is_loop() {
            2
        } else if it.op == Op::MatrixMap {
            0
        } else {
            it.regions.len()
        }
    };
    instructions(program)
        .into_iter()
        .flat_map(|(number, it)| (0..choices(it)).map(move |choice| edit(number, choice)))
        .collect()
}

/// Takes the value `from_end` of what each `yield` of `region` gives, and each jump out of it if `jumps_too`.
fn drop_given(region: &mut Region, from_end: usize, is_own: bool, jumps_too: bool) {
    for instruction in &mut region.body {
        let gives = if instruction.op == Op::Yield {
            is_own
        } else {
            jumps_too && matches!(instruction.op, Op::Break | Op::Continue)
        };
        if gives {
            instruction.operands.remove(instruction.operands.len() - from_end);
        } else if !instruction.op.is_loop() {
            instruction.regions.iter_mut().for_each(|inner| drop_given(inner, from_end, false, jumps_too));
        }
    }
}

/// Takes one result off a branch or a loop.
pub fn drop_results(program: &Program) -> Vec<Edit> {
    let edit = |number: usize, from_end: usize| -> Edit {
        Box::new(move |kernel, case, subject| {
            let (region, position) = at(kernel, number)?;
            let Instruction { op, operands, results, regions, attribute, .. } = &mut region.body[position];
            let take = |list: &mut Vec<Variable>| list.remove(list.len() - from_end);
            let result = take(results);
            regions.iter_mut().for_each(|inner| drop_given(inner, from_end, true, op.is_loop()));
            if let Attribute::Segments([.., carried]) = attribute {
                *carried -= 1;
            }
            if op.is_loop() {
                let (argument, first) = (take(&mut regions[0].arguments), take(operands));
                substitute(kernel, argument, first);
            }
            let mut buffers = NewBuffers::new(case);
            let loads = buffers.restore(kernel, &[result], subject, true)?;
            insert(kernel, number, loads, buffers)
        })
    };
    let wholes = instructions(program).into_iter().filter(|(_, it)| !it.regions.is_empty());
    wholes
        .flat_map(|(number, it)| (1..=it.results.len()).map(move |from_end| edit(number, from_end)))
        .collect()
}

/// Uses an op's operand, or the unit's position, in place of its result.
pub fn forward_operands(program: &Program) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    let position = Builtin::AbsolutePos.variable(program.kernel().index_type);
    for (number, instruction) in instructions(program).into_iter().rev() {
        let (&[result], []) = (&*instruction.results, &*instruction.regions) else { continue };
        let is_alike = |it: &&Variable| {
            (it.ty, it.is_value(), it.is_array()) == (result.ty, result.is_value(), result.is_array())
        };
        for &operand in instruction.operands.iter().chain([&position, &0u32.into()]).filter(is_alike) {
            edits.push(Box::new(move |kernel, _, _| {
                remove_all(kernel, &[number]).map(|()| substitute(kernel, result, operand))
            }));
        }
    }
    edits
}

/// The rewrites that keep a kernel's meaning, where they leave it smaller.
pub fn rewrite(_: &Program) -> Vec<Edit> {
    let edit = |rewrite: Rewrite| -> Edit {
        Box::new(move |kernel, _, _| (rewrite.apply(kernel, &mut || true) > 0).then_some(()))
    };
    let to_versioned: Edit = Box::new(|kernel, _, _| {
        pass::to_versioned(kernel);
        Some(())
    });
    [Rewrite::FoldConstants, Rewrite::FoldSlices, Rewrite::IfToSelect]
        .map(edit)
        .into_iter()
        .chain([to_versioned])
        .collect()
}
