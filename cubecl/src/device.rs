//! The device that CubeCL sees: a Hopper GPU, with the narrow floats and scaled products of its successor.

use cubecl_core::profile::TimingMethod;
use cubecl_ir::FloatKind::*;
use cubecl_ir::features::{
    AtomicUsage, Features, MatmulFeatures, MmaConfig, ScaledMmaConfig, Tma, TypeUsage,
};
use cubecl_ir::interfaces::TypedExt;
use cubecl_ir::types::matrix::MatrixIdent;
use cubecl_ir::{
    AddressType, ComplexKind, ContiguousElements, DeviceIdentity, DeviceProperties, ElemType, EnumSet,
    HardwareProperties, IntKind, MemoryDeviceProperties, MmaProperties, OpaqueType, TargetProperties, Type,
    UIntKind,
};
use refcube_ir::{DeviceInfo, limits};

use crate::translate::MMA_PLANE_DIM;

/// Of allocations, in bytes.
pub const ALIGNMENT: usize = 256;
/// The largest allocation.
const PAGE_BYTES: u64 = 16 << 30;

const BYTES: [ElemType; 2] = [ElemType::Int(IntKind::I8), ElemType::UInt(UIntKind::U8)];
const HALVES: [ElemType; 2] = [ElemType::Float(F16), ElemType::Float(BF16)];
const FP8: [ElemType; 2] = [ElemType::Float(E4M3), ElemType::Float(E5M2)];

pub fn properties(interpreter: &DeviceInfo, plane_dim: u32) -> DeviceProperties {
    let hardware = HardwareProperties {
        load_width: 128,
        vector_register_count: None,
        plane_size_min: plane_dim,
        plane_size_max: plane_dim,
        max_bindings: 1024,
        max_shared_memory_size: interpreter.shared_memory as usize,
        max_cube_count: interpreter.max_cubes.into(),
        max_units_per_cube: interpreter.wgsize as u32,
        max_cube_dim: (1024, 1024, 64),
        num_streaming_multiprocessors: Some(132),
        num_tensor_cores: Some(4),
        min_tensor_cores_dim: Some(8),
        num_cpu_cores: None,
        last_level_cache_size: None,
        max_vector_size: limits::VECTOR_WIDTH as usize,
        cube_mma_reserved_shared_memory: 0,
    };
    let features = Features {
        plane: EnumSet::all(),
        cube_cluster: true,
        memory_reinterpret: true,
        alignment: true,
        matmul: products(plane_dim),
        copy_async: true,
        device_memory_scope: true,
        tma: Tma::Base.into(),
        ..Features::default()
    };
    let identity = DeviceIdentity {
        name: "refcube".into(),
        fingerprint: format!("refcube_plane-{plane_dim}"),
        physical: None,
    };
    let memory = MemoryDeviceProperties::new(PAGE_BYTES, ALIGNMENT as u64);
    let mut properties = DeviceProperties::new(features, memory, hardware, TimingMethod::System, identity);
    register_types(&mut properties);
    properties
}

pub fn target_properties() -> TargetProperties {
    let contiguous_elements = ContiguousElements::new(|ctx, ident, matrix| match ident {
        MatrixIdent::Accumulator => 2,
        _ => 32 / matrix.deref(ctx).elem_ty.size_bits(ctx),
    });
    TargetProperties { mma: MmaProperties { contiguous_elements, ..MmaProperties::default() } }
}

fn register_types(properties: &mut DeviceProperties) {
    let signed = [IntKind::I8, IntKind::I16, IntKind::I32, IntKind::I64].map(ElemType::Int);
    let unsigned = [UIntKind::U8, UIntKind::U16, UIntKind::U32, UIntKind::U64].map(ElemType::UInt);
    let floats = [F16, BF16, F32, F64].map(ElemType::Float);
    let others = [ElemType::Index, ElemType::Bool, Flex32.into()];
    for elem in signed.into_iter().chain(unsigned).chain(floats).chain(others) {
        properties.register_type_usage(elem, TypeUsage::all());
    }
    for kind in [E2M1x2, E2M3, E3M2, E4M3, E5M2, UE8M0] {
        properties.register_type_usage(kind, TypeUsage::Conversion | TypeUsage::Buffer);
    }
    for kind in [TF32, E2M1] {
        properties.register_type_usage(kind, TypeUsage::Conversion);
    }
    for elem in [ComplexKind::C32, ComplexKind::C64].map(ElemType::Complex) {
        properties.register_type_usage(elem, TypeUsage::Conversion | TypeUsage::Buffer);
        properties.register_complex_usage(elem, EnumSet::all());
    }
    for elem in signed.into_iter().chain(unsigned) {
        properties.register_atomic_type_usage(Type::atomic(elem), AtomicUsage::all());
    }
    for (elem, width) in floats.into_iter().flat_map(|elem| [1, 2, 4, 8].map(|width| (elem, width))) {
        let uses = AtomicUsage::LoadStore | AtomicUsage::Exchange | AtomicUsage::Add | AtomicUsage::MinMax;
        properties.register_atomic_type_usage(Type::atomic(Type::new(elem).with_vector_size(width)), uses);
    }
    properties.register_address_type(AddressType::U32);
    properties.register_address_type(AddressType::U64);
    properties.register_opaque_type(OpaqueType::Barrier);
    properties.register_opaque_type(OpaqueType::TensorMap);
}

fn products(plane_dim: u32) -> MatmulFeatures {
    let [half, single, tensor] = [F16, F32, TF32].map(ElemType::Float);
    let int = ElemType::Int(IntKind::I32);
    let config = |[a_type, b_type, cd_type]: [ElemType; 3], [m, n, k]: [u32; 3]| MmaConfig {
        a_type,
        b_type,
        cd_type,
        m,
        n,
        k,
    };
    let alike = |elems: [ElemType; 2], sum| elems.map(|elem| [elem, elem, sum]);
    let mixed = |[x, y]: [ElemType; 2], sum| [[x, x, sum], [x, y, sum], [y, x, sum], [y, y, sum]];

    let mut features = MatmulFeatures::default();
    for types in alike(HALVES, single).into_iter().chain(alike(BYTES, int)).chain([[half; 3]]) {
        features.cmma.extend([[16, 16, 16], [32, 8, 16], [8, 32, 16]].map(|shape| config(types, shape)));
    }
    features.cmma.insert(config([tensor, tensor, single], [16, 16, 8]));
    if plane_dim != MMA_PLANE_DIM {
        return features;
    }
    features.mma.insert(config([tensor, tensor, single], [16, 8, 8]));
    features.mma.extend(alike(HALVES, single).map(|types| config(types, [16, 8, 16])));
    features
        .mma
        .extend(mixed(BYTES, int).into_iter().chain(mixed(FP8, single)).map(|it| config(it, [16, 8, 32])));
    (features.ldmatrix, features.stmatrix) = (HALVES.into(), HALVES.into());

    let scaled = |[a_type, b_type, cd_type]: [ElemType; 3],
                  scales: cubecl_ir::FloatKind,
                  k,
                  scales_factor| {
        ScaledMmaConfig { a_type, b_type, cd_type, scales_type: scales.into(), m: 16, n: 8, k, scales_factor }
    };
    let fp4 = [E2M1x2.into(), E2M1x2.into(), single];
    features.scaled_mma.extend(mixed(FP8, single).map(|types| scaled(types, UE8M0, 32, 1)));
    features.scaled_mma.extend([scaled(fp4, UE8M0, 64, 2), scaled(fp4, E4M3, 64, 4)]);
    features
}
