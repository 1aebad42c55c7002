//! Matrices that a kernel keeps in its own registers, laid out as for PTX's `mma.sync`.
//!
//! A plane puts its registers together in shared memory of the translator's own, where matrix ops can reach them.

use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::dialect::matrix::{
    ColIndexOp, LdMatrixOp, MmaManualOp, MmaManualScaledOp, RowIndexOp, StMatrixOp,
};
use cubecl_ir::types::matrix::MatrixShape;
use refcube_ir::ElemType::{F32, U8, U16};
use refcube_ir::MatrixIdent::{A, Accumulator, B};
use refcube_ir::{Builtin, Matrix, MatrixIdent, Op, Type, Variable};

use super::matrix::{role, row_major};
use super::memory::Pointer;
use super::{Meaning, Result, Source, Translator, unknown};

/// The only plane size that the layout exists for.
pub const PLANE_DIM: u32 = 32;

/// A matrix in registers.
struct Held {
    mat: Matrix,
    /// Those of one unit.
    elements: Vec<Variable>,
    /// How many the kernel packs into 32 bits.
    per_register: u32,
}

impl Translator<'_> {
    pub(super) fn manual_matrix(&self, source: Source, name: &str) -> Result<Option<Variable>> {
        let ctx = self.ctx;
        if self.plane_dim != PLANE_DIM {
            return Err(format!("matrices in registers need planes of {PLANE_DIM} units"));
        }
        match name {
            "row_index" | "col_index" => {
                let ty = match source.as_op::<RowIndexOp>(ctx) {
                    Some(row) => row.matrix_ty(ctx).0,
                    None => self.typed::<ColIndexOp>(source)?.matrix_ty(ctx).0,
                };
                let (ty, operands) = (*ty.deref(ctx), self.operands(source, 0)?);
                let per_register = 32 / ty.unpacked_elem_size_bits(ctx).min(32) as u32;
                let place = self.place(role(ty.ident), per_register, operands[0], operands[1]);
                return Ok(Some(place[usize::from(name == "col_index")]));
            }
            "ldmatrix" => self.load_rows(source)?,
            "stmatrix" => self.store_rows(source)?,
            "mma_manual" => self.product(source)?,
            "mma_manual_scaled" => self.scaled_product(source)?,
            _ => return unknown(),
        }
        Ok(None)
    }

    /// The row and column of a unit's `nth` element. Four neighbouring units share a line of 128 bits.
    fn place(&self, ident: MatrixIdent, per_register: u32, unit: Variable, nth: Variable) -> [Variable; 2] {
        let code = &self.code;
        let run = if ident == Accumulator { 2 } else { per_register };
        let split = |number, by: u32| [Op::Div, Op::Rem].map(|op| code.with(op, number, by));
        let sum = |major, size: u32, minor| code.op(Op::Add, &[code.with(Op::Mul, major, size), minor]);
        let ([line, quarter], [register, within]) = (split(unit, 4), split(nth, run));
        let along = sum(quarter, run, within);
        if ident == B {
            return [sum(register, 4 * run, along), line];
        }
        let [right, lower] = split(register, 2);
        [sum(lower, 8, line), sum(right, 4 * run, along)]
    }

    fn items(&self, source: Source, at: usize) -> Result<Vec<Variable>> {
        match self.meaning(source.operand(self.ctx, at))? {
            Meaning::Items(items) if !items.is_empty() => Ok(items),
            _ => Err("an operand is no array of registers".into()),
        }
    }

    fn held(&self, source: Source, at: usize, shape: MatrixShape) -> Result<Held> {
        let (code, mat) = (&self.code, row_major([A, B, Accumulator][at], shape));
        let mut elements = Vec::new();
        for item in self.items(source, at)? {
            let item =
                if item.ty.storage().packing_factor() > 1 { code.op(Op::Unpack, &[item]) } else { item };
            elements.extend((0..item.ty.width()).map(|at| code.element(item, at)));
        }
        let count = (mat.elements() / PLANE_DIM) as usize;
        if (shape.m, shape.n) != (16, 8) || count == 0 || elements.len() < count {
            return Err(format!("these registers hold no {} of a product m16n8", mat.ident.name()));
        }
        elements.truncate(count);
        let per_register = 32 / elements[0].ty.elem().size_bits().min(32) as u32;
        Ok(Held { mat, elements, per_register })
    }

    fn places(&self, held: &Held) -> impl Iterator<Item = [Variable; 2]> {
        let unit = self.code.builtin(Builtin::UnitPosPlane);
        (0..held.elements.len() as u32)
            .map(move |nth| self.place(held.mat.ident, held.per_register, unit, nth.into()))
    }

    /// This plane's room for `count` items of each of these types.
    fn exchange<const N: usize>(&self, parts: [(Type, u32); N]) -> [Variable; N] {
        let code = &self.code;
        let sizes = parts.map(|(item, count)| (item.size() as u32 * count).next_multiple_of(32));
        let (bytes, planes) =
            (sizes.iter().sum(), self.definition.settings.cube_dim.num_elems().div_ceil(PLANE_DIM));
        let declare = || code.shared("registers_of_product", U8.into(), bytes * planes, 32);
        let all = *self.exchanges.borrow_mut().entry(bytes).or_insert_with(declare);
        let mut start = code.with(Op::Mul, code.builtin(Builtin::PlanePos), bytes);
        std::array::from_fn(|at| {
            let bounds = [start, code.with(Op::Add, start, sizes[at])];
            start = bounds[1];
            code.op_as(Op::View, parts[at].0, code.op(Op::Slice, &[all, bounds[0], bounds[1]]))
        })
    }

    fn offset(&self, [row, column]: [Variable; 2], columns: u32) -> Variable {
        self.code.op(Op::Add, &[self.code.with(Op::Mul, row, columns), column])
    }

    fn publish(&self, held: &Held, array: Variable) {
        for (place, &element) in self.places(held).zip(&held.elements) {
            let element = self.code.op_as(Op::Cast, array.ty, element);
            self.code.effect(Op::Store, &[array, self.offset(place, held.mat.shape().1), element]);
        }
    }

    /// Fills the array of registers that is operand `at` with the bits of `elements`.
    fn deliver(&self, source: Source, at: usize, elements: &[Variable]) -> Result<()> {
        let list = source.operand(self.ctx, at);
        let (item, _) = self.list_layout(list)?;
        let items = elements.chunks((item.size() / elements[0].ty.size()).max(1));
        let items = items.map(|parts| self.code.op_as(Op::Reinterpret, item, self.code.join(parts)));
        self.write(self.meaning(list)?, Meaning::Items(items.collect()))
    }

    fn product(&self, source: Source) -> Result<()> {
        let (code, shape) = (&self.code, self.typed::<MmaManualOp>(source)?.shape(self.ctx).0);
        let held = [self.held(source, 0, shape)?, self.held(source, 1, shape)?, self.held(source, 2, shape)?];
        let arrays = self.exchange(held.each_ref().map(|held| (held.elements[0].ty, held.mat.elements())));
        held.iter().zip(arrays).for_each(|(held, array)| self.publish(held, array));
        code.effect(Op::SyncPlane, &[]);
        // A scope of their own ends the fragments' lives.
        code.if_(refcube_ir::ConstantScalarValue::bool(true).into(), || {
            let [a, b, c] = [0, 1, 2].map(|at| {
                // An f32 reaches a product only by `downcast` to tf32.
                let elem = arrays[at].ty.elem();
                let elem = if at < 2 && elem == F32 { refcube_ir::ElemType::TF32 } else { elem };
                let (fragment, array) = (code.matrix(elem, held[at].mat), self.view(arrays[at], elem.into()));
                code.effect(Op::MatrixLoad, &[fragment, array, 0u32.into(), held[at].mat.shape().1.into()]);
                fragment
            });
            code.effect(Op::MatrixMma, &[c, a, b, c]);
            code.effect(Op::SyncPlane, &[]);
            code.effect(Op::MatrixStore, &[arrays[2], 0u32.into(), 8u32.into(), c]);
        });
        code.effect(Op::SyncPlane, &[]);
        let sums = self.places(&held[2]).map(|place| code.op(Op::Load, &[arrays[2], self.offset(place, 8)]));
        let sums: Vec<_> = sums.collect();
        code.effect(Op::SyncPlane, &[]);
        self.deliver(source, 3, &sums)
    }

    /// Hopper has no such product, so there is no model of its rounding: this is `fma` in f32, by rising k.
    fn scaled_product(&self, source: Source) -> Result<()> {
        let (code, scaled) = (&self.code, self.typed::<MmaManualScaledOp>(source)?);
        let (shape, blocks) = (scaled.shape(self.ctx).0, scaled.scales_factor(self.ctx).0.max(1) as u32);
        let (a, b, c) =
            (self.held(source, 0, shape)?, self.held(source, 1, shape)?, self.held(source, 2, shape)?);
        let (scales, k) = (self.operands(source, 4)?, shape.k as u32);
        let [left, right] = self.exchange([&a, &b].map(|held| (F32.into(), held.mat.elements())));
        self.publish(&a, left);
        self.publish(&b, right);
        code.effect(Op::SyncPlane, &[]);
        let sum = |([row, column], &first): ([Variable; 2], &Variable)| {
            // The first of four units has the scales of a column and of an upper row; the second, of a lower row.
            let of_row = self.offset([code.with(Op::Rem, row, 8), code.with(Op::Div, row, 8)], 4);
            let holders = [of_row, code.with(Op::Mul, column, 4)];
            let sum = code.var(first.ty, Some(first));
            for block in 0..blocks {
                let scales = [0, 1].map(|side| {
                    let own = code.op_as(Op::Cast, F32, code.element(scales[side], block));
                    code.op(Op::PlaneShuffle, &[own, holders[side]])
                });
                code.for_([block * k / blocks, (block + 1) * k / blocks, 1].map(Variable::from), |at| {
                    let x = code.op(Op::Load, &[left, self.offset([row, at], k)]);
                    let y = code.op(Op::Load, &[right, self.offset([at, column], 8)]);
                    let [x, y] = [[x, scales[0]], [y, scales[1]]].map(|factors| code.op(Op::Mul, &factors));
                    code.assign(sum, code.op(Op::Fma, &[x, y, sum]));
                });
            }
            code.op(Op::Copy, &[sum])
        };
        let sums: Vec<_> = self.places(&c).zip(&c.elements).map(sum).collect();
        code.effect(Op::SyncPlane, &[]);
        self.deliver(source, 3, &sums)
    }

    /// For `count` matrices of 8 by 8 halves, whose rows the plane's units point to in turn: the array under
    /// them as halves, and where this unit's two of each matrix are.
    fn halves(&self, row: Pointer, count: usize, is_transposed: bool) -> (Variable, Vec<Variable>) {
        let code = &self.code;
        let unit = code.builtin(Builtin::UnitPosPlane);
        let own_row = code.with(Op::Div, self.byte_of(row), 2);
        self.expect_landed(row.memory, || {
            (self.byte_of(row), Some(code.with(Op::Lt, unit, 8 * count as u32)))
        });
        let half = |nth: u32| {
            let [row, column] = self.place(Accumulator, 2, unit, (nth % 2).into());
            let [row, column] = if is_transposed { [column, row] } else { [row, column] };
            let start = code.op(Op::PlaneShuffle, &[own_row, code.with(Op::Add, row, nth / 2 * 8)]);
            code.op(Op::Add, &[start, code.to_index(column)])
        };
        (self.whole(row.memory, U16.into()), (0..2 * count as u32).map(half).collect())
    }

    fn load_rows(&self, source: Source) -> Result<()> {
        let load = self.typed::<LdMatrixOp>(source)?;
        let (array, indices) =
            self.halves(self.pointer(source, 0)?, load.factor(self.ctx).0.max(1), load.transpose(self.ctx).0);
        let halves: Vec<_> = indices.into_iter().map(|at| self.code.op(Op::Load, &[array, at])).collect();
        self.deliver(source, 1, &halves)
    }

    fn store_rows(&self, source: Source) -> Result<()> {
        let (code, store) = (&self.code, self.typed::<StMatrixOp>(source)?);
        let (array, indices) =
            self.halves(self.pointer(source, 1)?, store.factor(self.ctx).0, store.transpose(self.ctx).0);
        let mut halves = Vec::new();
        for item in self.items(source, 0)? {
            let item = code.op_as(Op::Reinterpret, Type::vector(U16, item.ty.size() as u32 / 2), item);
            halves.extend((0..item.ty.width()).map(|at| code.element(item, at)));
        }
        indices.into_iter().zip(halves).for_each(|(at, half)| code.effect(Op::Store, &[array, at, half]));
        Ok(())
    }
}
