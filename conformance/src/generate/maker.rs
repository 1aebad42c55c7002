//! A program that is being made: its regions, the values in scope, and the choice of statements.

use std::mem::{replace, take};

use refcube_ir::op::{Effect, infer};
use refcube_ir::{
    Attribute, Builtin, Case, ConstantArray, Id, Instruction, Kernel, Location, Module, Op, Region, Type,
    Variable, VariableKind, pass,
};

use super::Settings;
use super::arrays::Array;
use super::choices::Choices;
use super::params::{MOST_PARAMS, Params};
use super::plan::Plan;
use super::profile::Profile;
use crate::Program;

const KERNEL: &str = "random";

/// What surrounds the statement that is being made.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub depth: u32,
    /// Whether every unit of the cube is here.
    pub is_together: bool,
    pub is_in_loop: bool,
    /// What `break` and `continue` take, if they may stand here.
    pub jump: Option<[Option<Type>; 2]>,
}

#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// Whether something has read it since it was last assigned.
    pub is_read: bool,
    /// Whether it is the same in every unit of a cube.
    pub is_uniform: bool,
}

/// Makes a statement, or gives up.
type Statement<'a> = fn(&mut Maker<'a>) -> Option<()>;

pub struct Maker<'a> {
    pub choices: Choices<'a>,
    pub profile: &'a Profile,
    pub settings: &'a Settings,
    pub plan: Plan,
    pub params: Params,
    pub constants: Vec<ConstantArray>,
    pub shared_bytes: u64,
    /// By id. The first ids are kept for parameters.
    pub names: Vec<String>,
    pub facts: Vec<Facts>,
    /// Stands before the body, so that every statement can use it.
    pub preamble: Vec<Instruction>,
    pub block: Vec<Instruction>,
    pub place: Place,
    /// The defined values in scope.
    pub pool: Vec<Variable>,
    /// The arrays in scope whose items are all written.
    pub arrays: Vec<Array>,
    /// Each kind of statement that this program has, as often as it is to be drawn.
    statements: Vec<Statement<'a>>,
    ops: u32,
    line: u32,
}

impl<'a> Maker<'a> {
    /// Each with its weight, and the odds against a program having it at all. Programs that differ in what
    /// they lack reach more combinations than programs that all have everything.
    const STATEMENTS: [(Statement<'a>, usize, u32); 17] = [
        (Self::compute, 24, 1),
        (Self::chain, 3, 1),
        (Self::declare, 2, 1),
        (Self::assign, 3, 1),
        (Self::branch, 3, 1),
        (Self::access, 3, 1),
        (Self::switch, 1, 2),
        (Self::repeat, 3, 2),
        (Self::local_array, 1, 3),
        (Self::plane_op, 4, 3),
        (Self::exchange, 2, 4),
        (Self::atomics, 2, 4),
        (Self::revisit, 1, 6),
        (Self::oddity, 1, 3),
        (Self::print, 1, 40),
        (Self::matrices, 1, 12),
        (Self::wait, 1, 4),
    ];

    pub fn new(bytes: &'a [u8], profile: &'a Profile, settings: &'a Settings) -> Self {
        let mut choices = Choices::new(bytes);
        let plan = Plan::new(&mut choices, profile);
        let drawn = Self::STATEMENTS.into_iter().filter(|&(.., odds)| choices.one_in(odds));
        let statements =
            drawn.flat_map(|(statement, weight, _)| std::iter::repeat_n(statement, weight)).collect();
        let room = MOST_PARAMS + 2 * settings.ops as usize;
        let (mut names, mut facts) = (Vec::with_capacity(room), Vec::with_capacity(room));
        names.resize(MOST_PARAMS, String::new());
        facts.resize(MOST_PARAMS, Facts::default());
        Self {
            place: Place { is_together: !plan.returns, ..Place::default() },
            choices,
            profile,
            settings,
            plan,
            params: Params::default(),
            constants: Vec::new(),
            shared_bytes: 0,
            names,
            facts,
            preamble: Vec::new(),
            block: Vec::new(),
            pool: Vec::new(),
            arrays: Vec::new(),
            statements,
            ops: 0,
            line: 0,
        }
    }

    pub fn program(mut self) -> Program {
        let body = self.region(self.place, Vec::new(), |m| {
            m.statements(4 * m.settings.ops);
            // So that even the shortest has something to compare.
            m.store(m.builtin(Builtin::UnitPos));
            Some((Op::Return, Vec::new()))
        });
        self.preamble.extend(body.expect("every profile has `return`").body);
        let Plan { cubes, cube_dim, plane_dim, index_type, .. } = self.plan;
        let body = Region { arguments: self.params.variables, body: self.preamble };
        let mut kernel = Kernel {
            name: KERNEL.into(),
            index_type,
            body,
            names: self.names,
            location: Location::default(),
        };
        let has_versions =
            [Op::Copy, Op::Undefined, Op::Yield].iter().all(|&op| self.profile.has_throughout(op));
        if has_versions && self.choices.one_in(6) {
            pass::to_versioned(&mut kernel);
        }
        let module = Module { constants: self.constants, kernels: vec![kernel], sources: Vec::new() };
        let case = Case {
            cubes,
            cube_dim,
            plane_dim: Some(plane_dim),
            arguments: self.params.data,
            ..Case::new(KERNEL)
        };
        module.verify().and_then(|module| Program::new(module, case)).expect("generated kernels are valid")
    }

    /// Up to `count` statements, while there is room for more ops.
    pub fn statements(&mut self, count: u32) {
        for _ in 0..count {
            if self.choices.is_spent() || self.ops + self.settings.ops / 10 >= self.settings.ops {
                return;
            }
            let before = (self.block.len(), self.pool.len(), self.arrays.len(), self.ops);
            if self.choices.among(&self.statements).and_then(|statement| statement(self)).is_none() {
                self.block.truncate(before.0);
                self.pool.truncate(before.1);
                self.arrays.truncate(before.2);
                self.ops = before.3;
            }
        }
    }

    /// `build` gives the terminator and its operands.
    pub fn region(
        &mut self,
        place: Place,
        arguments: Vec<Variable>,
        build: impl FnOnce(&mut Self) -> Option<(Op, Vec<Variable>)>,
    ) -> Option<Region> {
        let (outer_block, outer_place) = (take(&mut self.block), replace(&mut self.place, place));
        let (values, arrays) = (self.pool.len(), self.arrays.len());
        let ended = build(self).and_then(|(op, operands)| {
            self.mark_read(&operands);
            for at in values..self.pool.len() {
                if self.is_unread(&self.pool[at]) {
                    self.store(self.pool[at]);
                }
            }
            self.ops -= u32::from(op == Op::Yield && operands.is_empty()).min(self.ops);
            self.effect(op, &operands)
        });
        self.pool.truncate(values);
        self.arrays.truncate(arrays);
        self.place = outer_place;
        let body = replace(&mut self.block, outer_block);
        ended.map(|()| Region { arguments, body })
    }

    /// Whether to leave out a guard here.
    pub fn slips(&mut self) -> bool {
        self.settings.may_fault && self.choices.one_in(16)
    }

    pub fn builtin(&self, builtin: Builtin) -> Variable {
        builtin.variable(self.plan.index_type)
    }

    pub fn fresh(&mut self, kind: impl FnOnce(Id) -> VariableKind, ty: Type) -> Variable {
        self.names.push(String::new());
        self.facts.push(Facts::default());
        Variable::new(kind(self.names.len() as Id - 1), ty)
    }

    pub fn temporary(&mut self, ty: Type) -> Variable {
        self.fresh(|id| VariableKind::LocalConst { id }, ty)
    }

    pub fn facts_of(&mut self, variable: &Variable) -> Option<&mut Facts> {
        variable.kind.id().map(|id| &mut self.facts[id as usize])
    }

    pub fn is_unread(&self, variable: &Variable) -> bool {
        variable.kind.id().is_some_and(|id| !self.facts[id as usize].is_read)
    }

    pub fn is_uniform(&self, variable: &Variable) -> bool {
        use Builtin::*;
        match variable.kind {
            VariableKind::Builtin(it) => {
                !matches!(it.split().0, UnitPos | AbsolutePos | PlanePos | UnitPosPlane)
            }
            VariableKind::ConstantScalar(_) | VariableKind::GlobalScalar(_) => true,
            kind => kind.id().is_some_and(|id| self.facts[id as usize].is_uniform),
        }
    }

    pub fn mark_read(&mut self, variables: &[Variable]) {
        variables.iter().for_each(|it| self.facts_of(it).into_iter().for_each(|facts| facts.is_read = true));
    }

    /// Appends an instruction, if the backend has it. Each has a line of its own, by which reports tell them apart.
    pub fn push(&mut self, op: Op, operands: &[Variable], results: &[Variable]) -> Option<&mut Instruction> {
        self.line += 1;
        let location = Location { line: self.line, column: 1, ..Location::default() };
        let instruction = Instruction::new(op, operands.into(), results.into(), location);
        if !self.profile.allows(&instruction) {
            return None;
        }
        self.mark_read(operands);
        self.ops += 1;
        self.block.push(instruction);
        self.block.last_mut()
    }

    pub fn effect(&mut self, op: Op, operands: &[Variable]) -> Option<()> {
        self.push(op, operands, &[]).map(drop)
    }

    pub fn op(&mut self, op: Op, operands: &[Variable]) -> Option<Variable> {
        self.op_as(op, None, operands)
    }

    /// `None` too where the op table has no such op at these types.
    pub fn op_as(&mut self, op: Op, stated: Option<Type>, operands: &[Variable]) -> Option<Variable> {
        let ty = infer(op, operands, stated, self.plan.index_type).ok()??;
        let kind = |id| match operands.iter().find_map(Variable::matrix) {
            Some(mat) => VariableKind::Matrix { id, mat },
            None if op.makes_slice() => VariableKind::Slice { id },
            None => VariableKind::LocalConst { id },
        };
        let result = self.fresh(kind, ty);
        self.facts_of(&result)?.is_uniform =
            op.info().effect == Effect::Pure && operands.iter().all(|it| self.is_uniform(it));
        self.push(op, operands, &[result]).map(|_| result)
    }

    /// Appends an op with regions, and gives its results to later statements.
    pub fn control(
        &mut self,
        op: Op,
        operands: &[Variable],
        types: &[Type],
        regions: Vec<Region>,
        attribute: Attribute,
    ) -> Option<()> {
        let results: Vec<Variable> = types.iter().map(|&ty| self.temporary(ty)).collect();
        let instruction = self.push(op, operands, &results)?;
        (instruction.regions, instruction.attribute) = (regions, attribute);
        self.pool.extend(results);
        Some(())
    }

    /// Gives a value to later statements.
    pub fn keep(&mut self, value: Option<Variable>) -> Option<()> {
        value.map(|value| self.pool.push(value))
    }
}
