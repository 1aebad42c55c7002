//! New buffers, through which an edit feeds a value into a kernel or takes one out.

use refcube_ir::pass::visit_variables;
use refcube_ir::{
    Attribute, Builtin, Case, ConstantScalarValue, Data, Fill, Id, Instruction, Kernel, MatrixLayout, Op,
    Type, Variable, VariableKind,
};

use super::Subject;
use super::launch::total_units;

/// Past this many units, an edit adds no buffer with an item for each.
const MOST_UNITS: u64 = 1 << 16;

/// Makes every use of `old` one of `new`.
pub fn substitute(kernel: &mut Kernel, old: Variable, new: Variable) {
    visit_variables(&mut kernel.body, &mut |variable| {
        *variable = if *variable == old { new } else { *variable }
    });
}

fn is_read(kernel: &Kernel, variable: &Variable) -> bool {
    let mut is_read = false;
    kernel.body.walk(&mut |instruction| is_read |= instruction.operands.contains(variable));
    is_read
}

/// Adds buffers with an item for each unit. Their ids are put right by [`Self::finish`], since a parameter's
/// is its position.
pub struct NewBuffers<'a> {
    case: &'a mut Case,
    added: Vec<Variable>,
}

impl<'a> NewBuffers<'a> {
    pub fn new(case: &'a mut Case) -> Self {
        Self { case, added: Vec::new() }
    }

    fn add(
        &mut self,
        kernel: &mut Kernel,
        kind: fn(Id) -> VariableKind,
        ty: Type,
        data: Data,
    ) -> Option<[Variable; 2]> {
        let stem = if matches!(data, Data::List(_)) { "x" } else { "out" };
        let name = (0..).map(|number| format!("{stem}{number}")).find(|name| !kernel.names.contains(name))?;
        let buffer = Variable::new(kind(kernel.names.len() as Id), ty);
        kernel.names.push(name.clone());
        self.case.arguments.push((name, data));
        self.added.push(buffer);
        Some([buffer, Builtin::AbsolutePos.variable(kernel.index_type)])
    }

    fn elements(&self, ty: Type) -> Option<usize> {
        Some(total_units(self.case))
            .filter(|&it| it <= MOST_UNITS)
            .map(|it| it as usize * ty.width() as usize)
    }

    /// Loads that give each of `variables` that is still read the values that it had, or literals in their place.
    pub fn restore(
        &mut self,
        kernel: &mut Kernel,
        variables: &[Variable],
        subject: &Subject,
        may_fold: bool,
    ) -> Option<Vec<Instruction>> {
        let mut loads = Vec::new();
        for variable in variables.iter().filter(|it| it.is_single_assignment()) {
            if !is_read(kernel, variable) {
                continue;
            }
            let recorded = subject.recording().elements(variable);
            let first = recorded.iter().flatten().next().copied().unwrap_or(0);
            let literal = Variable::from(ConstantScalarValue { elem: variable.ty.elem(), bits: first });
            if may_fold && literal.ty == variable.ty && recorded.iter().flatten().all(|&bits| bits == first) {
                substitute(kernel, *variable, literal);
                continue;
            }
            let bits =
                (0..self.elements(variable.ty)?).map(|at| recorded.get(at).copied().flatten().unwrap_or(0));
            let operands =
                self.add(kernel, VariableKind::GlobalInputArray, variable.ty, Data::List(bits.collect()))?;
            loads.push(Instruction::new(Op::Load, operands.into(), vec![*variable], kernel.location));
        }
        Some(loads)
    }

    /// Code that stores a unit's value, or a plane's fragment, in a new output.
    pub fn store(&mut self, kernel: &mut Kernel, value: Variable) -> Option<Vec<Instruction>> {
        let (units, plane_dim) =
            (self.case.cube_dim.iter().product::<u32>(), self.case.plane_dim.unwrap_or(32));
        let (elements, planes) = (self.elements(value.ty)?, units.div_ceil(plane_dim));
        let elements = value
            .matrix()
            .map_or(elements, |mat| elements / units as usize * (planes * mat.elements()) as usize);
        let [buffer, index] = self.add(
            kernel,
            VariableKind::GlobalOutputArray,
            value.ty,
            Data::Fill(Fill::Zeros, vec![elements]),
        )?;
        let step = |op, operands: &[Variable], results: &[Variable]| {
            Instruction::new(op, operands.into(), results.into(), kernel.location)
        };
        let Some(mat) = value.matrix() else {
            return Some(vec![step(Op::Store, &[buffer, index, value], &[])]);
        };
        let [first, plane, offset] = [0, 1, 2].map(|at| {
            Variable::new(VariableKind::LocalConst { id: kernel.names.len() as Id + at }, Type::U32)
        });
        let [cube, within] = [Builtin::CubePos, Builtin::PlanePos].map(|it| it.variable(kernel.index_type));
        let store = step(Op::MatrixStore, &[buffer, offset, mat.shape().1.into(), value], &[]);
        let code = vec![
            step(Op::Mul, &[cube, planes.into()], &[first]),
            step(Op::Add, &[first, within], &[plane]),
            step(Op::Mul, &[plane, mat.elements().into()], &[offset]),
            Instruction { attribute: Attribute::Layout(MatrixLayout::RowMajor), ..store },
        ];
        kernel.names.resize(kernel.names.len() + 3, String::new());
        Some(code)
    }

    pub fn finish(self, kernel: &mut Kernel) -> Option<()> {
        for buffer in self.added {
            let (old, new) = (buffer.kind.id()?, kernel.body.arguments.len() as Id);
            kernel.body.arguments.push(buffer);
            kernel.names.swap(old as usize, new as usize);
            visit_variables(&mut kernel.body, &mut |variable| {
                if let Some(id) = variable.kind.id_mut().filter(|id| [old, new].contains(id)) {
                    *id = old + new - *id;
                }
            });
        }
        Some(())
    }
}
