//! Prints one kernel.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::{self, Display, Formatter};

use hashbrown::HashSet;

use super::{decimal, element, join};
use crate::text::is_identifier;
use crate::{
    Attribute, ElemType, Instruction, MapFormat, Module, Op, Region, Trait, Variable, VariableKind,
    VerifiedKernel,
};

impl Display for VerifiedKernel<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut printer =
            Printer { module: self.module(), names: unique_names(*self), declared: HashSet::new(), f };
        if self.index_type != ElemType::U32 {
            writeln!(printer.f, "#[index({})]", self.index_type)?;
        }
        let params = self.params().map(|(name, param)| match param.kind {
            VariableKind::GlobalInputArray(_) => format!("{name}: &[{}]", param.ty),
            VariableKind::GlobalOutputArray(_) => format!("{name}: &mut [{}]", param.ty),
            _ => format!("{name}: {}", param.ty),
        });
        write!(printer.f, "kernel {}({}) ", self.name, join(params))?;
        printer.region(&self.body, Op::Kernel, 0)?;
        writeln!(printer.f)
    }
}

/// A name for each id that no other variable or constant has. Parameters come first, so they keep theirs.
fn unique_names(kernel: VerifiedKernel<'_>) -> Vec<String> {
    let mut taken: HashSet<String> =
        kernel.module().constants.iter().map(|constant| constant.name.clone()).collect();
    let unique = |(id, name): (usize, &String)| {
        let mut name = if is_identifier(name) { name.clone() } else { format!("_{id}") };
        while !taken.insert(name.clone()) {
            name = format!("{name}_{id}");
        }
        name
    };
    kernel.names.iter().enumerate().map(unique).collect()
}

fn map_format(MapFormat { tile, steps, lower, upper, swizzle, fills_nan }: &MapFormat) -> String {
    let parts = [
        Some(format!("tile = {tile:?}")),
        (!steps.is_empty()).then(|| format!("steps = {steps:?}")),
        (!lower.is_empty()).then(|| format!("lower = {lower:?}, upper = {upper:?}")),
        (*swizzle != 0).then(|| format!("swizzle = {swizzle}")),
        fills_nan.then(|| "fill = NaN".into()),
    ];
    join(parts.into_iter().flatten())
}

struct Printer<'a, 'f> {
    module: &'a Module,
    names: Vec<String>,
    /// The matrices seen so far, which a later op assigns and does not define.
    declared: HashSet<Variable>,
    f: &'a mut Formatter<'f>,
}

impl Printer<'_, '_> {
    fn name(&self, variable: &Variable) -> String {
        match variable.kind {
            VariableKind::ConstantScalar(value) => match decimal(value) {
                Some(text) if value.elem == ElemType::Bool => text,
                Some(text) if value.as_f64().is_finite() => {
                    let separator = if value.elem.name().starts_with('e') { "_" } else { "" };
                    format!("{text}{separator}{}", value.elem)
                }
                _ => format!("bits<{}>({:#x})", value.elem, value.bits),
            },
            VariableKind::ConstantArray { id, .. } => self.module.constants[id as usize].name.clone(),
            VariableKind::Builtin(builtin) => builtin.name().into(),
            VariableKind::Versioned { id, version } => format!("{}@{version}", self.names[id as usize]),
            kind => kind.id().map(|id| self.names[id as usize].clone()).unwrap_or_default(),
        }
    }

    fn list(&self, variables: &[Variable]) -> String {
        join(variables.iter().map(|variable| self.name(variable)))
    }

    fn indent(&mut self, depth: usize) -> fmt::Result {
        write!(self.f, "{:1$}", "", 4 * depth)
    }

    fn region(&mut self, region: &Region, parent: Op, depth: usize) -> fmt::Result {
        writeln!(self.f, "{{")?;
        for instruction in &region.body {
            if Some(instruction.op) != parent.implicit_terminator() || !instruction.operands.is_empty() {
                self.indent(depth + 1)?;
                self.instruction(instruction, depth + 1)?;
            }
        }
        self.indent(depth)?;
        write!(self.f, "}}")
    }

    fn instruction(&mut self, instruction: &Instruction, depth: usize) -> fmt::Result {
        match &instruction.attribute {
            Attribute::Align(bytes) => write!(self.f, "#[align({bytes})] ")?,
            Attribute::Layout(layout) => write!(self.f, "#[layout({})] ", layout.name())?,
            Attribute::Map(format) => write!(self.f, "#[map({})] ", map_format(format))?,
            Attribute::IntendedRace => write!(self.f, "#[allow(race)] ")?,
            _ => {}
        }
        if instruction.regions.is_empty() {
            let statement = self.statement(instruction);
            return writeln!(self.f, "{statement};");
        }
        let results =
            join(instruction.results.iter().map(|result| format!("{}: {}", self.name(result), result.ty)));
        match instruction.results.len() {
            0 => {}
            1 => write!(self.f, "let {results} = ")?,
            _ => write!(self.f, "let ({results}) = ")?,
        }
        self.control(instruction, depth)?;
        writeln!(self.f, "{}", if results.is_empty() { "" } else { ";" })
    }

    fn statement(&mut self, instruction: &Instruction) -> String {
        let Instruction { op, operands, .. } = instruction;
        let Some(result) = instruction.results.first() else {
            return match (op, &instruction.attribute) {
                (Op::Store, _) => {
                    format!(
                        "{}[{}] = {}",
                        self.name(&operands[0]),
                        self.name(&operands[1]),
                        self.name(&operands[2])
                    )
                }
                (_, Attribute::Format(format)) if operands.is_empty() => format!("{op}({format:?})"),
                (_, Attribute::Format(format)) => format!("{op}({format:?}, {})", self.list(operands)),
                _ if op.has(Trait::Terminator) && *op != Op::Unreachable => {
                    format!("{op} {}", self.list(operands)).trim_end().into()
                }
                _ => format!("{op}({})", self.list(operands)),
            };
        };
        let (name, ty) = (self.name(result), result.ty);
        let is_new = match result.kind {
            VariableKind::Matrix { .. } => self.declared.insert(*result),
            kind => !matches!(kind, VariableKind::LocalMut { .. }),
        };
        match (op, result.matrix()) {
            (Op::Var, _) if operands.is_empty() => format!("let mut {name}: {ty}"),
            (Op::Var, _) => format!("let mut {name} = {}", self.list(operands)),
            (Op::Local | Op::Shared, _) => format!("{op} {name}: [{ty}; {}]", result.length().unwrap_or(0)),
            (Op::Matrix, Some(mat)) => {
                let (role, layout) = (mat.ident.name(), mat.layout.name());
                format!("matrix {name}: {role}<{ty}, {}, {}, {}, {layout}>", mat.m, mat.n, mat.k)
            }
            _ => format!(
                "{}{name} = {}",
                if is_new { "let " } else { "" },
                self.expression(instruction, result)
            ),
        }
    }

    fn expression(&self, Instruction { op, operands, .. }: &Instruction, result: &Variable) -> String {
        let operand = |position: usize| self.name(&operands[position]);
        let is_literal = operands.first().is_some_and(|first| first.constant().is_some());
        match (op, op.infix()) {
            (_, Some((spelling, _))) => format!("{} {spelling} {}", operand(0), operand(1)),
            // A bare literal reads as `constant` in a `let`, and as `copy` in an assignment.
            (Op::Constant | Op::Copy, _)
                if (*op == Op::Constant) == (is_literal && result.is_single_assignment()) =>
            {
                operand(0)
            }
            (Op::Load | Op::Extract, _) if !is_literal => format!("{}[{}]", operand(0), operand(1)),
            (Op::Neg, _) if !is_literal => format!("-{}", operand(0)),
            (Op::Not, _) => format!("!{}", operand(0)),
            (Op::Cast, _) => format!("{} as {}", operand(0), result.ty),
            (Op::Vector, _) => format!("[{}]", self.list(operands)),
            _ if op.has(Trait::InferTypeOpAdaptor) => format!("{op}({})", self.list(operands)),
            _ => format!("{op}<{}>({})", result.ty, self.list(operands)),
        }
    }

    fn control(&mut self, instruction: &Instruction, depth: usize) -> fmt::Result {
        let Instruction { op, operands, regions, .. } = instruction;
        let arguments = &regions[0].arguments;
        let head = match (op, &instruction.attribute) {
            (_, Attribute::Cases(cases)) => return self.switch(instruction, cases, depth),
            (Op::If, _) => format!("if {}", self.name(&operands[0])),
            (Op::MatrixMap, _) => format!("{op}({}) |{}|", self.list(operands), self.list(arguments)),
            (_, Attribute::Segments([_, step, _])) => {
                let step =
                    if *step == 1 { format!(" step {}", self.name(&operands[2])) } else { String::new() };
                let (counter, start, end) =
                    (self.name(&arguments[0]), self.name(&operands[0]), self.name(&operands[1]));
                format!("for {counter} in {start}..{end}{step}")
            }
            _ => op.to_string(),
        };
        write!(self.f, "{head} ")?;
        if op.is_loop() && !instruction.results.is_empty() {
            let pairs = arguments[usize::from(*op == Op::For)..].iter().zip(instruction.carried());
            let pairs = join(
                pairs.map(|(argument, first)| format!("{} = {}", self.name(argument), self.name(first))),
            );
            write!(self.f, "with ({pairs}) ")?;
        }
        self.region(&regions[0], *op, depth)?;
        let is_empty = |region: &Region| region.body[0].op == Op::Yield && region.body[0].operands.is_empty();
        match regions.get(1) {
            Some(second) if *op == Op::If && is_empty(second) => Ok(()),
            Some(second) => {
                write!(self.f, "{}", if *op == Op::If { " else " } else { " " })?;
                self.region(second, *op, depth)
            }
            None => Ok(()),
        }
    }

    fn switch(&mut self, instruction: &Instruction, cases: &[Vec<u64>], depth: usize) -> fmt::Result {
        let subject = &instruction.operands[0];
        let head = self.name(subject);
        writeln!(self.f, "match {head} {{")?;
        for (position, region) in instruction.regions.iter().enumerate() {
            let values = |case: &Vec<u64>| {
                case.iter().map(|&bits| element(subject.ty.elem(), bits)).collect::<Vec<_>>().join(" | ")
            };
            self.indent(depth + 1)?;
            write!(self.f, "{} => ", cases.get(position).map_or("_".into(), values))?;
            self.region(region, Op::Switch, depth + 1)?;
            writeln!(self.f)?;
        }
        self.indent(depth)?;
        write!(self.f, "}}")
    }
}
