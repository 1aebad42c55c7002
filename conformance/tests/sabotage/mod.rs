//! A backend that miscompiles: the interpreter, behind a pass with a fault in it.
#![allow(dead_code)]

use std::collections::HashMap;

use refcube_interp::{Checks, Interpreter, Options};
use refcube_ir::op::infer;
use refcube_ir::{
    Backend, Builtin, ConstantScalarValue, DeviceInfo, ElemType, Error, Instruction, Launch, Op, Outcome,
    Prepared, Region, Type, Variable, VariableKind, VerifiedKernel,
};

/// Looks at one instruction, and changes it or gives up.
pub type Fault = fn(&mut Site<'_>) -> Option<()>;

pub struct Saboteur {
    fault: Fault,
    interpreter: Interpreter,
}

impl Saboteur {
    pub fn new(fault: Fault) -> Self {
        Self {
            fault,
            interpreter: Interpreter::new(Options {
                checks: Checks::Bounds,
                fuel: 1 << 20,
                ..Options::default()
            }),
        }
    }
}

impl Backend for Saboteur {
    fn device(&self) -> &DeviceInfo {
        self.interpreter.device()
    }

    fn prepare(&self, kernel: VerifiedKernel<'_>) -> Result<Box<dyn Prepared>, Error> {
        let mut module = kernel.isolate().into_module();
        let (copy, makers, around) = (&mut module.kernels[0], HashMap::new(), Vec::new());
        let it = Instruction::new(Op::Kernel, Vec::new(), Vec::new(), kernel.location);
        let mut site = Site {
            it,
            before: Vec::new(),
            around,
            makers,
            names: &mut copy.names,
            index_type: kernel.index_type,
        };
        site.region(&mut copy.body, self.fault);
        let module = module.verify().expect("a fault leaves a kernel valid");
        Ok(Box::new(Silent(self.interpreter.prepare(module.kernel(&kernel.name)?)?)))
    }
}

/// As on a GPU, only the outputs tell.
struct Silent(Box<dyn Prepared>);

impl Prepared for Silent {
    fn launch(&self, launch: Launch<'_>) -> Result<Outcome, Error> {
        self.0.launch(launch).map(|outcome| Outcome { findings: Vec::new(), ..outcome })
    }
}

pub struct Site<'a> {
    pub it: Instruction,
    /// The instructions before it in its region.
    pub before: Vec<Instruction>,
    /// Each op around it, outermost first, with the arguments of its first region.
    pub around: Vec<(Op, Vec<Variable>)>,
    makers: HashMap<Variable, (Op, Vec<Variable>)>,
    names: &'a mut Vec<String>,
    index_type: ElemType,
}

impl Site<'_> {
    fn region(&mut self, region: &mut Region, fault: Fault) {
        let outer = std::mem::take(&mut self.before);
        for mut instruction in std::mem::take(&mut region.body) {
            if let Some(first) = instruction.regions.first() {
                self.around.push((instruction.op, first.arguments.clone()));
                instruction.regions.iter_mut().for_each(|inner| self.region(inner, fault));
                self.around.pop();
            }
            let fixed =
                instruction.operands.iter().all(|it| !matches!(it.kind, VariableKind::LocalMut { .. }));
            let made = instruction
                .results
                .first()
                .filter(|it| fixed && !matches!(it.kind, VariableKind::LocalMut { .. }));
            self.makers.extend(made.map(|&result| (result, (instruction.op, instruction.operands.clone()))));
            std::mem::swap(&mut self.it, &mut instruction);
            fault(self);
            std::mem::swap(&mut self.it, &mut instruction);
            self.before.push(instruction);
        }
        region.body = std::mem::replace(&mut self.before, outer);
    }

    /// Its first operands, if it is `op`, on no matrix, and the first one's type passes `test`.
    pub fn is<const N: usize>(&self, op: Op, test: impl Fn(Type) -> bool) -> Option<[Variable; N]> {
        let operands = *self.it.operands.first_chunk().filter(|_| self.it.op == op)?;
        let is_plain = self.it.results.iter().all(|it| it.matrix().is_none());
        (is_plain && self.it.operands.first().is_none_or(|first| test(first.ty))).then_some(operands)
    }

    /// The operands of the `op` that made `variable`.
    pub fn made_by<const N: usize>(&self, op: Op, variable: Variable) -> Option<[Variable; N]> {
        self.makers.get(&variable).filter(|(maker, _)| *maker == op)?.1.first_chunk().copied()
    }

    pub fn is_inside(&self, test: impl Fn(Op) -> bool) -> bool {
        self.around.iter().any(|(op, _)| test(*op))
    }

    pub fn builtin(&self, builtin: Builtin) -> Variable {
        builtin.variable(self.index_type)
    }

    /// Puts an op before it.
    pub fn op(&mut self, op: Op, operands: &[Variable]) -> Variable {
        self.op_as(op, Type::U32, operands)
    }

    pub fn op_as(&mut self, op: Op, stated: Type, operands: &[Variable]) -> Variable {
        let (ty, id) =
            (infer(op, operands, Some(stated), self.index_type).unwrap().unwrap(), self.names.len() as u32);
        let result = Variable::new(
            if op == Op::Slice { VariableKind::Slice { id } } else { VariableKind::LocalConst { id } },
            ty,
        );
        self.names.push(String::new());
        self.before.push(Instruction::new(op, operands.into(), vec![result], self.it.location));
        result
    }

    pub fn cast(&mut self, value: Variable, elem: ElemType) -> Variable {
        self.op_as(Op::Cast, Type::vector(elem, value.ty.width()), &[value])
    }

    /// `value` in the type of `like`.
    pub fn number(&mut self, value: f64, like: Variable) -> Variable {
        self.op_as(Op::Splat, like.ty, &[ConstantScalarValue::from_f64(like.ty.elem(), value).into()])
    }

    /// Makes it another op, with the same result.
    pub fn turn_into(&mut self, op: Op, operands: &[Variable]) -> Option<()> {
        (self.it.op, self.it.operands) = (op, operands.into());
        Some(())
    }

    pub fn set(&mut self, position: usize, operand: Variable) -> Option<()> {
        self.it.operands.get_mut(position).map(|slot| *slot = operand)
    }

    /// Changes each of its operands that is a literal.
    pub fn literals(&mut self, change: impl Fn(ConstantScalarValue) -> Option<f64>) -> Option<()> {
        for operand in &mut self.it.operands {
            let changed = operand.constant().and_then(&change);
            *operand = changed
                .map_or(*operand, |value| ConstantScalarValue::from_f64(operand.ty.elem(), value).into());
        }
        Some(())
    }
}
