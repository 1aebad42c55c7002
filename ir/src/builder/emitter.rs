//! Appends instructions to a kernel, for the code that translates into the IR or expands its ops.
//!
//! Methods take `&self`, so that calls nest. The first mistake is kept, so that none needs a `?`.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::cell::{Cell, RefCell};

use crate::op::infer;
use crate::{
    Attribute, Builtin, ConstantScalarValue, ElemType, Id, Instruction, Kernel, Location, Matrix,
    MatrixIdent, Op, Region, Trait, Type, Variable, VariableKind, limits,
};

#[doc(hidden)]
pub struct Emitter {
    pub index_type: ElemType,
    /// Of the instructions that follow.
    pub location: Cell<Location>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    names: Vec<String>,
    /// The declarations that go before all else.
    hoisted: Vec<Instruction>,
    block: Vec<Instruction>,
    depth: usize,
    mistake: Option<String>,
}

#[doc(hidden)]
impl Emitter {
    /// `names` are those of the variables that the kernel has already.
    pub fn new(index_type: ElemType, names: Vec<String>) -> Self {
        Self { index_type, location: Cell::default(), state: State { names, ..State::default() }.into() }
    }

    fn instruction(&self, op: Op, operands: &[Variable], result: Option<Variable>) -> Instruction {
        Instruction::new(op, operands.into(), result.into_iter().collect(), self.location.get())
    }

    pub fn fail(&self, why: String) {
        self.state.borrow_mut().mistake.get_or_insert(why);
    }

    pub fn take_mistake(&self) -> Option<String> {
        self.state.borrow_mut().mistake.take()
    }

    /// The kernel so far, without parameters.
    pub fn into_kernel(self) -> Kernel {
        self.effect(Op::Return, &[]);
        let State { names, mut hoisted, block, .. } = self.state.into_inner();
        hoisted.extend(block);
        let body = Region { arguments: Vec::new(), body: hoisted };
        Kernel {
            name: String::new(),
            index_type: self.index_type,
            body,
            names,
            location: Location::default(),
        }
    }

    pub fn fresh(&self, name: &str, kind: impl FnOnce(Id) -> VariableKind, ty: Type) -> Variable {
        let names = &mut self.state.borrow_mut().names;
        names.push(name.into());
        Variable::new(kind(names.len() as Id - 1), ty)
    }

    pub fn temporary(&self, ty: Type) -> Variable {
        self.fresh("", |id| VariableKind::LocalConst { id }, ty)
    }

    pub fn name_of(&self, variable: Variable) -> String {
        variable.kind.id().map(|id| self.state.borrow().names[id as usize].clone()).unwrap_or_default()
    }

    pub fn rename(&self, variable: Variable, name: &str) {
        if let Some(id) = variable.kind.id() {
            self.state.borrow_mut().names[id as usize] = name.into();
        }
    }

    /// Whether the open block has its terminator, so that nothing more can run in it.
    pub fn has_ended(&self) -> bool {
        self.state.borrow().block.last().is_some_and(|last| last.op.has(Trait::Terminator))
    }

    pub fn push(&self, instruction: Instruction) {
        if !self.has_ended() {
            self.state.borrow_mut().block.push(instruction);
        }
    }

    fn emit(&self, op: Op, stated: Option<Type>, operands: &[Variable], attribute: Attribute) -> Variable {
        let ty = infer(op, operands, stated, self.index_type).map_err(|why| self.fail(why)).ok().flatten();
        let result = ty.map(|ty| match op.makes_slice() {
            true => self.fresh("", |id| VariableKind::Slice { id }, ty),
            false => self.temporary(ty),
        });
        self.push(Instruction { attribute, ..self.instruction(op, operands, result) });
        result.unwrap_or(0u32.into())
    }

    pub fn op(&self, op: Op, operands: &[Variable]) -> Variable {
        let is =
            |at: usize, bits| operands.get(at).and_then(Variable::constant).is_some_and(|it| it.bits == bits);
        // Offsets and flags would otherwise clutter the lines that reports quote.
        let neutral = match operands {
            [a, b] if a.ty != b.ty || a.ty.elem().is_float() => None,
            [first, _] if op == Op::And && first.ty == Type::BOOL => Some(1),
            [_, _] if op == Op::Add => Some(0),
            [_, _] if op == Op::Mul => Some(1),
            _ => None,
        };
        match neutral.and_then(|bits| (0..2).find(|&at| is(at, bits))) {
            Some(at) => operands[1 - at],
            None => self.emit(op, None, operands, Attribute::None),
        }
    }

    /// An op between an integer and a literal of its type.
    pub fn with(&self, op: Op, left: Variable, right: impl Into<i128>) -> Variable {
        self.op(op, &[left, Variable::integer(left.ty.elem(), right)])
    }

    pub fn op_stating(&self, op: Op, ty: Type, operands: &[Variable]) -> Variable {
        self.emit(op, Some(ty), operands, Attribute::None)
    }

    /// A conversion, unless `operand` has that type.
    pub fn op_as(&self, op: Op, ty: impl Into<Type>, operand: Variable) -> Variable {
        let ty = ty.into();
        if operand.ty == ty { operand } else { self.op_stating(op, ty, &[operand]) }
    }

    pub fn effect(&self, op: Op, operands: &[Variable]) {
        self.op_with(op, operands, Attribute::None);
    }

    pub fn op_with(&self, op: Op, operands: &[Variable], attribute: Attribute) -> Variable {
        self.emit(op, None, operands, attribute)
    }

    pub fn builtin(&self, builtin: Builtin) -> Variable {
        builtin.variable(self.index_type)
    }

    /// A literal of the index type.
    pub fn index(&self, value: usize) -> Variable {
        Variable::integer(self.index_type, value as u64)
    }

    pub fn to_index(&self, value: Variable) -> Variable {
        self.op_as(Op::Cast, self.index_type, value)
    }

    pub fn element(&self, vector: Variable, at: u32) -> Variable {
        if vector.ty.width() == 1 { vector } else { self.op(Op::Extract, &[vector, at.into()]) }
    }

    pub fn elements(&self, vector: Variable) -> Vec<Variable> {
        (0..vector.ty.width()).map(|at| self.element(vector, at)).collect()
    }

    /// The row and column of a unit's `nth` element in an `mma` of `elem`. Four neighbouring units share a line.
    pub fn place_in_product(
        &self,
        ident: MatrixIdent,
        elem: ElemType,
        unit: Variable,
        nth: Variable,
    ) -> [Variable; 2] {
        let run = if ident == MatrixIdent::Accumulator { 2 } else { 32 / elem.size_bits().min(32) as u32 };
        let split = |number, by: u32| [Op::Div, Op::Rem].map(|op| self.with(op, number, by));
        let ([line, quarter], [register, within]) = (split(unit, 4), split(nth, run));
        let along = self.scaled_sum(quarter, run, within);
        if ident == MatrixIdent::B {
            return [self.scaled_sum(register, 4 * run, along), line];
        }
        let [right, lower] = split(register, 2);
        [self.scaled_sum(lower, 8, line), self.scaled_sum(right, 4 * run, along)]
    }

    /// `major * size + minor`.
    pub fn scaled_sum(&self, major: Variable, size: u32, minor: Variable) -> Variable {
        self.op(Op::Add, &[self.with(Op::Mul, major, size), minor])
    }

    pub fn join(&self, parts: &[Variable]) -> Variable {
        if let [only] = parts { *only } else { self.op(Op::Vector, parts) }
    }

    pub fn zero(&self, ty: Type) -> Variable {
        let zero = ConstantScalarValue { elem: ty.storage().carrier(), bits: 0 };
        self.op_as(Op::Splat, ty, self.op_as(Op::Reinterpret, ty.with_width(1), zero.into()))
    }

    pub fn var(&self, ty: Type, first: Option<Variable>) -> Variable {
        let variable = self.fresh("", |id| VariableKind::LocalMut { id }, ty);
        self.push(self.instruction(Op::Var, first.as_slice(), Some(variable)));
        variable
    }

    pub fn assign(&self, target: Variable, value: Variable) {
        self.push(self.instruction(Op::Copy, &[value], Some(target)));
    }

    pub fn local(&self, item: Type, length: u32) -> Variable {
        let array = self.fresh("local_array", |id| VariableKind::LocalArray { id, length }, item);
        self.push(self.instruction(Op::Local, &[], Some(array)));
        array
    }

    pub fn shared(&self, name: &str, item: Type, length: u32, alignment: usize) -> Variable {
        let array = self.fresh(name, |id| VariableKind::SharedMemory { id, length }, item);
        let attribute =
            if alignment > 16 { Attribute::Align(alignment.min(1024) as u32) } else { Attribute::None };
        self.hoist(Instruction { attribute, ..self.instruction(Op::Shared, &[], Some(array)) });
        array
    }

    /// Puts a declaration at the start of the kernel.
    pub fn hoist(&self, declaration: Instruction) {
        self.state.borrow_mut().hoisted.push(declaration);
    }

    pub fn matrix(&self, elem: ElemType, mat: Matrix) -> Variable {
        let fragment = self.fresh("fragment", |id| VariableKind::Matrix { id, mat }, elem.into());
        self.push(self.instruction(Op::Matrix, &[], Some(fragment)));
        fragment
    }

    /// A region that yields what `build` gives, unless it ends in another way.
    pub fn region(&self, arguments: &[Variable], build: impl FnOnce() -> Option<Variable>) -> Region {
        if self.state.borrow().depth >= limits::NESTING {
            self.fail(format!("blocks nest more than {} deep", limits::NESTING));
            return Region::default();
        }
        let swap = |block, step| {
            let mut state = self.state.borrow_mut();
            state.depth = state.depth.wrapping_add_signed(step);
            core::mem::replace(&mut state.block, block)
        };
        let outer = swap(Vec::new(), 1);
        self.effect(Op::Yield, build().as_slice());
        Region { arguments: arguments.into(), body: swap(outer, -1) }
    }

    pub fn statements(&self, arguments: &[Variable], build: impl FnOnce()) -> Region {
        self.region(arguments, || {
            build();
            None
        })
    }

    pub fn control(&self, op: Op, operands: &[Variable], regions: Vec<Region>, attribute: Attribute) {
        self.push(Instruction { regions, attribute, ..self.instruction(op, operands, None) });
    }

    pub fn if_(&self, condition: Variable, then: impl FnOnce()) {
        let regions = vec![self.statements(&[], then), self.statements(&[], || {})];
        self.control(Op::If, &[condition], regions, Attribute::None);
    }

    /// What `then` gives where `condition` holds, which is the only place that it runs.
    pub fn if_or(
        &self,
        condition: Variable,
        then: impl FnOnce() -> Variable,
        otherwise: Variable,
    ) -> Variable {
        let regions = vec![self.region(&[], || Some(then())), self.region(&[], || Some(otherwise))];
        let result = self.temporary(otherwise.ty);
        self.push(Instruction { regions, ..self.instruction(Op::If, &[condition], Some(result)) });
        result
    }

    /// Of start, end and step.
    pub fn for_(&self, bounds: [Variable; 3], body: impl FnOnce(Variable)) {
        let counter = self.temporary(bounds[0].ty);
        let region = self.statements(&[counter], || body(counter));
        let steps = usize::from(bounds[2].constant().is_none_or(|step| step.bits != 1));
        self.control(Op::For, &bounds[..2 + steps], vec![region], Attribute::Segments([2, steps as u32, 0]));
    }

    /// Counts from 0.
    pub fn repeat(&self, count: Variable, body: impl FnOnce(Variable)) {
        let [zero, one] = [0, 1].map(|number| Variable::integer(count.ty.elem(), number));
        self.for_([zero, count, one], body);
    }

    pub fn while_(&self, condition: impl FnOnce() -> Option<Variable>, body: impl FnOnce()) {
        let regions = vec![self.region(&[], condition), self.statements(&[], body)];
        self.control(Op::While, &[], regions, Attribute::None);
    }
}
