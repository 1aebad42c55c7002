//! How a backend may differ from the reference. Each claim comes from its specification or an error bound.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{ElemType, Instruction, Op, Type, limits};

/// What a backend promises. By default it promises what the reference does, but no findings and no order of units.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Capabilities {
    /// The most elements in a vector.
    pub widest_vector: u32,
    /// Whether a vector's width may be other than a power of two.
    pub has_uneven_vectors: bool,
    /// The ops that it lacks where an operand or result has a certain element type.
    pub missing: Vec<(Op, ElemType)>,
    /// Whether it has packed types.
    pub has_packed_types: bool,
    /// The products that `matrix_mma` takes; all if absent.
    pub matrix_products: Option<Vec<MatrixProduct>>,
    /// Whether a plane op may be reached by only some units of a plane.
    pub has_divergent_plane_ops: bool,
    /// Whether plane ops work in a cube's last plane where that is not full.
    pub has_partial_planes: bool,
    /// Whether a unit may wait in a loop for another's atomic, and planes may meet at different barriers.
    pub has_independent_progress: bool,
    /// Whether float sums and products over vectors and planes follow the stated order.
    pub keeps_sum_order: bool,
    /// Whether atomics and `printf` take effect in the reference's order of cubes and units.
    pub keeps_unit_order: bool,
    /// Whether `matrix_mma` follows the Hopper model.
    pub has_hopper_matrices: bool,
    /// Whether a product and a sum may become one `fma`.
    pub contracts: bool,
    /// Whether arithmetic may take or give zero for a subnormal.
    pub flushes_subnormals: bool,
    /// Whether arithmetic may give anything where it takes or gives an infinity or a NaN.
    pub assumes_finite: bool,
    /// Whether `reinterpret` finds the reference's bits in a NaN.
    pub keeps_nan_bits: bool,
    /// The ops that are not exact. Any other is.
    pub ulp_bounds: Vec<UlpBound>,
    /// Whether it finds faults itself, and so can safely be given kernels that have them.
    pub reports_findings: bool,
}

/// How far an op at a type may be from the reference's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UlpBound {
    /// The op.
    pub op: Op,
    /// The type at which it runs.
    pub elem: ElemType,
    /// The most steps from one value of that type to the next.
    pub ulps: u32,
}

/// The types and shape of a `matrix_mma`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MatrixProduct {
    /// Of A, of B, and of the accumulators.
    pub types: [ElemType; 3],
    /// m, n and k.
    pub shape: [u16; 3],
}

impl Capabilities {
    /// Those of the interpreter.
    pub const REFERENCE: Self = Self {
        widest_vector: limits::VECTOR_WIDTH,
        has_uneven_vectors: true,
        missing: Vec::new(),
        has_packed_types: true,
        matrix_products: None,
        has_divergent_plane_ops: true,
        has_partial_planes: true,
        has_independent_progress: true,
        keeps_sum_order: true,
        keeps_unit_order: true,
        has_hopper_matrices: true,
        contracts: false,
        flushes_subnormals: false,
        assumes_finite: false,
        keeps_nan_bits: true,
        ulp_bounds: Vec::new(),
        reports_findings: true,
    };

    /// The bound of an op that is not exact.
    pub fn ulps(&self, op: Op, elem: ElemType) -> Option<u32> {
        self.ulp_bounds.iter().find(|bound| (bound.op, bound.elem) == (op, elem)).map(|bound| bound.ulps)
    }

    /// Whether it has vectors as wide as `ty`, and packed types if that is one.
    pub fn has_shape_of(&self, ty: Type) -> bool {
        ty.width() <= self.widest_vector
            && (self.has_uneven_vectors || ty.width().is_power_of_two())
            && (self.has_packed_types || ty.storage().packing_factor() == 1)
    }

    pub(super) fn has_product_of(&self, Instruction { op, operands, .. }: &Instruction) -> bool {
        let (Op::MatrixMma, Some(products)) = (op, &self.matrix_products) else { return true };
        let types = [1, 2, 3].map(|position| operands[position].ty.elem());
        operands[0]
            .matrix()
            .is_some_and(|mat| products.contains(&MatrixProduct { types, shape: [mat.m, mat.n, mat.k] }))
    }
}

#[allow(clippy::derivable_impls, reason = "the lint overlooks the fields that come from `REFERENCE`")]
impl Default for Capabilities {
    fn default() -> Self {
        Self { keeps_unit_order: false, reports_findings: false, ..Self::REFERENCE }
    }
}
