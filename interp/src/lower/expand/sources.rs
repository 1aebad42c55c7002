//! Constants, launch arguments and builtins. Each is made once, ahead of all other code.

use refcube_ir::{Builtin, ElemType, Op};

use super::Expander;
use crate::engine::{Class, Shape};
use crate::lower::graph::{Kind, Node, Source, Val};
use crate::program::{ENTRY, PROLOGUE};

impl Expander<'_> {
    pub(super) fn source(&mut self, source: Source, elem: ElemType) -> Val {
        let class = Class::of(elem);
        if let Some(&known) = self.sources.get(&(source, class.size)) {
            return known;
        }
        let (block, shape) = match source {
            Source::UnitPos(_) => (PROLOGUE, Shape::Affine),
            Source::CubePos(0) if self.settings.is_batched => (ENTRY, Shape::Affine),
            Source::CubePos(_) => (ENTRY, Shape::Uniform),
            _ => (PROLOGUE, Shape::Uniform),
        };
        let value = self.derive(elem, shape, &[]);
        if let Source::Constant(bits) = source {
            self.graph.values[value as usize].constant = Some(bits);
        }
        self.graph.blocks[block].nodes.push(Node::new(Kind::Source(source), &[], &[value], self.location));
        self.sources.insert((source, class.size), value);
        value
    }

    pub(super) fn constant(&mut self, elem: ElemType, bits: u64) -> Val {
        self.source(Source::Constant(bits), elem)
    }

    pub(super) fn builtin(&mut self, builtin: Builtin) -> Val {
        if let Some(known) = self.builtins[builtin as usize] {
            return known;
        }
        let block = core::mem::replace(&mut self.open.block, ENTRY);
        let value = self.derive_builtin(builtin);
        self.open.block = block;
        *self.builtins[builtin as usize].insert(value)
    }

    fn derive_builtin(&mut self, builtin: Builtin) -> Val {
        use ElemType::U32;
        let (family, axis) = builtin.split();
        let elem = builtin.variable(self.index_type()).ty.elem();
        match (family, axis) {
            (Builtin::PlaneDim, _) => self.source(Source::PlaneDim, U32),
            (Builtin::PlanePos | Builtin::UnitPosPlane, _) => {
                let operands = [self.builtin(Builtin::UnitPos), self.builtin(Builtin::PlaneDim)];
                self.total(if family == Builtin::PlanePos { Op::Div } else { Op::Rem }, U32, &operands)
            }
            // Each cube is a cluster of its own.
            (Builtin::CubePosCluster, _) => self.constant(U32, 0),
            (Builtin::CubeClusterDim, _) => self.constant(U32, 1),
            (_, Some(axis)) => self.along(family, axis, elem),
            (Builtin::CubeDim | Builtin::CubeCount, None) => {
                let [x, y, z] = [0, 1, 2].map(|axis| self.along(family, axis, elem));
                let area = self.total(Op::Mul, elem, &[x, y]);
                self.total(Op::Mul, elem, &[area, z])
            }
            (_, None) => {
                let mut linear = self.along(family, 2, elem);
                for axis in [1, 0] {
                    let operands = [linear, self.extent(family, axis, elem)];
                    let operands = [self.total(Op::Mul, elem, &operands), self.along(family, axis, elem)];
                    linear = self.total(Op::Add, elem, &operands);
                }
                linear
            }
        }
    }

    fn along(&mut self, family: Builtin, axis: usize, elem: ElemType) -> Val {
        match family {
            Builtin::UnitPos => self.source(Source::UnitPos(axis), elem),
            Builtin::CubePos => self.source(Source::CubePos(axis), elem),
            Builtin::CubeDim => self.source(Source::CubeDim(axis), elem),
            Builtin::CubeCount => self.source(Source::CubeCount(axis), elem),
            _ => {
                let [cube, dim, unit] = [Builtin::CubePos, Builtin::CubeDim, Builtin::UnitPos]
                    .map(|it| self.along(it, axis, elem));
                let origin = self.total(Op::Mul, elem, &[cube, dim]);
                self.total(Op::Add, elem, &[origin, unit])
            }
        }
    }

    /// How many positions of `family` lie along `axis`.
    fn extent(&mut self, family: Builtin, axis: usize, elem: ElemType) -> Val {
        match family {
            Builtin::UnitPos => self.along(Builtin::CubeDim, axis, elem),
            Builtin::CubePos => self.along(Builtin::CubeCount, axis, elem),
            _ => {
                let factors = [Builtin::CubeDim, Builtin::CubeCount].map(|it| self.along(it, axis, elem));
                self.total(Op::Mul, elem, &factors)
            }
        }
    }
}
