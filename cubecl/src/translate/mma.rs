//! Matrices that a kernel keeps in its own registers, as arrays.

use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::dialect::matrix::{
    ColIndexOp, LdMatrixOp, MmaManualOp, MmaManualScaledOp, RowIndexOp, StMatrixOp,
};
use cubecl_ir::types::matrix::MatrixShape;
use refcube_ir::ElemType::{F32, TF32, U16};
use refcube_ir::MatrixIdent::{A, Accumulator, B};
use refcube_ir::{Op, Type, Variable};

use super::matrix::{role, row_major};
use super::{Meaning, Result, Source, Translator, unknown};

/// The only plane size that the layout exists for.
pub const PLANE_DIM: u32 = 32;

impl Translator<'_> {
    pub(super) fn manual_matrix(&self, source: Source, name: &str) -> Result<Option<Variable>> {
        let (ctx, code) = (self.ctx, &self.code);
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
                let place = code.place_in_product(
                    role(ty.ident),
                    self.ty(ty.elem_ty)?.elem(),
                    operands[0],
                    operands[1],
                );
                return Ok(Some(place[usize::from(name == "col_index")]));
            }
            "ldmatrix" => self.load_rows(source)?,
            "stmatrix" => self.store_rows(source)?,
            "mma_manual" => {
                let factors = self.factors(source, self.typed::<MmaManualOp>(source)?.shape(ctx).0)?;
                self.deliver(source, 3, code.op(Op::Mma, &factors))?;
            }
            "mma_manual_scaled" => {
                let scaled = self.typed::<MmaManualScaledOp>(source)?;
                let (mut operands, blocks) =
                    (self.factors(source, scaled.shape(ctx).0)?, scaled.scales_factor(ctx).0);
                for scales in self.operands(source, 4)? {
                    operands.push(self.first_of(code.elements(scales), blocks)?);
                }
                self.deliver(source, 3, code.op(Op::MmaScaled, &operands))?;
            }
            _ => return unknown(),
        }
        Ok(None)
    }

    /// The elements of the array that is operand `at`, once `convert` has had each item.
    fn registers(
        &self,
        source: Source,
        at: usize,
        convert: impl Fn(Variable) -> Variable,
    ) -> Result<Vec<Variable>> {
        match self.meaning(source.operand(self.ctx, at))? {
            Meaning::Items(items) => {
                Ok(items.into_iter().flat_map(|it| self.code.elements(convert(it))).collect())
            }
            _ => Err("an operand is no array of registers".into()),
        }
    }

    fn first_of(&self, elements: Vec<Variable>, count: usize) -> Result<Variable> {
        let first = elements.get(..count).filter(|first| !first.is_empty());
        first
            .map(|first| self.code.join(first))
            .ok_or_else(|| format!("these registers do not hold {count} elements"))
    }

    /// A unit's parts of A, B and the accumulator.
    fn factors(&self, source: Source, shape: MatrixShape) -> Result<Vec<Variable>> {
        if (shape.m, shape.n) != (16, 8) {
            return Err("a product in registers has 16 rows and 8 columns".into());
        }
        let part = |(at, ident)| {
            let elements = self.registers(source, at, |item| match item.ty.elem() {
                _ if item.ty.storage().packing_factor() > 1 => self.code.op(Op::Unpack, &[item]),
                // An f32 reaches a product only by `downcast` to tf32.
                F32 if ident != Accumulator => self.downcast(item, Type::vector(TF32, item.ty.width())),
                _ => item,
            });
            self.first_of(elements?, (row_major(ident, shape).elements() / PLANE_DIM) as usize)
        };
        [A, B, Accumulator].into_iter().enumerate().map(part).collect()
    }

    /// Fills the array of registers that is operand `at` with the bits of `vector`.
    fn deliver(&self, source: Source, at: usize, vector: Variable) -> Result<()> {
        let (list, elements) = (source.operand(self.ctx, at), self.code.elements(vector));
        let (item, _) = self.list_layout(list)?;
        let items = elements.chunks((item.size() / elements[0].ty.size()).max(1));
        let items = items.map(|parts| self.code.op_as(Op::Reinterpret, item, self.code.join(parts)));
        self.write(self.meaning(list)?, Meaning::Items(items.collect()))
    }

    fn load_rows(&self, source: Source) -> Result<()> {
        let (load, row) = (self.typed::<LdMatrixOp>(source)?, self.start_of(self.pointer(source, 0)?));
        let op = if load.transpose(self.ctx).0 { Op::LdmatrixTrans } else { Op::Ldmatrix };
        let halves = Type::vector(U16, 2 * load.factor(self.ctx).0 as u32);
        self.deliver(source, 1, self.code.op_stating(op, halves, &row))
    }

    fn store_rows(&self, source: Source) -> Result<()> {
        let (code, store) = (&self.code, self.typed::<StMatrixOp>(source)?);
        let op = if store.transpose(self.ctx).0 { Op::StmatrixTrans } else { Op::Stmatrix };
        let as_halves =
            |item: Variable| code.op_as(Op::Reinterpret, Type::vector(U16, item.ty.size() as u32 / 2), item);
        let halves = self.first_of(self.registers(source, 0, as_halves)?, 2 * store.factor(self.ctx).0)?;
        let [array, index] = self.start_of(self.pointer(source, 1)?);
        code.effect(op, &[array, index, halves]);
        Ok(())
    }
}
