//! Appends instructions to a kernel whose parameters are not yet known.
//!
//! Methods take `&self`, so that calls nest. The first mistake is kept, so that none needs a `?`.

use std::cell::RefCell;

use refcube_ir::op::infer;
use refcube_ir::{
    Attribute, Builtin, ConstantScalarValue, ElemType, Id, Instruction, Kernel, Location, Matrix, Op, Region,
    Trait, Type, Variable, VariableKind, limits,
};

pub struct Emitter {
    pub index_type: ElemType,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    names: Vec<String>,
    /// Shared memory lives as long as the cube, wherever CubeCL declares it.
    shared: Vec<Instruction>,
    block: Vec<Instruction>,
    depth: usize,
    mistake: Option<String>,
}

fn instruction(op: Op, operands: &[Variable], result: Option<Variable>) -> Instruction {
    Instruction::new(op, operands.into(), result.into_iter().collect(), Location::default())
}

/// A literal integer.
pub fn literal(elem: ElemType, value: impl Into<i128>) -> Variable {
    ConstantScalarValue::from_int(elem, value.into()).into()
}

impl Emitter {
    pub fn new(index_type: ElemType) -> Self {
        Self { index_type, state: RefCell::default() }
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
        let State { names, mut shared, block, .. } = self.state.into_inner();
        shared.extend(block);
        let body = Region { arguments: Vec::new(), body: shared };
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

    fn push(&self, instruction: Instruction) {
        if !self.has_ended() {
            self.state.borrow_mut().block.push(instruction);
        }
    }

    fn emit(&self, op: Op, stated: Option<Type>, operands: &[Variable], attribute: Attribute) -> Variable {
        let ty = infer(op, operands, stated, self.index_type).map_err(|why| self.fail(why)).ok().flatten();
        let result = ty.map(|ty| match op {
            Op::Slice | Op::View => self.fresh("", |id| VariableKind::Slice { id }, ty),
            _ => self.temporary(ty),
        });
        self.push(Instruction { attribute, ..instruction(op, operands, result) });
        result.unwrap_or(0u32.into())
    }

    pub fn op(&self, op: Op, operands: &[Variable]) -> Variable {
        let is =
            |at: usize, bits| operands.get(at).and_then(Variable::constant).is_some_and(|it| it.bits == bits);
        // CubeCL's offsets and flags would otherwise clutter the lines that reports quote.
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
        self.op(op, &[left, literal(left.ty.elem(), right)])
    }

    pub fn op_as(&self, op: Op, ty: impl Into<Type>, operand: Variable) -> Variable {
        let ty = ty.into();
        if operand.ty == ty { operand } else { self.emit(op, Some(ty), &[operand], Attribute::None) }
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
        literal(self.index_type, value as u64)
    }

    pub fn to_index(&self, value: Variable) -> Variable {
        self.op_as(Op::Cast, self.index_type, value)
    }

    pub fn element(&self, vector: Variable, at: u32) -> Variable {
        if vector.ty.width() == 1 { vector } else { self.op(Op::Extract, &[vector, at.into()]) }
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
        self.push(instruction(Op::Var, first.as_slice(), Some(variable)));
        variable
    }

    pub fn assign(&self, target: Variable, value: Variable) {
        self.push(instruction(Op::Copy, &[value], Some(target)));
    }

    pub fn local(&self, item: Type, length: u32) -> Variable {
        let array = self.fresh("local_array", |id| VariableKind::LocalArray { id, length }, item);
        self.push(instruction(Op::Local, &[], Some(array)));
        array
    }

    pub fn shared(&self, name: &str, item: Type, length: u32, alignment: usize) -> Variable {
        let array = self.fresh(name, |id| VariableKind::SharedMemory { id, length }, item);
        let attribute =
            if alignment > 16 { Attribute::Align(alignment.min(1024) as u32) } else { Attribute::None };
        self.state
            .borrow_mut()
            .shared
            .push(Instruction { attribute, ..instruction(Op::Shared, &[], Some(array)) });
        array
    }

    pub fn matrix(&self, elem: ElemType, mat: Matrix) -> Variable {
        let fragment = self.fresh("fragment", |id| VariableKind::Matrix { id, mat }, elem.into());
        self.push(instruction(Op::Matrix, &[], Some(fragment)));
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
            std::mem::replace(&mut state.block, block)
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
        self.push(Instruction { regions, attribute, ..instruction(op, operands, None) });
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
        self.push(Instruction { regions, ..instruction(Op::If, &[condition], Some(result)) });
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
        let [zero, one] = [0, 1].map(|number| literal(count.ty.elem(), number));
        self.for_([zero, count, one], body);
    }

    pub fn while_(&self, condition: impl FnOnce() -> Option<Variable>, body: impl FnOnce()) {
        let regions = vec![self.region(&[], condition), self.statements(&[], body)];
        self.control(Op::While, &[], regions, Attribute::None);
    }
}
