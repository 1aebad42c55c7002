//! Cooperative matrices.

use cubecl_ir::dialect::matrix::{ElementwiseOp, LoadOp, StoreOp};
use cubecl_ir::dialect::{BlockPtrExt, OperationPtrExt};
use cubecl_ir::prelude::{SingleBlockRegionInterface, SymbolOpInterface};
use cubecl_ir::types::matrix::{self as theirs, MatrixScope, MatrixShape, MatrixType};
use pliron::builtin::ops::FuncOp;
use pliron::linked_list::ContainsLinkedList;
use refcube_ir::{Attribute, Matrix, MatrixIdent, MatrixLayout, Op, Type, Variable};

use super::{Meaning, Result, Source, Translator};

fn layout(layout: theirs::MatrixLayout) -> MatrixLayout {
    if layout == theirs::MatrixLayout::ColMajor { MatrixLayout::ColMajor } else { MatrixLayout::RowMajor }
}

pub fn role(ident: theirs::MatrixIdent) -> MatrixIdent {
    match ident {
        theirs::MatrixIdent::A => MatrixIdent::A,
        theirs::MatrixIdent::B => MatrixIdent::B,
        theirs::MatrixIdent::Accumulator => MatrixIdent::Accumulator,
    }
}

pub fn row_major(ident: MatrixIdent, shape: MatrixShape) -> Matrix {
    let [m, n, k] = [shape.m, shape.n, shape.k].map(|side| side.try_into().unwrap_or(u16::MAX));
    Matrix { ident, m, n, k, layout: MatrixLayout::RowMajor }
}

impl Translator<'_> {
    /// It starts undefined, as CubeCL documents, though its IR gives it zeros.
    pub(super) fn declare_matrix(&self, ty: MatrixType) -> Result<Variable> {
        if ty.scope == MatrixScope::Cube {
            return Err("a matrix that a whole cube holds is not supported".into());
        }
        let mat = Matrix { layout: layout(ty.layout), ..row_major(role(ty.ident), ty.shape) };
        Ok(self.code.matrix(self.ty(ty.elem_ty)?.elem(), mat))
    }

    fn fragment(&self, source: Source, at: usize) -> Result<Variable> {
        match self.meaning(source.operand(self.ctx, at))? {
            Meaning::Variable(fragment) if fragment.matrix().is_some() => Ok(fragment),
            _ => Err("an operand is no matrix".into()),
        }
    }

    pub(super) fn matrix(&self, source: Source, name: &str) -> Result<Option<Variable>> {
        let (ctx, code) = (self.ctx, &self.code);
        let fragment = |at| self.fragment(source, at);
        match name {
            "fill" => {
                let value = self.downcast(self.operand(source, 1)?, fragment(0)?.ty);
                code.effect(Op::MatrixFill, &[fragment(0)?, value]);
            }
            "load" | "store" => {
                let (fragment, stride, zero) = (fragment(0)?, self.operand(source, 2)?, 0u32.into());
                let array = self.rest(self.pointer(source, 1)?, fragment.ty);
                let (op, operands, stated) = match source.as_op::<LoadOp>(ctx) {
                    Some(load) => (Op::MatrixLoad, [fragment, array, zero, stride], load.layout(ctx).0),
                    None => {
                        let stated = self.typed::<StoreOp>(source)?.layout(ctx).0;
                        (Op::MatrixStore, [array, zero, stride, fragment], stated)
                    }
                };
                code.op_with(op, &operands, Attribute::Layout(layout(stated)));
            }
            "multiply_accumulate" => {
                code.effect(Op::MatrixMma, &[fragment(3)?, fragment(0)?, fragment(1)?, fragment(2)?]);
            }
            "cast" => code.effect(Op::MatrixCast, &[fragment(1)?, fragment(0)?]),
            "elementwise" => self.map_elements(source, fragment(1)?, fragment(0)?)?,
            _ => return self.manual_matrix(source, name),
        }
        Ok(None)
    }

    /// The closure is a function of row, column, element and what it captures.
    fn map_elements(&self, source: Source, to: Variable, from: Variable) -> Result<()> {
        let (ctx, code) = (self.ctx, &self.code);
        let map = self.typed::<ElementwiseOp>(source)?;
        let module = self.definition.body.state().module.get_body(ctx, 0);
        let mut functions = module.deref(ctx).iter(ctx).filter_map(|item| item.as_op::<FuncOp>(ctx));
        let closure = functions.find(|function| function.get_symbol_name(ctx) == map.closure(ctx));
        let body = closure.ok_or("its closure is missing")?.get_entry_block(ctx);

        let own = [Type::U32, Type::U32, from.ty].map(|ty| code.temporary(ty));
        let captured = map.closure_captures(ctx).into_iter().map(|value| self.meaning(value));
        let meanings = own.into_iter().map(|value| Ok(Meaning::Value(value))).chain(captured);
        for (argument, meaning) in body.arguments(ctx).into_iter().zip(meanings) {
            self.define(argument, meaning?);
        }
        code.control(
            Op::MatrixMap,
            &[to, from],
            vec![code.region(&own, || self.block(body))],
            Attribute::None,
        );
        Ok(())
    }
}
