//! The rules of structured control flow.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::Verifier;
use crate::op::Effect;
use crate::{
    Attribute, Error, Instruction, Location, Op, Region, Trait, Type, Variable, VariableKind, limits,
};

/// What surrounds a region.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    parent: Op,
    depth: usize,
    yields: &'a [Type],
    /// What `break` and `continue` take, where they are allowed.
    carried: Option<&'a [Type]>,
    /// Whether units run here as themselves, which they do not inside a `matrix_map`.
    parallel: bool,
}

impl Context<'_> {
    pub fn of_kernel() -> Self {
        let parent = Op::Kernel;
        Self { parent, depth: 0, yields: &[], carried: None, parallel: parent.has(Trait::HasParallelRegion) }
    }
}

fn types(variables: &[Variable]) -> Vec<Type> {
    variables.iter().map(|variable| variable.ty).collect()
}

fn expect_types(what: &str, wanted: &[Type], found: &[Variable]) -> Result<(), String> {
    if found.iter().map(|variable| variable.ty).eq(wanted.iter().copied()) {
        return Ok(());
    }
    let list = |types: &[Type]| types.iter().map(|ty| format!("{ty}")).collect::<Vec<_>>().join(", ");
    Err(format!("{what} must be ({}), not ({})", list(wanted), list(&types(found))))
}

impl Verifier<'_> {
    fn error(&self, location: Location) -> impl Fn(String) -> Error {
        move |message| Error::invalid(message).at(&self.module.sources, location)
    }

    /// Checks a region and leaves its variables visible.
    pub(super) fn region(
        &mut self,
        region: &Region,
        context: Context,
        location: Location,
    ) -> Result<(), Error> {
        self.region_head(region, context).map_err(|message| self.error(location)(message))?;
        for (position, instruction) in region.body.iter().enumerate() {
            let location = instruction.location;
            let is_last = position + 1 == region.body.len();
            let checked =
                self.operands(instruction).and_then(|()| check_place(instruction, context, is_last));
            checked.map_err(self.error(location))?;
            self.regions(instruction, context)?;
            self.results(instruction).map_err(|message| self.error(location)(message))?;
        }
        Ok(())
    }

    fn region_head(&mut self, region: &Region, context: Context) -> Result<(), String> {
        if context.depth > limits::NESTING {
            return Err(format!("regions nest more than {} deep", limits::NESTING));
        }
        let is_terminated = region.body.last().is_some_and(|last| last.op.has(Trait::Terminator));
        if !is_terminated && !context.parent.has(Trait::NoTerminator) {
            return Err(format!("a region of `{}` must end in a terminator", context.parent));
        }
        if context.parent.has(Trait::IsolatedFromAbove) {
            self.scope.leave(0);
        }
        for argument in &region.arguments {
            if context.parent != Op::Kernel && !argument.is_single_assignment() {
                return Err("a region's arguments are assigned once".into());
            }
            self.scope.define(argument, matches!(argument.kind, VariableKind::GlobalOutputArray(_)))?;
        }
        Ok(())
    }

    fn regions(&mut self, instruction: &Instruction, outer: Context) -> Result<(), Error> {
        let Instruction { op, regions, location, .. } = instruction;
        if regions.is_empty() && !op.has(Trait::SingleBlock) {
            return Ok(());
        }
        let results = types(&instruction.results);
        let first_yields = check_region_shapes(instruction, &results).map_err(self.error(*location))?;
        let mark = self.scope.mark();
        let thawed = (*op == Op::MatrixMap).then(|| self.scope.freeze(mark));
        for (position, region) in regions.iter().enumerate() {
            let is_condition = *op == Op::While && position == 0;
            let context = Context {
                parent: *op,
                depth: outer.depth + 1,
                yields: if position == 0 { &first_yields } else { &results },
                carried: match op {
                    Op::If | Op::Switch => outer.carried,
                    _ => (op.is_loop() && !is_condition).then_some(&results),
                },
                parallel: outer.parallel && *op != Op::MatrixMap,
            };
            self.region(region, context, *location)?;
            // A `while`'s body sees what its condition defined.
            if !is_condition {
                self.scope.leave(mark);
            }
        }
        if let Some(floor) = thawed {
            self.scope.freeze(floor);
        }
        Ok(())
    }
}

/// Checks the number of regions and their arguments, and returns what the first one yields.
fn check_region_shapes(instruction: &Instruction, results: &[Type]) -> Result<Vec<Type>, String> {
    let Instruction { op, operands, regions, .. } = instruction;
    let after = |first: Type| [first].iter().chain(results).copied().collect();
    let (count, arguments, yields): (usize, Vec<Type>, Vec<Type>) = match (op, &instruction.attribute) {
        (Op::If, _) => (2, Vec::new(), results.into()),
        (Op::Switch, Attribute::Cases(cases)) => (cases.len() + 1, Vec::new(), results.into()),
        (Op::For, _) => (1, after(operands[0].ty), results.into()),
        (Op::While, _) => (2, results.into(), after(Type::BOOL)),
        (Op::Loop, _) => (1, results.into(), results.into()),
        (Op::MatrixMap, _) => (1, [Type::U32, Type::U32, operands[1].ty].into(), [operands[0].ty].into()),
        _ => (0, Vec::new(), Vec::new()),
    };
    if regions.len() != count {
        return Err(format!("`{op}` has {count} regions, not {}", regions.len()));
    }
    if op.is_loop() {
        expect_types("a loop's first carried values", results, instruction.carried())?;
    }
    for (position, region) in regions.iter().enumerate() {
        let takes_none = position > 0 || op.has(Trait::NoRegionArguments);
        expect_types("the region's arguments", if takes_none { &[] } else { &arguments }, &region.arguments)?;
    }
    Ok(yields)
}

fn check_place(instruction: &Instruction, context: Context, is_last: bool) -> Result<(), String> {
    let Instruction { op, operands, .. } = instruction;
    for claimed in op.traits() {
        match claimed {
            Trait::Terminator if !is_last => return Err(format!("nothing can follow `{op}` in its block")),
            Trait::HasParent(parents) if !parents.contains(&context.parent) => {
                return Err(format!("`{op}` cannot stand directly inside `{}`", context.parent));
            }
            Trait::ReturnLike => expect_types("the values that this block gives", context.yields, operands)?,
            Trait::HasOnlyGraphRegion => return Err(format!("`{op}` cannot stand among instructions")),
            _ => {}
        }
    }
    let is_private = match op.info().effect {
        Effect::Pure | Effect::Checked | Effect::Read => operands.iter().all(|it| it.matrix().is_none()),
        Effect::Control => !matches!(op, Op::Return | Op::Unreachable),
        _ => *op == Op::Var,
    };
    match op {
        Op::Break | Op::Continue => match context.carried {
            Some(carried) => expect_types(&format!("the values of `{op}`"), carried, operands),
            None => Err(format!("`{op}` must stand in the body of a loop")),
        },
        Op::ClusterDim if context.depth > 0 => {
            Err(format!("`{op}` cannot stand directly inside `{}`", context.parent))
        }
        Op::Local | Op::Matrix if !context.parent.has(Trait::AutomaticAllocationScope) => {
            Err(format!("`{op}` cannot stand directly inside `{}`", context.parent))
        }
        _ if !context.parallel && !is_private => Err(format!("`{op}` cannot stand inside `matrix_map`")),
        Op::While
            if instruction
                .regions
                .first()
                .and_then(|it| it.body.last())
                .is_some_and(|it| it.op != Op::Yield) =>
        {
            Err("a `while`'s condition must end by giving a bool".into())
        }
        _ => Ok(()),
    }
}
