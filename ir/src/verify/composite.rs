//! The rules of composite ops that their signatures cannot spell. The limits are those of PTX and CUDA's driver.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::ElemType::*;
use crate::op::Class;
use crate::pass::Origins;
use crate::{Instruction, Kernel, Location, MapFormat, Op, TensorMap, Type, Variable, VariableKind};

/// On failure, what the op needs.
type Rule = Result<(), &'static str>;

fn needs(holds: bool, what: &'static str) -> Rule {
    if holds { Ok(()) } else { Err(what) }
}

/// `kernel` obeys every other rule.
pub fn check(kernel: &Kernel) -> Result<(), (String, Location)> {
    let mut composites = Vec::new();
    kernel.body.walk(&mut |it| {
        if it.op.is_composite() {
            composites.push(it);
        }
    });
    if composites.is_empty() {
        return Ok(());
    }
    let (origins, mut has_cluster) = (Origins::of(kernel), false);
    composites.into_iter().try_for_each(|it| {
        let is_repeated = it.op == Op::ClusterDim && core::mem::replace(&mut has_cluster, true);
        let checked = needs(!is_repeated, "to stand only once").and_then(|()| check_op(it, &origins));
        checked.map_err(|what| (format!("`{}` needs {what}", it.op), it.location))
    })
}

fn check_op(instruction: &Instruction, origins: &Origins) -> Rule {
    let Instruction { op, operands, results, .. } = instruction;
    let literal = |at: usize| operands[at].constant().map(|it| it.bits);
    let shared = |at: usize| needs(origins.is_shared(operands[at]), "its tile in shared memory");
    let buffer = |at: usize| needs(origins.root(operands[at]).is_buffer(), "its source in a buffer");
    match op {
        Op::ClusterDim => {
            let cubes = (0..3).fold(1, |cubes, axis| literal(axis).unwrap_or(0).saturating_mul(cubes));
            needs((1..=8).contains(&cubes), "literals that make 1 to 8 cubes")
        }
        Op::AtomicAddVector => {
            let (elem, ty) = (operands[0].ty.elem(), operands[2].ty);
            let fits = matches!((elem, ty.width()), (F16 | BF16 | F32, 2 | 4) | (F16 | BF16, 8));
            needs(
                fits && ty == Type::vector(elem, ty.width()),
                "2, 4 or 8 of its array's f16, bf16 or f32, in at most 16 bytes",
            )
        }
        Op::Ldmatrix | Op::LdmatrixTrans | Op::Stmatrix | Op::StmatrixTrans => {
            let ty = results.first().or(operands.last()).map_or(Type::BOOL, |registers| registers.ty);
            let fits = Class::Any.admits(ty) && ty.elem() != Bool && matches!(ty.size(), 4 | 8 | 16);
            needs(fits, "numbers that fill 4, 8 or 16 bytes").and(shared(0))
        }
        Op::Mma | Op::MmaScaled => check_product(operands),
        Op::BarrierCopyBulk => shared(2).and(buffer(4)),
        Op::CopyAsync => {
            let bytes = literal(4).unwrap_or(0).saturating_mul(operands[0].ty.size() as u64);
            needs(matches!(bytes, 4 | 8 | 16), "a literal count that makes 4, 8 or 16 bytes")
                .and(shared(0))
                .and(buffer(2))
        }
        Op::TensorMap => TensorMap::of(instruction).map_or(Ok(()), check_map),
        Op::TensorLoad | Op::TensorStore => {
            let tile = if *op == Op::TensorLoad { 2 } else { 0 };
            let Some(map) = origins.tensor_map(operands[tile + 2]) else { return Err("a tensor map") };
            needs(*op == Op::TensorLoad || !map.format.is_im2col(), "a map that is not im2col")?;
            let numbers = &operands[tile + 3..];
            let fits =
                numbers.len() == map.extents.len() + map.format.lower.len() && numbers.iter().all(is_integer);
            needs(
                fits,
                "an integer for each axis, and for im2col then an offset for each but the first and last",
            )
            .and(shared(tile))
        }
        Op::TensorWait | Op::TensorWaitRead => {
            needs(literal(0).is_some_and(|groups| groups < 64), "a literal below 64")
        }
        _ => Ok(()),
    }
}

fn is_integer(value: &Variable) -> bool {
    Class::Int.admits(value.ty) && value.ty.width() == 1
}

fn check_product(operands: &[Variable]) -> Rule {
    let [a, b, c] = [0, 1, 2].map(|at| operands[at].ty);
    let k = 2 * a.width();
    let are_vectors = operands.iter().all(|it| Class::Number.admits(it.ty));
    needs(are_vectors && 4 * b.width() == k && c.width() == 4, "vectors of k / 2, k / 4 and 4 numbers")?;
    let kind = (a.elem(), b.elem(), c.elem(), k);
    let is_fp8 = matches!(kind, (E4M3 | E5M2, E4M3 | E5M2, F32, 32));
    if let [_, _, _, of_a, of_b] = operands {
        let scales = (of_a.ty.elem(), of_a.ty.width());
        let is_fp4 = kind == (E2M1, E2M1, F32, 64) && matches!(scales, (UE8M0, 2) | (E4M3, 4));
        return needs(
            of_a.ty == of_b.ty && (is_fp4 || is_fp8 && scales == (UE8M0, 1)),
            "f32 sums, of fp8 with k = 32 and one ue8m0 scale, or of e2m1 with k = 64 and 2 ue8m0 or 4 e4m3",
        );
    }
    let is_other = matches!(
        kind,
        (F16, F16, F16 | F32, 8 | 16)
            | (BF16, BF16, F32, 8 | 16)
            | (TF32, TF32, F32, 4 | 8)
            | (F64, F64, F64, 4 | 8 | 16)
            | (I8 | U8, I8 | U8, I32, 16 | 32)
    );
    needs(is_fp8 || is_other, "the types of a `matrix_mma`, and a k that Hopper has for them")
}

fn check_map(TensorMap { buffer, extents, strides, format }: TensorMap) -> Rule {
    let (MapFormat { tile, steps, lower, upper, swizzle, fills_nan }, rank) = (format, extents.len());
    needs(buffer.ty == buffer.ty.elem().into(), "a buffer of plain scalars")?;
    needs((1..=5).contains(&rank) && strides.len() + 1 == rank, "1 to 5 extents, then one stride fewer")?;
    let is_fixed =
        |it: &Variable| matches!(it.kind, VariableKind::ConstantScalar(_) | VariableKind::GlobalScalar(_));
    needs(
        extents.iter().chain(strides).all(|it| is_fixed(it) && is_integer(it)),
        "integers that are literals or parameters",
    )?;
    let are_within = |numbers: &[u32], most| numbers.iter().all(|it| (1..=most).contains(it));
    let steps_fit =
        steps.is_empty() || steps.len() == rank && are_within(steps, 8) && format.step(rank - 1) == 1;
    needs(steps_fit, "a step of 1 to 8 for each axis, and of 1 for the last")?;
    if lower.is_empty() && upper.is_empty() {
        needs(tile.len() == rank && are_within(tile, 256), "a tile of 1 to 256 along each axis")?;
    } else {
        needs(
            lower.len() + 2 == rank && upper.len() + 2 == rank,
            "corners for all axes but the first and last",
        )?;
        let most = 1 << (16 / lower.len() - 1);
        needs(
            lower.iter().chain(upper).all(|it| (-most..most).contains(it)),
            "corners of 16, 8 or 5 bits, for 3, 4 or 5 axes",
        )?;
        needs(matches!(tile[..], [1..=1024, 1..=256]), "a tile of 1 to 1024 pixels and 1 to 256 channels")?;
    }
    let row = tile[tile.len() - 1] * buffer.ty.size() as u32;
    needs(row.is_multiple_of(16), "a tile whose rows are a multiple of 16 bytes")?;
    needs(
        *swizzle == 0 || matches!(swizzle, 32 | 64 | 128) && row <= *swizzle,
        "a swizzle of 32, 64 or 128 bytes, and no longer rows",
    )?;
    needs(
        !fills_nan || buffer.ty.elem().is_float() && buffer.ty.size() > 1,
        "floats of 16 bits or more to fill with NaN",
    )
}
