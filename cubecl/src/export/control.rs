//! Branches and loops. CubeCL's regions take and give no values, so those go through variables.

use cubecl_core::prelude::*;
use cubecl_ir::prelude::Value;
use refcube_ir::op::Effect;
use refcube_ir::{Attribute, ConstantScalarValue, ElemType, Instruction, Op, Region, Variable};

use super::kernel::{Exporter, load, store};
use super::table::apply;
use super::types::{literal, repeated, their_type};
use super::values::select;

/// Whether a `while` can keep its condition in CubeCL's, which hands nothing on and runs once more after a `break`.
fn has_plain_condition(Instruction { results, regions, .. }: &Instruction) -> bool {
    let condition = &regions[0].body;
    let defined: Vec<&Variable> = condition.iter().flat_map(|it| &it.results).collect();
    let mut is_plain = results.is_empty()
        && condition.iter().all(|it| it.op.info().effect == Effect::Pure)
        && defined.iter().all(|it| it.is_single_assignment());
    regions[1].walk(&mut |it| is_plain &= !it.operands.iter().any(|operand| defined.contains(&operand)));
    is_plain
}

impl Exporter<'_> {
    /// Exports `region`, whose `yield` assigns to `yielded`.
    pub(super) fn region(&mut self, scope: &Scope, region: &Region, yielded: &[Value]) {
        let last = self.statements(scope, region);
        let targets =
            if last.op == Op::Break { self.loops.last().map_or(&[][..], Vec::as_slice) } else { yielded };
        self.assign(scope, targets, &last.operands);
        match last.op {
            Op::Break => break_expand(scope),
            Op::Return => return_expand(scope),
            Op::Unreachable => unreachable_unchecked::expand(scope),
            _ => {}
        }
    }

    fn assign(&self, scope: &Scope, targets: &[Value], sources: &[Variable]) {
        targets.iter().zip(self.values(scope, sources)).for_each(|(&to, value)| store(scope, to, value));
    }

    fn define_all(&mut self, scope: &Scope, variables: &[Variable], cells: &[Value]) {
        variables.iter().zip(cells).for_each(|(it, &cell)| self.define(scope, it, load(scope, cell)));
    }

    pub(super) fn control(&mut self, scope: &Scope, instruction: &Instruction) {
        let Instruction { op, operands, results, regions, .. } = instruction;
        let cells: Vec<Value> = (results.iter().map(|it| it.ty))
            .map(|ty| {
                let cell = scope.create_local_mut(their_type(scope, ty), None);
                store(scope, cell, repeated(scope, ty, 0));
                cell
            })
            .collect();
        match op {
            Op::If => {
                let condition = self.value(scope, &operands[0]).into();
                if_else_expand(scope, condition, |scope| self.region(scope, &regions[0], &cells))
                    .or_else(scope, |scope| self.region(scope, &regions[1], &cells));
            }
            Op::Switch => {
                let switch = match operands[0].ty.elem() {
                    ElemType::I8 => Self::switch::<i8>,
                    ElemType::I16 => Self::switch::<i16>,
                    ElemType::I32 => Self::switch::<i32>,
                    ElemType::I64 => Self::switch::<i64>,
                    ElemType::U8 => Self::switch::<u8>,
                    ElemType::U16 => Self::switch::<u16>,
                    ElemType::U32 => Self::switch::<u32>,
                    _ => Self::switch::<u64>,
                };
                switch(self, scope, instruction, &cells);
            }
            _ => {
                self.assign(scope, &cells, instruction.carried());
                self.loops.push(cells.clone());
                match op {
                    Op::For if operands[0].ty.elem().is_signed_int() => {
                        self.count::<i32>(scope, instruction, &cells)
                    }
                    Op::For => self.count::<u32>(scope, instruction, &cells),
                    _ => self.repeat(scope, instruction, &cells),
                }
                self.loops.pop();
            }
        }
        self.define_all(scope, results, &cells);
    }

    fn switch<I: Int>(&mut self, scope: &Scope, instruction: &Instruction, cells: &[Value]) {
        let Instruction { operands, regions, attribute, .. } = instruction;
        let cases = if let Attribute::Cases(cases) = attribute { &cases[..] } else { &[] };
        let (mut subject, elem) = (self.value(scope, &operands[0]), operands[0].ty.elem());
        let number = |&bits| ConstantScalarValue { elem, bits };
        // An arm takes one value, and two copies of it would split a plane.
        for (first, others) in cases.iter().filter_map(|case| case.split_first()) {
            for other in others {
                let is_other = apply(scope, Op::Eq, elem, &[subject, literal(scope, number(other))]);
                subject = select(scope, is_other, literal(scope, number(first)), subject);
            }
        }
        let mut switch = switch_expand::<I>(scope, subject.into(), |scope| {
            self.region(scope, &regions[cases.len()], cells)
        });
        for (first, region) in cases.iter().zip(regions).filter_map(|(case, it)| Some((case.first()?, it))) {
            let value = I::from_int_128(number(first).as_int());
            switch = switch.case(scope, value, |scope| self.region(scope, region, cells));
        }
        switch.finish(scope);
    }

    /// Only the signedness of `I` counts: values carry their own types.
    fn count<I>(&mut self, scope: &Scope, instruction: &Instruction, cells: &[Value])
    where
        SteppedRangeExpand<I>: Iterable<Item = NativeExpand<I>>,
        I: Int,
    {
        let (operands, body) = (&instruction.operands, &instruction.regions[0]);
        let (bounds, ty) = (&operands[..operands.len() - cells.len()], operands[0].ty);
        let [start, end] = [0, 1].map(|at| self.value(scope, &bounds[at]));
        let step = bounds.get(2).map_or_else(|| repeated(scope, ty, 1), |step| self.value(scope, step));
        let known = |at: usize| bounds[at].constant().map(ConstantScalarValue::as_int);
        let may_wrap = bounds.len() > 2
            && known(1)
                .zip(known(2))
                .is_none_or(|(end, step)| !ty.elem().int_range().contains(&(end + step)));
        let range = range_stepped::expand::<I>(scope, start.into(), end.into(), step.into());
        for_expand(scope, range, false, |scope, counter| {
            let counter = counter.expand.value(scope);
            self.define(scope, &body.arguments[0], counter);
            self.define_all(scope, &body.arguments[1..], cells);
            self.region(scope, body, cells);
            // CubeCL's counter would wrap, and the loop might never end.
            if may_wrap && body.body.last().is_some_and(|last| last.op == Op::Yield) {
                let last = apply(scope, Op::SaturatingSub, ty.elem(), &[end, step]);
                if_expand(scope, apply(scope, Op::Ge, ty.elem(), &[counter, last]).into(), break_expand);
            }
        });
    }

    fn repeat(&mut self, scope: &Scope, instruction: &Instruction, cells: &[Value]) {
        let (first, body) = (&instruction.regions[0], &instruction.regions[instruction.regions.len() - 1]);
        let is_while = instruction.op == Op::While;
        let is_plain = is_while && has_plain_condition(instruction);
        let builder = WhileBuilder::new(scope, |scope| match is_plain {
            true => {
                let last = self.statements(scope, first);
                self.value(scope, &last.operands[0]).into()
            }
            false => scope.const_bool(true).into(),
        });
        let mut may_return = false;
        builder.with_body(scope, |scope| {
            self.define_all(scope, &first.arguments, cells);
            if is_while && !is_plain {
                let yielded = &self.statements(scope, first).operands;
                let is_over = apply(scope, Op::Not, ElemType::Bool, &[self.value(scope, &yielded[0])]);
                if_expand(scope, is_over.into(), |scope| {
                    self.assign(scope, cells, &yielded[1..]);
                    break_expand(scope);
                });
            }
            self.region(scope, body, cells);
            may_return = scope.expand_state().may_return;
        });
        // CubeCL forgets this, and a unit that had returned would go on to code that nobody has checked.
        if may_return {
            scope.expand_state_mut().may_return = true;
            scope.set_may_return(std::slice::from_ref(scope));
        }
    }
}
