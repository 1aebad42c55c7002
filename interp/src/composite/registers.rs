//! Matrices that a plane keeps in its units' registers, laid out as for PTX's `mma.sync`.

use alloc::vec::Vec;

use refcube_ir::ElemType::{F32, U16};
use refcube_ir::MatrixIdent::{A, Accumulator, B};
use refcube_ir::{
    Attribute, Builtin, ElemType, Instruction, Matrix, MatrixIdent, MatrixLayout, Op, Type, Variable,
    VariableKind,
};

use super::Expander;
use super::alarm::Fault;
use crate::engine::MAX_LANES;

/// The only plane size that the layout exists for.
const PLANE_DIM: u32 = 32;
/// Of a row that `ldmatrix` or `stmatrix` moves.
const ROW_BYTES: u32 = 16;

/// A fragment, and the shared memory through which each plane's registers reach it.
#[derive(Clone, Copy)]
pub struct Exchange {
    fragment: Variable,
    array: Variable,
}

impl Expander<'_> {
    fn unit(&self) -> Variable {
        self.code.builtin(Builtin::UnitPosPlane)
    }

    fn expect_whole_plane(&self) {
        if self.has_checks {
            let code = &self.code;
            let counts = [code.op(Op::PlaneSum, &[1u32.into()]), code.builtin(Builtin::PlaneDim)];
            let is_off = counts.map(|units| code.with(Op::Ne, units, PLANE_DIM));
            self.alarm(code.op(Op::Or, &is_off), Fault::PartialPlane, None);
        }
    }

    fn exchange(&self, elem: ElemType, mat: Matrix) -> Exchange {
        let (code, mut exchanges) = (&self.code, self.exchanges.borrow_mut());
        let is_it = |it: &&Exchange| (it.fragment.ty.elem(), it.fragment.matrix()) == (elem, Some(mat));
        if let Some(known) = exchanges.iter().find(is_it) {
            return *known;
        }
        let fragment = code.fresh("registers", |id| VariableKind::Matrix { id, mat }, elem.into());
        code.hoist(Instruction::new(Op::Matrix, Vec::new(), [fragment].into(), code.location.get()));
        let array =
            code.shared("registers", elem.into(), mat.elements() * (MAX_LANES as u32 / PLANE_DIM), 16);
        exchanges.push(Exchange { fragment, array });
        Exchange { fragment, array }
    }

    /// A plane runs this in step. Its accesses stay out of the race check, since a `sync_plane` between them would
    /// order the kernel's own, which `mma.sync` does not.
    pub(super) fn product(&self, operands: &[Variable]) -> Variable {
        let (code, k) = (&self.code, 2 * operands[0].ty.width() as u16);
        self.expect_whole_plane();
        let gather = |ident: MatrixIdent, registers: Variable| {
            let (elem, mat) =
                (registers.ty.elem(), Matrix { ident, m: 16, n: 8, k, layout: MatrixLayout::RowMajor });
            let (Exchange { fragment, array }, columns) = (self.exchange(elem, mat), mat.shape().1);
            let start = code.with(Op::Mul, code.builtin(Builtin::PlanePos), mat.elements());
            let publish = |nth: u32| {
                let [row, column] = code.place_in_product(ident, elem, self.unit(), nth.into());
                let at = code.op(Op::Add, &[start, code.scaled_sum(row, columns, column)]);
                code.op_with(Op::Store, &[array, at, code.element(registers, nth)], Attribute::IntendedRace);
                at
            };
            let places: Vec<_> = (0..registers.ty.width()).map(publish).collect();
            code.effect(Op::MatrixLoad, &[fragment, array, start, columns.into()]);
            (fragment, array, start, places)
        };
        let ((a, ..), (b, ..)) = (gather(A, operands[0]), gather(B, operands[1]));
        let (c, array, start, places) = gather(Accumulator, operands[2]);
        code.effect(Op::MatrixMma, &[c, a, b, c]);
        code.effect(Op::MatrixStore, &[array, start, 8u32.into(), c]);
        let sums = places.into_iter().map(|at| code.op_with(Op::Load, &[array, at], Attribute::IntendedRace));
        code.join(&sums.collect::<Vec<_>>())
    }

    /// Hopper has no such product, so there is no model of its rounding: this is `fma` in f32, by rising k.
    pub(super) fn scaled_product(&self, operands: &[Variable]) -> Variable {
        let (code, depth) = (&self.code, 2 * operands[0].ty.width());
        self.expect_whole_plane();
        let [a, b, mut sums, scales_of_a, scales_of_b] = [0, 1, 2, 3, 4].map(|at| {
            code.elements(code.op_as(Op::Cast, Type::vector(F32, operands[at].ty.width()), operands[at]))
        });
        let [row, column] = code.place_in_product(Accumulator, F32, self.unit(), 0u32.into());
        // Four units hold each line: a row of A and the one 8 below it, or a column of B.
        let from =
            |value, line, nth: u32| code.op(Op::PlaneShuffle, &[value, code.scaled_sum(line, 4, nth.into())]);
        let run = depth / 8;
        for k in 0..depth {
            let (register, holder, within) = (k / run / 4, k / run % 4, k % run);
            let block = k as usize * scales_of_a.len() / depth as usize;
            // The first of the four has the scales of a column and of an upper row; the second, of a lower row.
            let of_rows = [0, 1].map(|lower| {
                let element = from(a[((2 * register + lower) * run + within) as usize], row, holder);
                code.op(Op::Mul, &[element, from(scales_of_a[block], row, lower)])
            });
            let of_columns = [column, code.with(Op::Add, column, 1)].map(|column| {
                let element = from(b[(register * run + within) as usize], column, holder);
                code.op(Op::Mul, &[element, from(scales_of_b[block], column, 0)])
            });
            for (nth, sum) in sums.iter_mut().enumerate() {
                *sum = code.op(Op::Fma, &[of_rows[nth / 2], of_columns[nth % 2], *sum]);
            }
        }
        code.join(&sums)
    }

    /// For the matrices that fill `registers`: the array under them as halves, and where this unit's are in it.
    fn halves(&self, op: Op, operands: &[Variable], registers: Type) -> (Variable, Vec<Variable>) {
        let (code, array, count) = (&self.code, operands[0], registers.size() as u32 / 4);
        self.expect_whole_plane();
        let address = self.address(array, operands[1]);
        code.if_(code.with(Op::Lt, self.unit(), 8 * count), || {
            self.expect_room(array, address, ROW_BYTES);
            self.expect_aligned(array, address, ROW_BYTES);
            self.expect_landed(array, address, ROW_BYTES.into());
            if matches!(op, Op::Stmatrix | Op::StmatrixTrans) {
                self.expect_stored(array, address, ROW_BYTES.into());
            }
        });
        let own_row = code.with(Op::Shr, address, 1);
        let half = |nth: u32| {
            let mut place = code.place_in_product(Accumulator, U16, self.unit(), (nth % 2).into());
            if matches!(op, Op::LdmatrixTrans | Op::StmatrixTrans) {
                place.reverse();
            }
            let start = code.op(Op::PlaneShuffle, &[own_row, code.with(Op::Add, place[0], nth / 2 * 8)]);
            code.op(Op::Add, &[start, place[1]])
        };
        (self.whole(array, U16.into()), (0..2 * count).map(half).collect())
    }

    pub(super) fn load_rows(&self, op: Op, operands: &[Variable], registers: Type) -> Variable {
        let (code, (array, places)) = (&self.code, self.halves(op, operands, registers));
        let halves: Vec<_> = places.into_iter().map(|at| code.op(Op::Load, &[array, at])).collect();
        code.op_as(Op::Reinterpret, registers, code.join(&halves))
    }

    pub(super) fn store_rows(&self, op: Op, operands: &[Variable]) {
        let (code, (array, places)) = (&self.code, self.halves(op, operands, operands[2].ty));
        let halves =
            code.elements(code.op_as(Op::Reinterpret, Type::vector(U16, places.len() as u32), operands[2]));
        places.into_iter().zip(halves).for_each(|(at, half)| code.effect(Op::Store, &[array, at, half]));
    }
}
