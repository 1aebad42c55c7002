//! Has the driver encode a kernel's tensor maps.
#![allow(unsafe_code)]

use cudarc::driver::sys::CUtensorMapDataType::*;
use cudarc::driver::sys::CUtensorMapFloatOOBfill::*;
use cudarc::driver::sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE as NOT_INTERLEAVED;
use cudarc::driver::sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE as NOT_PROMOTED;
use cudarc::driver::sys::CUtensorMapSwizzle::*;
use cudarc::driver::{DeviceRepr, sys};
use refcube_ir::{ElemType, Error, TensorMap, Variable};

/// A kernel's argument.
#[repr(transparent)]
pub struct Encoded(sys::CUtensorMap);

// SAFETY: it is 128 plain bytes, as the kernel's `tensor_map` is.
unsafe impl DeviceRepr for Encoded {}

/// `words` are the launch's arguments: each buffer's address, and each scalar's bits.
pub fn encode(
    TensorMap { buffer, extents, strides, format }: TensorMap,
    words: &[u64],
) -> Result<Encoded, Error> {
    let value = |it: &Variable| {
        it.constant().map_or_else(|| words[it.kind.id().unwrap_or_default() as usize], |it| it.bits)
    };
    let (elem, rank, address) = (buffer.ty.elem(), extents.len(), value(&buffer));
    // The driver has the innermost axis first. It reads no stride of a single axis, but wants a pointer.
    let extents: Vec<u64> = extents.iter().rev().map(value).collect();
    let strides: Vec<u64> =
        strides.iter().rev().map(|it| value(it).saturating_mul(elem.size() as u64)).chain([0]).collect();
    let steps: Vec<u32> = (0..rank).rev().map(|axis| format.step(axis)).collect();
    let tile: Vec<u32> = format.tile.iter().rev().copied().collect();
    let [lower, upper] =
        [&format.lower, &format.upper].map(|corner| corner.iter().rev().copied().collect::<Vec<_>>());
    let ty = match (elem, elem.size()) {
        (ElemType::F16, _) => CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        (ElemType::BF16, _) => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        (ElemType::TF32, _) => CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        (ElemType::F32 | ElemType::Flex32, _) => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        (ElemType::F64, _) => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        (_, 1) => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        (_, 2) => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        (_, 4) => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        _ => CU_TENSOR_MAP_DATA_TYPE_UINT64,
    };
    let swizzle = match format.swizzle {
        32 => CU_TENSOR_MAP_SWIZZLE_32B,
        64 => CU_TENSOR_MAP_SWIZZLE_64B,
        128 => CU_TENSOR_MAP_SWIZZLE_128B,
        _ => CU_TENSOR_MAP_SWIZZLE_NONE,
    };
    let fill = match format.fills_nan {
        true => CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
        false => CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    };
    let mut map = sys::CUtensorMap { opaque: [0; 16] };
    // SAFETY: the verifier has held each list to the length that the driver reads for this rank. The address is
    // only written into the map.
    let status = unsafe {
        let (rank, address, extents, strides) =
            (rank as u32, address as *mut _, extents.as_ptr(), strides.as_ptr());
        match format.is_im2col() {
            true => sys::cuTensorMapEncodeIm2col(
                &mut map,
                ty,
                rank,
                address,
                extents,
                strides,
                lower.as_ptr(),
                upper.as_ptr(),
                tile[0],
                tile[1],
                steps.as_ptr(),
                NOT_INTERLEAVED,
                swizzle,
                NOT_PROMOTED,
                fill,
            ),
            false => sys::cuTensorMapEncodeTiled(
                &mut map,
                ty,
                rank,
                address,
                extents,
                strides,
                tile.as_ptr(),
                steps.as_ptr(),
                NOT_INTERLEAVED,
                swizzle,
                NOT_PROMOTED,
                fill,
            ),
        }
    };
    status.result().map(|()| Encoded(map)).map_err(|cause| {
        Error::unsupported(format!(
            "CUDA refuses a tensor map, whose extents must be positive, and whose start and strides multiples of 16 bytes: {cause:?}"
        ))
    })
}
