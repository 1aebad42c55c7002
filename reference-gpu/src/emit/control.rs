//! Branches and loops.
//!
//! A kernel without plane ops gets C++'s own `break`, `continue` and `return`. In one with them, each region
//! has a mask of the units that came the same way. A unit that leaves early then only says so in `left` and
//! falls out of each region in turn, since it must still vote in the masks of those that stay.

use std::collections::HashSet;

use refcube_ir::op::Effect;
use refcube_ir::{Attribute, Builtin, ConstantScalarValue, Instruction, Op, Region, Variable};

use super::Emitter;
use super::names::{builtin, literal, type_name};

pub fn needs_mask(op: Op) -> bool {
    op.info().effect == Effect::Plane && !op.is_composite() || op == Op::SyncPlane
}

pub struct Flow {
    has_masks: bool,
    /// The number of the innermost mask, and how many there have been.
    mask: usize,
    masks: usize,
    /// The results of each enclosing loop, which also hold what it carries.
    loops: Vec<Vec<Variable>>,
    /// The matrices that have been declared.
    pub matrices: HashSet<Variable>,
}

impl Flow {
    pub fn new(has_masks: bool) -> Self {
        Self { has_masks, mask: 0, masks: 0, loops: Vec::new(), matrices: HashSet::new() }
    }

    pub fn mask(&self) -> String {
        format!("mask{}", self.mask)
    }
}

/// Whether a unit can leave `instruction` other than by its end.
fn escapes(instruction: &Instruction, jumps_too: bool) -> bool {
    let jumps_too = jumps_too && !instruction.op.is_loop();
    match instruction.op {
        Op::Return | Op::Unreachable => true,
        Op::Break | Op::Continue => jumps_too,
        _ => {
            instruction.regions.iter().flat_map(|region| &region.body).any(|inner| escapes(inner, jumps_too))
        }
    }
}

impl Emitter<'_> {
    pub(super) fn kernel_body(&mut self, body: &Region) {
        if !self.flow.has_masks {
            return self.statements(body);
        }
        let [units, plane] =
            [Builtin::CubeDim, Builtin::PlanePos].map(|it| builtin(it, self.kernel.index_type));
        self.line("enum { STAYS, CONTINUES, BREAKS, RETURNS } left = STAYS;");
        self.line(format!("u32 mask0 = ~0u >> (32 - min(32u, {units} - 32 * {plane}));"));
        self.line("do {");
        self.statements(body);
        self.line("} while (false);");
    }

    /// Emits a region that has no plane op and no way out, and returns what it yields.
    pub(super) fn alone(&mut self, region: &Region) -> String {
        let has_masks = std::mem::replace(&mut self.flow.has_masks, false);
        self.statements(region);
        self.flow.has_masks = has_masks;
        self.name(&region.body[region.body.len() - 1].operands[0])
    }

    /// Declares a mask of the units in which `holds`, and returns its number.
    fn split(&mut self, holds: &str) -> usize {
        if self.flow.has_masks {
            self.flow.masks += 1;
            self.line(format!("u32 mask{} = {holds};", self.flow.masks));
        }
        self.flow.masks
    }

    fn vote(&self, condition: &str) -> String {
        format!("__ballot_sync({}, {condition})", self.flow.mask())
    }

    /// Drops the units in which `condition` fails from the innermost mask, and has them do `leave`.
    fn keep(&mut self, condition: &str, leave: &str) {
        if self.flow.has_masks {
            self.line(format!("{} = {};", self.flow.mask(), self.vote(condition)));
        }
        self.line(format!("if (!({condition})) {leave}"));
    }

    fn assignments(&self, targets: &[Variable], values: &[Variable]) -> String {
        targets
            .iter()
            .zip(values)
            .map(|(target, value)| format!("{} = {}; ", self.name(target), self.name(value)))
            .collect()
    }

    /// A region under the mask with this number. Its `yield` sets `results`.
    fn arm(&mut self, region: &Region, mask: usize, results: &[Variable]) {
        let outer = std::mem::replace(&mut self.flow.mask, mask);
        let is_wrapped = self.flow.has_masks
            && region.body.iter().any(|inner| !inner.regions.is_empty() && escapes(inner, true));
        if is_wrapped {
            self.line("do {");
        }
        self.statements(region);
        let last = &region.body[region.body.len() - 1];
        let targets = if last.op == Op::Yield {
            results
        } else {
            self.flow.loops.last().map_or(&[][..], Vec::as_slice)
        };
        let jump = match (last.op, self.flow.has_masks) {
            (Op::Yield, _) => "",
            (Op::Continue, false) => "continue;",
            (Op::Break, false) => "break;",
            (_, false) => "return;",
            (Op::Continue, true) => "left = CONTINUES;",
            (Op::Break, true) => "left = BREAKS;",
            (_, true) => "left = RETURNS;",
        };
        let ending = self.assignments(targets, &last.operands) + jump;
        if !ending.is_empty() {
            self.line(ending.trim_end());
        }
        if is_wrapped {
            self.line("} while (false);");
        }
        self.flow.mask = outer;
    }

    pub(super) fn control(&mut self, instruction: &Instruction) -> &'static str {
        let is_loop = instruction.op.is_loop();
        for (position, result) in instruction.results.iter().enumerate() {
            let first = if is_loop { self.name(&instruction.carried()[position]) } else { "{}".into() };
            self.line(format!("{} {} = {first};", type_name(result.ty), self.name(result)));
        }
        // A vote is a meeting, which units that wait on each other could not keep, so none is held in vain.
        let mut has_plane_op = false;
        instruction
            .regions
            .iter()
            .for_each(|region| region.walk(&mut |inner| has_plane_op |= needs_mask(inner.op)));
        let (outer, can_escape) = (self.flow.has_masks, escapes(instruction, true));
        self.flow.has_masks &= has_plane_op || can_escape;
        if is_loop {
            self.repeat(instruction)
        } else {
            self.branch(instruction)
        }
        self.flow.has_masks = outer;
        if outer && can_escape {
            self.keep("left == STAYS", "break;");
        }
        "cuda.bra"
    }

    fn branch(&mut self, Instruction { operands, results, regions, attribute, .. }: &Instruction) {
        let (subject, elem) = (self.name(&operands[0]), operands[0].ty.elem());
        let is_one_of = |case: &Vec<u64>| {
            case.iter()
                .map(|&bits| format!("{subject} == {}", literal(ConstantScalarValue { elem, bits })))
                .collect::<Vec<_>>()
                .join(" || ")
        };
        let conditions = if let Attribute::Cases(cases) = attribute {
            cases.iter().map(is_one_of).collect()
        } else {
            vec![subject.clone()]
        };
        let mut masks: Vec<usize> =
            conditions.iter().map(|condition| self.split(&self.vote(condition))).collect();
        let taken: String = masks.iter().map(|mask| format!(" & ~mask{mask}")).collect();
        masks.push(self.split(&(self.flow.mask() + &taken)));
        for (position, (region, mask)) in regions.iter().zip(masks).enumerate() {
            let before = if position == 0 { "" } else { "} else " };
            match conditions.get(position) {
                Some(condition) => self.line(format!("{before}if ({condition}) {{")),
                None if position > 0 && results.is_empty() && region.body[0].op == Op::Yield => break,
                None => self.line(format!("{before}{{")),
            }
            self.arm(region, mask, results);
        }
        self.line("}");
    }

    fn repeat(&mut self, instruction: &Instruction) {
        let Instruction { op, operands, results, regions, .. } = instruction;
        let (outer, mut arguments) = (self.flow.mask, &regions[0].arguments[..]);
        self.flow.mask = self.split(&self.flow.mask());
        if *op == Op::For {
            let (counter, ty) = (self.name(&arguments[0]), type_name(arguments[0].ty));
            let next = match &operands[2..operands.len() - results.len()] {
                [step] => format!("{counter} = saturating_add<{ty}>({counter}, {})", self.name(step)),
                _ => format!("{counter}++"),
            };
            let head = format!(
                "for ({ty} {counter} = {}, {counter}_end = {};",
                self.name(&operands[0]),
                self.name(&operands[1])
            );
            if self.flow.has_masks {
                self.line(format!("{head}; {next}) {{"));
                self.keep(&format!("{counter} < {counter}_end"), "break;");
            } else {
                self.line(format!("{head} {counter} < {counter}_end; {next}) {{"));
            }
            arguments = &arguments[1..];
        } else {
            self.line("for (;;) {");
        }
        arguments.iter().zip(results).for_each(|(argument, carried)| self.set(argument, &self.name(carried)));
        if *op == Op::While {
            self.condition(&regions[0], results);
        }
        self.flow.loops.push(results.clone());
        let body = self.split(&self.flow.mask());
        self.arm(&regions[regions.len() - 1], body, results);
        self.flow.loops.pop();
        if self.flow.has_masks {
            self.line("if (left == CONTINUES) left = STAYS;");
            self.keep("left == STAYS", "break;");
        }
        self.line("}");
        if self.flow.has_masks {
            self.line("if (left == BREAKS) left = STAYS;");
        }
        self.flow.mask = outer;
    }

    /// A unit that returns from inside a `while`'s condition leaves the loop itself, as the last statement does.
    fn condition(&mut self, region: &Region, results: &[Variable]) {
        self.statements(region);
        let yielded = &region.body[region.body.len() - 1].operands;
        self.keep(
            &self.name(&yielded[0]),
            &format!("{{ {}break; }}", self.assignments(results, &yielded[1..])),
        );
    }
}
