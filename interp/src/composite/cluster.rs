//! Clusters. Their cubes share nothing that a kernel can name, so a cluster is only a numbering.

use refcube_ir::{Builtin, Op, Variable, VariableKind};

use super::Expander;

impl Expander<'_> {
    /// The value of `operand` if it is a cluster's builtin, and else `operand`.
    pub(super) fn in_cluster(&self, operand: Variable) -> Variable {
        let VariableKind::Builtin(builtin) = operand.kind else { return operand };
        let (code, dims) = (&self.code, self.cluster_dim);
        let cubes = [Builtin::CubePosX, Builtin::CubePosY, Builtin::CubePosZ];
        let position = |axis: usize| code.with(Op::Rem, code.builtin(cubes[axis]), dims[axis]);
        match builtin.split() {
            (Builtin::CubeClusterDim, Some(axis)) => dims[axis].into(),
            (Builtin::CubeClusterDim, None) => dims.iter().product::<u32>().into(),
            (Builtin::CubePosCluster, Some(axis)) => position(axis),
            (Builtin::CubePosCluster, None) => (0..2)
                .rev()
                .fold(position(2), |outer, axis| code.scaled_sum(outer, dims[axis], position(axis))),
            _ => operand,
        }
    }
}
