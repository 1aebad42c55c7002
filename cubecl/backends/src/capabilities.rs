//! How each runtime's arithmetic may differ from the reference.
//!
//! CubeCL says little of it, so wgpu is held to WGSL's specification, and the others to CUDA's.

use refcube_ir::op::Accuracy;
use refcube_ir::{DeviceInfo, ElemType, Op, UlpBound};

/// What a specification promises of an op on a float type.
enum Promise {
    Exact,
    /// Within this many ulps. With 0, only the sign of a zero is open.
    Within(u32),
    /// Nothing that can be put in ulps, so the op is not declared.
    Nothing,
}

/// The CUDA C++ Programming Guide's bounds for f32 and f64, from the correctly rounded result.
fn cuda_function(op: Op) -> Option<[u32; 2]> {
    Some(match op {
        Op::ExpM1 | Op::Ln | Op::Ln1p => [1, 1],
        Op::Exp | Op::Rsqrt | Op::Rhypot | Op::Cosh | Op::Tanh => [2, 1],
        Op::Sin | Op::Cos | Op::Asin | Op::Acos | Op::Atan | Op::Erf => [2, 2],
        Op::Atan2 | Op::Sinh | Op::Atanh | Op::Hypot => [3, 2],
        Op::Asinh => [3, 3],
        Op::Tan | Op::Powf => [4, 2],
        Op::Acosh => [4, 3],
        _ => return None,
    })
}

/// For cubecl-cpu and both of cubecl-cuda's compilers.
fn native(runtime: &str, op: Op, elem: ElemType) -> Promise {
    use Op::*;
    match (cuda_function(op), elem) {
        // On LLVM it is a formula, for which CubeCL states an absolute error.
        _ if op == Erf && runtime != "cuda-cpp" => Promise::Nothing,
        // PTX's `atom.add.f32` flushes subnormals.
        (_, ElemType::F32) if matches!(op, AtomicAdd | AtomicSub) && runtime != "cpu" => Promise::Nothing,
        // PTX lets `mul.f32` be optimised, and `ptxas` rounds `0.25 * (a * b)` once. With a bound, a product is
        // compared only where it goes straight to an output.
        (_, ElemType::F32) if op == Mul && runtime != "cpu" => Promise::Within(0),
        // Either of two zeros may be left in memory, where no bound applies.
        _ if matches!(op, AtomicMin | AtomicMax) => Promise::Nothing,
        // The reference rounds libm's f64 result, which may itself be 2 ulps out.
        (Some([single, _]), ElemType::F32) => Promise::Within(single + 1),
        (Some([_, double]), ElemType::F64) => Promise::Within(double + 2),
        _ if op.info().accuracy == Accuracy::Approximate => Promise::Nothing,
        // CubeCL lets these give either of two zeros.
        _ if matches!(op, Min | Max | MinNan | MaxNan | Clamp | ClampNan | PlaneMin | PlaneMax) => {
            Promise::Within(0)
        }
        _ => Promise::Exact,
    }
}

/// WGSL's "Floating Point Accuracy". It names no rounding direction, and no result need keep the sign of a zero.
fn wgsl(op: Op, elem: ElemType) -> Promise {
    use Op::*;
    match op {
        Abs | Neg | Floor | Ceil | Trunc | RoundTiesEven => Promise::Within(0),
        Min | Max | MinNan | MaxNan | Clamp | ClampNan | PlaneMin | PlaneMax => Promise::Within(0),
        Add | Sub | Mul => Promise::Within(1),
        // 2.5 and 2 ulps from the true value, which the reference rounds.
        Div | Recip | Rsqrt => Promise::Within(3),
        // The inverse of `rsqrt`.
        Sqrt => Promise::Within(7),
        Atan if elem == ElemType::F32 => Promise::Within(4097),
        Fma | Rem => Promise::Nothing,
        _ if op.info().accuracy == Accuracy::Approximate => Promise::Nothing,
        _ => Promise::Exact,
    }
}

pub fn declare(runtime: &str, device: &mut DeviceInfo) {
    let (is_wgsl, own) = (runtime == "wgpu", &mut device.capabilities);
    // CubeCL states no order for sums, leaves a NaN's bits open, and has a pass that contracts.
    (own.keeps_sum_order, own.keeps_nan_bits, own.contracts) = (false, false, true);
    (own.flushes_subnormals, own.assumes_finite) = (is_wgsl, is_wgsl);
    for &elem in device.types.iter().filter(|elem| elem.is_float()) {
        for &op in &device.ops {
            match if is_wgsl { wgsl(op, elem) } else { native(runtime, op, elem) } {
                Promise::Exact => {}
                Promise::Within(ulps) => own.ulp_bounds.push(UlpBound { op, elem, ulps }),
                Promise::Nothing => own.missing.push((op, elem)),
            }
        }
    }
}
