//! Matrix ops. A fragment is a row-major array for each plane, whose units take its elements in turn.
//! Only the multiplication is a step of its own; the rest are loops of plain accesses, checked as such.

use alloc::boxed::Box;

use refcube_ir::ElemType::{U32, U64};
use refcube_ir::{Attribute, Builtin, Instruction, Matrix, MatrixLayout, Op, Variable};

use super::Expander;
use crate::lower::graph::{Kind, Val, Vals};
use crate::scalar::mma::COLUMNS;

/// One element of the fragments of an op.
#[derive(Clone, Copy)]
struct Element {
    /// Its index in the array of all planes' fragments.
    slot: Val,
    row: Val,
    column: Val,
}

impl Expander<'_> {
    pub(super) fn matrix(&mut self, instruction: &Instruction) {
        let Instruction { op, operands, results, .. } = instruction;
        let mat = operands.iter().chain(results).find_map(Variable::matrix).expect("the caller saw one");
        self.gather_plane();
        if *op == Op::Matrix {
            let array = self.place(&results[0]).array;
            return self.push(Kind::Reset(array), &[], &[]);
        }
        if self.settings.has_checks {
            let scalars: Vals =
                operands.iter().filter(|it| it.is_value()).map(|it| self.read_one(it)).collect();
            self.push(Kind::Converged, &scalars, &[]);
        }
        if *op == Op::MatrixMma {
            let arrays = [0, 1, 2, 3].map(|at| (self.place(&operands[at]).array, operands[at].ty.elem()));
            let [m, n, k] = [mat.m, mat.n, mat.k].map(usize::from);
            self.tables.most_terms =
                self.tables.most_terms.max(m * k.div_ceil(COLUMNS) + n.div_ceil(COLUMNS) * k);
            return self.push(Kind::Mma(mat, Box::new(arrays)), &[], &[]);
        }
        let [count, columns] =
            [mat.elements(), mat.shape().1].map(|number| self.constant(U32, number.into()));
        let [plane, first, step] =
            [Builtin::PlanePos, Builtin::UnitPosPlane, Builtin::PlaneDim].map(|it| self.builtin(it));
        let origin = self.total(Op::Mul, U32, &[plane, count]);
        self.count(U32, [first, count, step], |this, at| {
            let [slot, row, column] = [(Op::Add, origin), (Op::Div, columns), (Op::Rem, columns)]
                .map(|(op, other)| this.total(op, U32, &[at, other]));
            this.matrix_element(instruction, mat, Element { slot, row, column });
        });
    }

    fn matrix_element(&mut self, instruction: &Instruction, mat: Matrix, element: Element) {
        let Instruction { op, operands, results, attribute, regions, .. } = instruction;
        let layout = if let Attribute::Layout(layout) = attribute { *layout } else { mat.layout };
        let target = results.first().unwrap_or_else(|| &operands[0]);
        let value = match op {
            Op::MatrixFill => self.read_one(&operands[1]),
            Op::MatrixLoad => {
                let (array, index) =
                    (self.place(&operands[1]), self.memory_index(&operands[2..], layout, element));
                self.access(Op::Load, &array, index, &[])[0]
            }
            Op::MatrixStore => self.element_of(&operands[3], element),
            Op::MatrixCast => {
                let value = self.element_of(&operands[1], element);
                self.cast(Op::Cast, operands[1].ty.elem(), target.ty.elem(), value)
            }
            Op::MatrixMap => {
                let value = self.element_of(&operands[1], element);
                self.bind(&regions[0].arguments, &[element.row, element.column, value]);
                let yielded = self.inline(&regions[0]);
                self.location = instruction.location;
                yielded[0]
            }
            _ => {
                let args: Vals = operands.iter().map(|operand| self.element_of(operand, element)).collect();
                self.elementwise(instruction, &args)
            }
        };
        let index = if *op == Op::MatrixStore {
            self.memory_index(&operands[1..], layout, element)
        } else {
            element.slot
        };
        let place = self.place(target);
        self.access(Op::Store, &place, index, &[value]);
    }

    /// A scalar stands for every element.
    fn element_of(&mut self, operand: &Variable, element: Element) -> Val {
        if operand.is_value() {
            return self.read_one(operand);
        }
        let place = self.place(operand);
        self.access(Op::Load, &place, element.slot, &[])[0]
    }

    /// `operands` starts with an offset and a stride. In 64 bits, so that u32 operands cannot wrap.
    fn memory_index(
        &mut self,
        operands: &[Variable],
        layout: MatrixLayout,
        Element { row, column, .. }: Element,
    ) -> Val {
        let (offset, stride) = (self.wide(&operands[0]), self.wide(&operands[1]));
        let order = if layout == MatrixLayout::RowMajor { [row, column] } else { [column, row] };
        let [major, minor] = order.map(|position| self.cast(Op::Cast, U32, U64, position));
        let skipped = self.total(Op::Mul, U64, &[major, stride]);
        let within = self.total(Op::Add, U64, &[skipped, minor]);
        self.total(Op::Add, U64, &[offset, within])
    }
}
