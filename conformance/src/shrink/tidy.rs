//! Drops what no output depends on: instructions, parameters and constants.

use std::collections::{HashMap, HashSet};

use refcube_ir::op::Effect;
use refcube_ir::pass::visit_variables;
use refcube_ir::{Data, Instruction, Op, Region, Trait, Variable, VariableKind};

use crate::Program;

/// Unlike [`Rewrite::DropDeadCode`](refcube_ir::pass::Rewrite), it takes every loop to end.
pub fn tidy(program: &Program, drops_code: bool) -> Option<Program> {
    let (mut module, mut case) = (program.kernel().isolate().into_module(), program.case().clone());
    let kernel = &mut module.kernels[0];
    let mut live = HashSet::new();
    if drops_code {
        while mark(&kernel.body, &mut live) {}
        kernel.body.walk_regions_mut(&mut |region| region.body.retain(|it| is_kept(it, &live)));
    }
    live.clear();
    kernel.body.walk(&mut |instruction| live.extend(&instruction.operands));

    let is_lent =
        |name: &str| case.arguments.iter().any(|(_, data)| matches!(data, Data::Alias(of, _) if of == name));
    let (kept, dropped): (Vec<_>, Vec<_>) =
        kernel.params().partition(|(name, param)| live.contains(param) || is_lent(name));
    case.arguments.retain(|(name, _)| dropped.iter().all(|(gone, _)| gone != name));
    let names: Vec<String> = kept.iter().map(|(name, _)| (*name).into()).collect();
    kernel.body.arguments = kept.into_iter().map(|(_, param)| param).collect();
    let mut renamed: HashMap<Variable, Variable> = HashMap::new();
    for (id, (param, name)) in kernel.body.arguments.iter().zip(names).enumerate() {
        let mut moved = *param;
        *moved.kind.id_mut()? = id as u32;
        kernel.names[id] = name;
        renamed.insert(*param, moved);
    }
    for (id, constant) in std::mem::take(&mut module.constants).into_iter().enumerate() {
        if live.contains(&constant.variable(id)) {
            renamed.insert(constant.variable(id), constant.variable(module.constants.len()));
            module.constants.push(constant);
        }
    }
    visit_variables(&mut kernel.body, &mut |variable| *variable = *renamed.get(variable).unwrap_or(variable));
    Program::new(module.verify().ok()?, case).ok()
}

/// Whether `instruction` writes where the caller may look.
pub fn is_output(Instruction { op, operands, .. }: &Instruction) -> bool {
    let is_seen = |array: &Variable| array.is_buffer() || matches!(array.kind, VariableKind::Slice { .. });
    *op == Op::Printf || (op.info().effect == Effect::Write && is_seen(&operands[0]))
}

fn any_inside(instruction: &Instruction, test: impl Fn(&Instruction) -> bool) -> bool {
    instruction.regions.iter().flat_map(|region| &region.body).any(test)
}

fn is_needed(instruction: &Instruction, live: &HashSet<Variable>) -> bool {
    let Instruction { op, operands, results, .. } = instruction;
    is_output(instruction)
        || matches!(op, Op::Return | Op::Unreachable)
        || (op.info().effect == Effect::Write && live.contains(&operands[0]))
        || results.iter().any(|result| live.contains(result))
        || any_inside(instruction, |inner| is_needed(inner, live))
}

/// Barriers and jumps stay with the code around them, but are no reason to keep it.
fn is_kept(instruction: &Instruction, live: &HashSet<Variable>) -> bool {
    let op = instruction.op;
    op.has(Trait::Terminator)
        || op.info().effect == Effect::Sync
        || is_needed(instruction, live)
        || (!op.is_loop() && any_inside(instruction, |inner| inner.op != Op::Yield && is_kept(inner, live)))
}

/// Adds what the kept instructions use, and says whether any of that is new.
fn mark(region: &Region, live: &mut HashSet<Variable>) -> bool {
    let before = live.len();
    for instruction in region.body.iter().rev() {
        if is_kept(instruction, live) {
            live.extend(instruction.operands.iter().chain(&instruction.results));
            instruction.regions.iter().rev().for_each(|inner| _ = mark(inner, live));
        }
    }
    live.len() > before
}
