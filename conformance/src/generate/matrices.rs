//! A matrix product, from and to memory at any offset, stride and layout.

use refcube_ir::{
    Attribute, Builtin, ElemType, Matrix, MatrixIdent, MatrixLayout, MatrixProduct, Op, Type, Variable,
    VariableKind,
};

use super::maker::{Maker, Place};

/// Where a fragment lies in an array.
struct Tile {
    offset: u32,
    stride: u32,
    /// The items up to its end.
    size: u32,
    attribute: Attribute,
}

impl Maker<'_> {
    pub fn matrices(&mut self) -> Option<()> {
        (self.place.is_together && self.plan.has_whole_planes() || self.slips()).then_some(())?;
        let products = [(); 2].map(|()| self.choices.among(&self.profile.products));
        let MatrixProduct { types, shape: [m, n, k] } = products
            .into_iter()
            .flatten()
            .min_by_key(|it| it.shape.map(u32::from).iter().product::<u32>())?;
        let idents = [MatrixIdent::A, MatrixIdent::B, MatrixIdent::Accumulator];
        let [a, b, c] = std::array::from_fn(|at| {
            let mat = Matrix { ident: idents[at], m, n, k, layout: self.layout() };
            self.fragment(mat, types[at]).filter(|&it| self.set_fragment(it).is_some())
        });
        let (a, b, mut sum) = (a?, b?, c?);
        self.effect(Op::MatrixMma, &[sum, a, b, sum])?;
        if self.choices.one_in(2) {
            sum = self.transform(sum)?;
        }

        let (tile, planes) = (self.tile(sum.matrix()?), self.plan.units.div_ceil(self.plan.plane_dim));
        let output = self.blank(sum.ty, tile.size * planes * self.plan.cubes.iter().product::<u32>())?;
        let mut start = self.op(Op::Mul, &[self.builtin(Builtin::CubePos), (tile.size * planes).into()])?;
        let within = self.op(Op::Mul, &[self.builtin(Builtin::PlanePos), tile.size.into()])?;
        for term in [within, tile.offset.into()] {
            start = self.op(Op::Add, &[start, term])?;
        }
        self.push(Op::MatrixStore, &[output, start, tile.stride.into(), sum], &[])?.attribute =
            tile.attribute;
        self.end_round(Op::SyncPlane)
    }

    fn layout(&mut self) -> MatrixLayout {
        self.choices.of([MatrixLayout::RowMajor, MatrixLayout::ColMajor])
    }

    fn fragment(&mut self, mat: Matrix, elem: ElemType) -> Option<Variable> {
        let fragment = self.fresh(|id| VariableKind::Matrix { id, mat }, elem.into());
        self.push(Op::Matrix, &[], &[fragment]).map(|_| fragment)
    }

    fn tile(&mut self, mat: Matrix) -> Tile {
        let layout = self.layout();
        let other = self.choices.one_in(4).then_some(layout);
        let (rows, columns) = mat.shape();
        let (major, minor) = if other.unwrap_or(mat.layout) == MatrixLayout::RowMajor {
            (rows, columns)
        } else {
            (columns, rows)
        };
        let (offset, stride) = (self.choices.of([0, 16, 3, 64]), minor + self.choices.of([0, 0, 8, 1]));
        Tile {
            offset,
            stride,
            size: offset + major * stride,
            attribute: other.map_or(Attribute::None, Attribute::Layout),
        }
    }

    fn set_fragment(&mut self, fragment: Variable) -> Option<()> {
        let (mat, t) = (fragment.matrix()?, fragment.ty);
        if self.slips() {
            return Some(());
        }
        if self.choices.one_in(if mat.ident == MatrixIdent::Accumulator { 2 } else { 8 }) {
            let value = if self.choices.one_in(2) { self.argument(t) } else { self.literal(t) }?;
            return self.effect(Op::MatrixFill, &[fragment, value]);
        }
        let (tile, units) = (self.tile(mat), self.plan.units);
        let (each, is_staged) = (tile.size.div_ceil(units), self.choices.one_in(4));
        let mut array = self.filled(VariableKind::GlobalInputArray, t, each * units)?;
        if is_staged {
            let (shared, own) = (
                self.shared(t, each * units)?,
                self.op(Op::Mul, &[self.builtin(Builtin::UnitPos), each.into()])?,
            );
            self.effect(Op::CopyRange, &[shared, own, array, own, each.into()])?;
            self.sync(Op::SyncCube)?;
            array = shared;
        }
        self.push(Op::MatrixLoad, &[fragment, array, tile.offset.into(), tile.stride.into()], &[])?
            .attribute = tile.attribute;
        if is_staged { self.end_round(Op::SyncCube) } else { Some(()) }
    }

    fn transform(&mut self, from: Variable) -> Option<Variable> {
        let (t, op) = (from.ty, self.choices.of([Op::Add, Op::Mul, Op::Max, Op::Sub]));
        if self.choices.one_in(3) {
            let scalar = self.literal(t).filter(|_| self.is_exact(op, t.elem()))?;
            return self.op(op, &[from, scalar]);
        }
        if t.elem().is_float() && self.choices.one_in(2) {
            let elem = self.choices.of([ElemType::F16, ElemType::F32, ElemType::BF16]);
            let to = self.fragment(from.matrix()?, elem)?;
            return self.effect(Op::MatrixCast, &[to, from]).map(|()| to);
        }
        let [row, column, element] = [Type::U32, Type::U32, t].map(|ty| self.temporary(ty));
        let map = self.region(Place::default(), vec![row, column, element], |m| {
            let is_above = m.op(Op::Lt, &[row, column])?;
            let other = m.op_as(Op::Cast, Some(t), &[row])?;
            Some((Op::Yield, vec![m.op(Op::Select, &[is_above, other, element])?]))
        })?;
        self.control(Op::MatrixMap, &[from, from], &[], vec![map], Attribute::None).map(|()| from)
    }
}
