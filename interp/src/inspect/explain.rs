//! Which unit wrote an element, and from what.

use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::Write;
use core::ops::Range;

use hashbrown::{HashMap, HashSet};
use refcube_ir::op::Slot;
use refcube_ir::{Actor, Error, Op, Trait, Values, Variable, VerifiedKernel};

use super::trace::describe;
use super::{Event, Observer, watch};
use crate::Options;

/// The unit's ops that are remembered.
const MOST_STEPS: usize = 1 << 16;
/// Those that are shown.
const MOST_LINES: usize = 40;

/// Says which unit last wrote element `index` of the buffer `name`, and shows the ops behind the value as a
/// tree, nearest first. The tree stops at loads.
pub fn explain(
    options: Options,
    kernel: VerifiedKernel<'_>,
    values: &Values,
    name: &str,
    index: usize,
) -> Result<String, Error> {
    let owner = values.owner(name);
    let tensor = values
        .tensor(owner)
        .ok_or_else(|| Error::invalid(format!("`{name}` is no buffer of this launch")))?;
    if owner != name {
        return Err(Error::invalid(format!("`{name}` is an alias: ask about `{owner}`")));
    }
    if index >= tensor.len() {
        return Err(Error::invalid(format!(
            "`{name}` has {} elements, so there is no `{name}[{index}]`",
            tensor.len()
        )));
    }
    let size = tensor.elem().size();
    let mut watcher = Watcher { name, bytes: index * size..(index + 1) * size, ..Watcher::default() };
    let after = watch(options, kernel, values, &mut watcher)?;
    let after = after.tensor(name).unwrap_or(tensor);
    let value = after.get(index).map_or("unwritten".into(), |it| format!("{it}"));
    let (Some(writer), writes) = (watcher.writer, watcher.writes) else {
        return Ok(format!("`{name}[{index}]` is {value}, as before the launch: no unit wrote it\n"));
    };

    // Only now is it known whose ops to keep.
    let mut watcher =
        Watcher { name, bytes: watcher.bytes, followed: Some((writer, writes)), ..Watcher::default() };
    watch(options, kernel, values, &mut watcher)?;
    let others = if writes > 1 { format!(", last of {writes} writes") } else { String::new() };
    Ok(format!("`{name}[{index}]` is {value}, written by {writer}{others}\n{}", watcher.tree()))
}

struct Step {
    text: String,
    /// The numbers of the steps that made its operands.
    inputs: Vec<usize>,
}

#[derive(Default)]
struct Watcher<'a> {
    name: &'a str,
    bytes: Range<usize>,
    writer: Option<Actor>,
    writes: u64,
    /// The unit whose steps are kept, and the write after which to stop.
    followed: Option<(Actor, u64)>,
    is_done: bool,
    steps: VecDeque<Step>,
    /// The number of the first of `steps`.
    forgotten: usize,
    makers: HashMap<Variable, usize>,
    /// The makers of the values that are crossing a region's edge.
    crossing: Vec<Option<usize>>,
}

impl Observer for Watcher<'_> {
    fn write(&mut self, argument: &str, actor: Actor, bytes: Range<usize>) {
        if argument == self.name && bytes.start < self.bytes.end && self.bytes.start < bytes.end {
            (self.writer, self.writes) = (Some(actor), self.writes + 1);
        }
    }

    fn op(&mut self, event: &Event<'_, '_>) {
        let Some((actor, last_write)) =
            self.followed.filter(|(actor, _)| !self.is_done && event.includes(*actor))
        else {
            return;
        };
        let (op, operands, results) = (event.op(), event.operands(actor.unit), event.results(actor.unit));
        let makers: Vec<_> =
            operands.iter().map(|operand| self.makers.get(&operand.variable).copied()).collect();
        if op.has(Trait::Terminator) && results.is_empty() {
            self.crossing = makers;
            return;
        }
        if op == Op::Yield || op.is_loop() {
            for (result, maker) in results.iter().rev().zip(self.crossing.drain(..).rev()) {
                match maker {
                    Some(maker) => self.makers.insert(result.variable, maker),
                    None => self.makers.remove(&result.variable),
                };
            }
            return;
        }
        let is_data = |(at, _): &(usize, Option<usize>)| {
            op.info().signature.slot(*at).is_some_and(|it| it != Slot::Index && !it.is_array())
        };
        let inputs = makers.into_iter().enumerate().filter(is_data).filter_map(|(_, maker)| maker).collect();
        let changed = results.first().or(operands.first().filter(|first| first.variable.matrix().is_some()));
        self.makers.extend(changed.map(|changed| (changed.variable, self.forgotten + self.steps.len())));
        self.steps.push_back(Step { text: describe(event, actor.unit), inputs });
        if self.steps.len() > MOST_STEPS {
            self.steps.pop_front();
            self.forgotten += 1;
        }
        self.is_done = self.writes >= last_write;
    }
}

impl Watcher<'_> {
    fn step(&self, number: usize) -> Option<&Step> {
        self.steps.get(number.checked_sub(self.forgotten)?)
    }

    fn tree(&self) -> String {
        let root = (self.forgotten + self.steps.len()).saturating_sub(1);
        let mut nearest = Vec::from([root]);
        for at in 0..MOST_LINES {
            let inputs =
                nearest.get(at).and_then(|&number| self.step(number)).map_or(&[][..], |step| &step.inputs);
            for &input in inputs {
                nearest.extend((nearest.len() < MOST_LINES && !nearest.contains(&input)).then_some(input));
            }
        }
        let (mut text, mut shown, mut pending) = (String::new(), HashSet::new(), Vec::from([(root, 1)]));
        while let Some((number, depth)) = pending.pop() {
            let Some(step) = self.step(number).filter(|_| shown.insert(number)) else { continue };
            let is_cut =
                step.inputs.iter().any(|input| !nearest.contains(input) || self.step(*input).is_none());
            _ = writeln!(
                text,
                "{}{}{}",
                "  ".repeat(depth),
                step.text,
                if is_cut { ", from earlier ops" } else { "" }
            );
            pending.extend(
                step.inputs
                    .iter()
                    .rev()
                    .filter(|input| nearest.contains(input))
                    .map(|&input| (input, depth + 1)),
            );
        }
        text
    }
}
