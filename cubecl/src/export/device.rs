//! What a client says of itself, as a [`DeviceInfo`].

use cubecl_core::prelude::Client;
use cubecl_ir::features::{AtomicUsage, Features, Plane, TypeUsage};
use refcube_ir::op::Effect;
use refcube_ir::{Capabilities, DeviceInfo, DeviceStatus, DeviceType, ElemType, Op};

use super::table::operation;
use crate::counterparts::their_elem;

/// The ops that are exported other than by the table.
const SPELLED_OUT: &[Op] = {
    use Op::*;
    &[
        Module,
        Kernel,
        Var,
        Local,
        Shared,
        If,
        Switch,
        For,
        While,
        Loop,
        Yield,
        Break,
        Return,
        Unreachable,
        Undefined,
        Select,
        Cast,
        Reinterpret,
        Vector,
        Splat,
        Extract,
        Insert,
        Load,
        Store,
        LoadOr,
        StoreIfInBounds,
        UniformLoad,
        Slice,
        Len,
        Rank,
        Shape,
        Stride,
        AtomicStore,
        SyncPlane,
        SyncCube,
        SyncStorage,
    ]
};

/// Whether an op that is exported takes this type.
fn has_at(features: &Features, op: Op, elem: ElemType) -> bool {
    let usage = match op {
        Op::MulHi => return elem.size() >= 4,
        // CubeCL defines it by a rounded quotient.
        Op::RemFloor => return !elem.is_float(),
        Op::Reinterpret => return elem != ElemType::Bool,
        Op::AtomicCompareExchange if elem.is_float() => return false,
        Op::AtomicCompareExchange => AtomicUsage::CompareExchange,
        Op::AtomicLoad | Op::AtomicStore => AtomicUsage::LoadStore,
        Op::AtomicExchange => AtomicUsage::Exchange,
        Op::AtomicAdd | Op::AtomicSub => AtomicUsage::Add,
        Op::AtomicMin | Op::AtomicMax => AtomicUsage::MinMax,
        Op::AtomicAnd | Op::AtomicOr | Op::AtomicXor => AtomicUsage::Bitwise,
        _ => return true,
    };
    features.atomic_type_usage(cubecl_ir::Type::atomic(their_elem(elem))).contains(usage)
}

pub fn describe(client: &Client) -> DeviceInfo {
    let (properties, features) = (client.properties(), client.features());
    let hardware = &properties.hardware;
    let has_type = |&elem: &ElemType| {
        // CubeCL leaves the precision of flex32 and tf32 open, and has no arithmetic on floats of one byte.
        let is_open =
            matches!(elem, ElemType::Flex32 | ElemType::TF32) || elem.is_float() && elem.size() == 1;
        !is_open && features.type_usage(their_elem(elem)).is_superset(TypeUsage::all())
    };
    let has_op = |&op: &Op| match op {
        _ if !SPELLED_OUT.contains(&op) && operation(op, ElemType::U32).is_none() => false,
        Op::SyncPlane => features.plane.contains(Plane::Sync),
        Op::SyncStorage => features.device_memory_scope,
        _ if op.info().effect == Effect::Plane => {
            features.plane.contains(Plane::Ops) && hardware.plane_size_min == hardware.plane_size_max
        }
        _ => true,
    };
    let types: Vec<_> = ElemType::ALL.into_iter().filter(has_type).collect();
    let ops: Vec<_> = Op::ALL.iter().copied().filter(has_op).collect();
    let pairs = ops.iter().flat_map(|&op| types.iter().map(move |&elem| (op, elem)));
    let may_diverge = features.plane.contains(Plane::NonUniformControlFlow);
    let capabilities = Capabilities {
        widest_vector: hardware.max_vector_size.min(refcube_ir::limits::VECTOR_WIDTH as usize) as u32,
        has_uneven_vectors: false,
        missing: pairs.filter(|&(op, elem)| !has_at(features, op, elem)).collect(),
        has_packed_types: false,
        has_divergent_plane_ops: may_diverge,
        has_partial_planes: may_diverge,
        has_independent_progress: false,
        ..Capabilities::default()
    };
    let (plane_dim, wgsize) =
        (hardware.plane_size_max.clamp(1, refcube_ir::limits::PLANE_DIM), hardware.max_units_per_cube.into());
    DeviceInfo {
        id: 0,
        name: format!("{} ({})", client.name(), properties.identity.name),
        vendor: "CubeCL".into(),
        type_: if hardware.num_cpu_cores.is_some() { DeviceType::Cpu } else { DeviceType::Gpu },
        status: DeviceStatus::Ready,
        mem_size: properties.memory.max_page_size,
        pes: wgsize * u64::from(hardware.num_streaming_multiprocessors.unwrap_or(1)),
        ndims: 3,
        wgsize,
        wisize: <[u32; 3]>::from(hardware.max_cube_dim).map(u64::from),
        max_cubes: hardware.max_cube_count.into(),
        plane_dim,
        plane_dim_range: (plane_dim, plane_dim),
        shared_memory: hardware.max_shared_memory_size as u64,
        types,
        ops,
        capabilities,
    }
}
