//! Which of CubeCL's element types and builtins is which of ours, for both directions of translation.

use cubecl_ir::{ElemType as Theirs, FloatKind, IntKind, UIntKind};
use refcube_ir::{Builtin, ElemType};

pub fn their_elem(elem: ElemType) -> Theirs {
    use ElemType::*;
    match elem {
        Bool => Theirs::Bool,
        I8 => Theirs::Int(IntKind::I8),
        I16 => Theirs::Int(IntKind::I16),
        I32 => Theirs::Int(IntKind::I32),
        I64 => Theirs::Int(IntKind::I64),
        U8 => Theirs::UInt(UIntKind::U8),
        U16 => Theirs::UInt(UIntKind::U16),
        U32 => Theirs::UInt(UIntKind::U32),
        U64 => Theirs::UInt(UIntKind::U64),
        F16 => Theirs::Float(FloatKind::F16),
        BF16 => Theirs::Float(FloatKind::BF16),
        Flex32 => Theirs::Float(FloatKind::Flex32),
        TF32 => Theirs::Float(FloatKind::TF32),
        F32 => Theirs::Float(FloatKind::F32),
        F64 => Theirs::Float(FloatKind::F64),
        E4M3 => Theirs::Float(FloatKind::E4M3),
        E5M2 => Theirs::Float(FloatKind::E5M2),
        UE8M0 => Theirs::Float(FloatKind::UE8M0),
        E2M3 => Theirs::Float(FloatKind::E2M3),
        E3M2 => Theirs::Float(FloatKind::E3M2),
        E2M1 => Theirs::Float(FloatKind::E2M1),
    }
}

/// `None` for an index, a complex number or a pair of 4-bit floats.
pub fn our_elem(theirs: Theirs) -> Option<ElemType> {
    ElemType::ALL.into_iter().find(|&ours| their_elem(ours) == theirs)
}

pub fn their_builtin(ours: Builtin) -> cubecl_ir::Builtin {
    use cubecl_ir::Builtin::*;
    match ours {
        Builtin::UnitPos => UnitPos,
        Builtin::UnitPosX => UnitPosX,
        Builtin::UnitPosY => UnitPosY,
        Builtin::UnitPosZ => UnitPosZ,
        Builtin::CubePos => CubePos,
        Builtin::CubePosX => CubePosX,
        Builtin::CubePosY => CubePosY,
        Builtin::CubePosZ => CubePosZ,
        Builtin::CubeDim => CubeDim,
        Builtin::CubeDimX => CubeDimX,
        Builtin::CubeDimY => CubeDimY,
        Builtin::CubeDimZ => CubeDimZ,
        Builtin::CubeCount => CubeCount,
        Builtin::CubeCountX => CubeCountX,
        Builtin::CubeCountY => CubeCountY,
        Builtin::CubeCountZ => CubeCountZ,
        Builtin::AbsolutePos => AbsolutePos,
        Builtin::AbsolutePosX => AbsolutePosX,
        Builtin::AbsolutePosY => AbsolutePosY,
        Builtin::AbsolutePosZ => AbsolutePosZ,
        Builtin::CubePosCluster => CubePosCluster,
        Builtin::CubePosClusterX => CubePosClusterX,
        Builtin::CubePosClusterY => CubePosClusterY,
        Builtin::CubePosClusterZ => CubePosClusterZ,
        Builtin::CubeClusterDim => CubeClusterDim,
        Builtin::CubeClusterDimX => CubeClusterDimX,
        Builtin::CubeClusterDimY => CubeClusterDimY,
        Builtin::CubeClusterDimZ => CubeClusterDimZ,
        Builtin::PlaneDim => PlaneDim,
        Builtin::PlanePos => PlanePos,
        Builtin::UnitPosPlane => UnitPosPlane,
    }
}

pub fn our_builtin(theirs: cubecl_ir::Builtin) -> Option<Builtin> {
    Builtin::ALL.into_iter().map(|(ours, _)| ours).find(|&ours| their_builtin(ours) == theirs)
}
