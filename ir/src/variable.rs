//! Variables: everything that an op reads or writes.

use serde::{Deserialize, Serialize};

use crate::{ConstantScalarValue, ElemType, Element, Type};

/// Names a variable within its kernel, or a constant array within its module. A parameter's id is its
/// position.
pub type Id = u32;

/// An operand or a result. For arrays, slices and matrices, `ty` is the type of their items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variable {
    /// Where it lives.
    pub kind: VariableKind,
    /// What it holds.
    pub ty: Type,
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum VariableKind {
    /// A buffer that the kernel only reads, with length, shape and strides.
    GlobalInputArray(Id),
    /// A buffer that it may read and write.
    GlobalOutputArray(Id),
    /// A launch argument.
    GlobalScalar(Id),
    /// Per unit; undefined on each entry to its scope.
    LocalArray { id: Id, length: u32 },
    /// Per unit, assignable.
    LocalMut { id: Id },
    /// Per unit, assigned once.
    LocalConst { id: Id },
    /// One SSA version of a `LocalMut`: assigned once, merged by region results and loop-carried arguments.
    Versioned { id: Id, version: u16 },
    /// A literal.
    ConstantScalar(ConstantScalarValue),
    /// Read-only data in the module.
    ConstantArray { id: Id, length: u32 },
    /// Per cube; undefined when the cube starts.
    SharedMemory { id: Id, length: u32 },
    /// A cooperative fragment, held by a plane.
    Matrix { id: Id, mat: Matrix },
    /// A window on an array or slice, with bounds of its own.
    Slice { id: Id },
    /// A position, dim or count.
    Builtin(Builtin),
}

impl VariableKind {
    /// The name of each variant.
    #[rustfmt::skip]
    pub const NAMES: [&str; 13] = [
        "GlobalInputArray", "GlobalOutputArray", "GlobalScalar", "LocalArray", "LocalMut", "LocalConst", "Versioned",
        "ConstantScalar", "ConstantArray", "SharedMemory", "Matrix", "Slice", "Builtin",
    ];

    /// The name of this one's variant.
    pub const fn name(self) -> &'static str {
        Self::NAMES[match self {
            Self::GlobalInputArray(_) => 0,
            Self::GlobalOutputArray(_) => 1,
            Self::GlobalScalar(_) => 2,
            Self::LocalArray { .. } => 3,
            Self::LocalMut { .. } => 4,
            Self::LocalConst { .. } => 5,
            Self::Versioned { .. } => 6,
            Self::ConstantScalar(_) => 7,
            Self::ConstantArray { .. } => 8,
            Self::SharedMemory { .. } => 9,
            Self::Matrix { .. } => 10,
            Self::Slice { .. } => 11,
            Self::Builtin(_) => 12,
        }]
    }
    /// The id of a variable that belongs to a kernel.
    pub fn id(mut self) -> Option<Id> {
        self.id_mut().copied()
    }

    /// The same, to change.
    pub fn id_mut(&mut self) -> Option<&mut Id> {
        match self {
            Self::GlobalInputArray(id)
            | Self::GlobalOutputArray(id)
            | Self::GlobalScalar(id)
            | Self::LocalArray { id, .. }
            | Self::LocalMut { id }
            | Self::LocalConst { id }
            | Self::Versioned { id, .. }
            | Self::SharedMemory { id, .. }
            | Self::Matrix { id, .. }
            | Self::Slice { id } => Some(id),
            Self::ConstantScalar(_) | Self::ConstantArray { .. } | Self::Builtin(_) => None,
        }
    }
}

impl Variable {
    /// A variable of this kind and type.
    pub fn new(kind: VariableKind, ty: impl Into<Type>) -> Self {
        Self { kind, ty: ty.into() }
    }

    /// A literal integer, wrapped to fit `elem`.
    pub fn integer(elem: ElemType, value: impl Into<i128>) -> Self {
        ConstantScalarValue::from_int(elem, value.into()).into()
    }

    /// Whether this is a buffer that the launch lends.
    pub fn is_buffer(&self) -> bool {
        matches!(self.kind, VariableKind::GlobalInputArray(_) | VariableKind::GlobalOutputArray(_))
    }

    /// Whether this can be indexed as memory.
    pub fn is_array(&self) -> bool {
        self.is_buffer() || self.length().is_some() || matches!(self.kind, VariableKind::Slice { .. })
    }

    /// Whether this is a scalar or vector.
    pub fn is_value(&self) -> bool {
        !self.is_array() && self.matrix().is_none()
    }

    /// Whether this is a value that is assigned exactly once, by the kernel.
    pub fn is_single_assignment(&self) -> bool {
        matches!(self.kind, VariableKind::LocalConst { .. } | VariableKind::Versioned { .. })
    }

    /// The length of an array whose length is fixed.
    pub fn length(&self) -> Option<u32> {
        match self.kind {
            VariableKind::LocalArray { length, .. }
            | VariableKind::ConstantArray { length, .. }
            | VariableKind::SharedMemory { length, .. } => Some(length),
            _ => None,
        }
    }

    /// The value of a literal.
    pub fn constant(&self) -> Option<ConstantScalarValue> {
        match self.kind {
            VariableKind::ConstantScalar(value) => Some(value),
            _ => None,
        }
    }

    /// The shape of a matrix.
    pub fn matrix(&self) -> Option<Matrix> {
        match self.kind {
            VariableKind::Matrix { mat, .. } => Some(mat),
            _ => None,
        }
    }
}

impl From<ConstantScalarValue> for Variable {
    fn from(value: ConstantScalarValue) -> Self {
        Self::new(VariableKind::ConstantScalar(value), value.elem)
    }
}

impl<T: Element> From<T> for Variable {
    fn from(value: T) -> Self {
        ConstantScalarValue::from(value).into()
    }
}

/// Which operand of `D = A·B + C` a matrix is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MatrixIdent {
    /// m × k.
    A,
    /// k × n.
    B,
    /// m × n.
    Accumulator,
}

impl MatrixIdent {
    /// The name in `.cube` text.
    pub const fn name(self) -> &'static str {
        match self {
            Self::A => "a",
            Self::B => "b",
            Self::Accumulator => "accumulator",
        }
    }
}

/// How a matrix lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum MatrixLayout {
    RowMajor,
    ColMajor,
}

impl MatrixLayout {
    /// The name in `.cube` text.
    pub const fn name(self) -> &'static str {
        match self {
            Self::RowMajor => "row_major",
            Self::ColMajor => "col_major",
        }
    }
}

/// A fragment's role and shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Matrix {
    pub ident: MatrixIdent,
    pub m: u16,
    pub n: u16,
    pub k: u16,
    /// How loads and stores find its elements, unless they say otherwise.
    pub layout: MatrixLayout,
}

impl Matrix {
    /// Rows and columns.
    pub const fn shape(self) -> (u32, u32) {
        let (rows, columns) = match self.ident {
            MatrixIdent::A => (self.m, self.k),
            MatrixIdent::B => (self.k, self.n),
            MatrixIdent::Accumulator => (self.m, self.n),
        };
        (rows as u32, columns as u32)
    }

    /// Rows times columns.
    pub const fn elements(self) -> u32 {
        self.shape().0 * self.shape().1
    }
}

/// A position, dim or count. One with no axis is linear, with X varying fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Builtin {
    UnitPos, UnitPosX, UnitPosY, UnitPosZ,
    CubePos, CubePosX, CubePosY, CubePosZ,
    CubeDim, CubeDimX, CubeDimY, CubeDimZ,
    CubeCount, CubeCountX, CubeCountY, CubeCountZ,
    AbsolutePos, AbsolutePosX, AbsolutePosY, AbsolutePosZ,
    CubePosCluster, CubePosClusterX, CubePosClusterY, CubePosClusterZ,
    CubeClusterDim, CubeClusterDimX, CubeClusterDimY, CubeClusterDimZ,
    PlaneDim, PlanePos, UnitPosPlane,
}

impl Builtin {
    /// Every builtin with its name in `.cube` text, in declaration order.
    #[rustfmt::skip]
    pub const ALL: [(Builtin, &'static str); 31] = {
        use Builtin::*;
        [
            (UnitPos, "UNIT_POS"), (UnitPosX, "UNIT_POS_X"), (UnitPosY, "UNIT_POS_Y"), (UnitPosZ, "UNIT_POS_Z"),
            (CubePos, "CUBE_POS"), (CubePosX, "CUBE_POS_X"), (CubePosY, "CUBE_POS_Y"), (CubePosZ, "CUBE_POS_Z"),
            (CubeDim, "CUBE_DIM"), (CubeDimX, "CUBE_DIM_X"), (CubeDimY, "CUBE_DIM_Y"), (CubeDimZ, "CUBE_DIM_Z"),
            (CubeCount, "CUBE_COUNT"), (CubeCountX, "CUBE_COUNT_X"),
            (CubeCountY, "CUBE_COUNT_Y"), (CubeCountZ, "CUBE_COUNT_Z"),
            (AbsolutePos, "ABSOLUTE_POS"), (AbsolutePosX, "ABSOLUTE_POS_X"),
            (AbsolutePosY, "ABSOLUTE_POS_Y"), (AbsolutePosZ, "ABSOLUTE_POS_Z"),
            (CubePosCluster, "CUBE_POS_CLUSTER"), (CubePosClusterX, "CUBE_POS_CLUSTER_X"),
            (CubePosClusterY, "CUBE_POS_CLUSTER_Y"), (CubePosClusterZ, "CUBE_POS_CLUSTER_Z"),
            (CubeClusterDim, "CUBE_CLUSTER_DIM"), (CubeClusterDimX, "CUBE_CLUSTER_DIM_X"),
            (CubeClusterDimY, "CUBE_CLUSTER_DIM_Y"), (CubeClusterDimZ, "CUBE_CLUSTER_DIM_Z"),
            (PlaneDim, "PLANE_DIM"), (PlanePos, "PLANE_POS"), (UnitPosPlane, "UNIT_POS_PLANE"),
        ]
    };

    /// The name in `.cube` text.
    pub const fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// The builtin with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(_, known)| *known == name).map(|&(builtin, _)| builtin)
    }

    /// The linear builtin of this one's family, and the axis that this one takes of it.
    pub const fn split(self) -> (Builtin, Option<usize>) {
        let position = self as usize;
        match position % 4 {
            axis @ 1.. if position < Self::PlaneDim as usize => {
                (Self::ALL[position - axis].0, Some(axis - 1))
            }
            _ => (self, None),
        }
    }

    /// This builtin in a kernel with the given index type. Absolute positions have that type, the rest u32.
    pub fn variable(self, index_type: ElemType) -> Variable {
        let elem = if self.split().0 == Self::AbsolutePos { index_type } else { ElemType::U32 };
        Variable::new(VariableKind::Builtin(self), elem)
    }
}
