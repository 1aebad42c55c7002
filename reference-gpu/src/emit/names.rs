//! Types, variables, literals and builtins in C++.

use refcube_ir::{Builtin, ConstantScalarValue, ElemType, MatrixIdent, Type, Variable, VariableKind};

use super::Emitter;
use super::scalar::is_narrow;

/// The ASCII letters and digits of a user's name, with single underscores between them. A number after it
/// keeps it apart from other names and from C++'s own.
pub fn identifier(name: &str) -> String {
    let words =
        name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("_");
    if joined.starts_with(|first: char| first.is_ascii_alphabetic()) { joined } else { format!("v{joined}") }
}

pub fn elem_name(elem: ElemType) -> &'static str {
    if elem == ElemType::Bool { "boolean" } else { elem.name() }
}

pub fn type_name(ty: Type) -> String {
    match (elem_name(ty.storage().carrier()), ty.width()) {
        (name, 1) => name.into(),
        (name, width) => format!("vec<{name}, {width}>"),
    }
}

/// The type of a value or a matrix.
pub fn type_of(variable: &Variable) -> String {
    let Some(mat) = variable.matrix() else { return type_name(variable.ty) };
    let role = match mat.ident {
        MatrixIdent::A => "ROLE_A",
        MatrixIdent::B => "ROLE_B",
        MatrixIdent::Accumulator => "ROLE_ACCUMULATOR",
    };
    format!("fragment<{}, {role}, {}, {}, {}>", type_name(variable.ty), mat.m, mat.n, mat.k)
}

pub fn literal(value: ConstantScalarValue) -> String {
    let ConstantScalarValue { elem, bits } = value;
    match elem {
        ElemType::U32 => format!("{bits}u"),
        ElemType::U64 => format!("{bits}ull"),
        ElemType::I64 if bits >> 63 == 1 => format!("(i64){bits:#x}ull"),
        _ if !elem.is_float() => format!("({}){}", elem_name(elem), value.as_int()),
        _ if is_narrow(elem) => format!("{elem}{{{bits:#x}}}"),
        _ if !value.as_f64().is_finite() => format!("bits<{elem}>(({}){bits:#x}ull)", elem.bits_type()),
        // ptxas selects between -1 and -0 by converting an integer, which gives +0.
        _ if value.as_f64().to_bits() == 1 << 63 => format!("hidden(({elem})-0.0)"),
        _ => {
            let text = format!("{value}{}", if elem == ElemType::F64 { "" } else { "f" });
            if text.starts_with('-') { format!("({text})") } else { text }
        }
    }
}

/// Whether a builtin takes arithmetic. Such a one is worked out once, which also halves the time to compile.
pub fn is_named(builtin: Builtin) -> bool {
    matches!(builtin.split(), (Builtin::AbsolutePos, _) | (_, None))
}

pub fn builtin(builtin: Builtin, index_type: ElemType) -> String {
    let (family, axis) = builtin.split();
    let widened = if index_type == ElemType::U64 { "(u64)" } else { "" };
    let along = |family, axis: usize| match (family, ["x", "y", "z"][axis]) {
        (Builtin::UnitPos, axis) => format!("threadIdx.{axis}"),
        (Builtin::CubePos, axis) => format!("blockIdx.{axis}"),
        (Builtin::CubeDim, axis) => format!("blockDim.{axis}"),
        (Builtin::CubeCount, axis) => format!("gridDim.{axis}"),
        (Builtin::CubePosCluster, axis) => format!("__clusterRelativeBlockIdx().{axis}"),
        (Builtin::CubeClusterDim, axis) => format!("__clusterDim().{axis}"),
        (_, axis) => format!("({widened}blockIdx.{axis} * blockDim.{axis} + threadIdx.{axis})"),
    };
    let extent = |axis| match family {
        Builtin::UnitPos => along(Builtin::CubeDim, axis),
        Builtin::CubePos => along(Builtin::CubeCount, axis),
        _ => format!("{} * {}", along(Builtin::CubeDim, axis), along(Builtin::CubeCount, axis)),
    };
    let [x, y, z] = [0, 1, 2].map(|axis| along(family, axis));
    match (family, axis) {
        (Builtin::PlaneDim, _) => "32u".into(),
        (Builtin::PlanePos, _) => format!("({} / 32u)", self::builtin(Builtin::UnitPos, index_type)),
        (Builtin::UnitPosPlane, _) => format!("({} % 32u)", self::builtin(Builtin::UnitPos, index_type)),
        (Builtin::CubePosCluster, None) => "__clusterRelativeBlockRank()".into(),
        (Builtin::CubeClusterDim, None) => "__clusterSizeInBlocks()".into(),
        (_, Some(axis)) => along(family, axis),
        (Builtin::CubeDim | Builtin::CubeCount, None) => format!("({x} * {y} * {z})"),
        (_, None) => format!("(({z} * {} + {y}) * {} + {x})", extent(1), extent(0)),
    }
}

impl Emitter<'_> {
    pub(super) fn name(&self, variable: &Variable) -> String {
        let own = || identifier(self.kernel.name_of(variable));
        match variable.kind {
            VariableKind::ConstantScalar(value) => literal(value),
            VariableKind::Builtin(which) if is_named(which) => which.name().into(),
            VariableKind::Builtin(which) => builtin(which, self.kernel.index_type),
            VariableKind::ConstantArray { id, .. } => {
                format!("{}_c{id}", identifier(&self.kernel.module().constants[id as usize].name))
            }
            VariableKind::Versioned { id, version } => format!("{}_{id}v{version}", own()),
            kind => format!("{}_{}", own(), kind.id().unwrap_or_default()),
        }
    }

    /// Element `e` of a vector or matrix; a scalar stands for every element.
    pub(super) fn element(&self, variable: &Variable) -> String {
        let is_scalar = variable.ty.width() == 1 && variable.matrix().is_none();
        format!("{}{}", self.name(variable), if is_scalar { "" } else { ".e[e]" })
    }
}
