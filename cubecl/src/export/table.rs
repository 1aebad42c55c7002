//! The ops that are one operation of CubeCL's, on the same operands.

use cubecl_core::prelude::Scope;
use cubecl_ir::dialect::atomic::*;
use cubecl_ir::dialect::bitwise::*;
use cubecl_ir::dialect::cmp::*;
use cubecl_ir::dialect::general::{BoolAndOp, BoolNotOp, BoolOrOp};
use cubecl_ir::dialect::math::*;
use cubecl_ir::dialect::{plane, vector};
use cubecl_ir::prelude::Value;
use refcube_ir::{ElemType, Op};

/// Appends an operation, and gives its result. An atomic takes a pointer in place of array and index.
pub type Build = fn(&Scope, &[Value]) -> Value;

/// A [`Build`] of the operation for all types, or of those for signed, unsigned and float types.
macro_rules! build {
    ($theirs:ty: $($at:literal)*) => {
        (|scope, _operands| scope.register_with_result(&<$theirs>::new(scope.ctx_mut() $(, _operands[$at])*))) as Build
    };
    ($elem:ident; $signed:ty, $unsigned:ty, $float:ty: $($at:literal)*) => {
        match $elem {
            _ if $elem.is_signed_int() => build!($signed: $($at)*),
            _ if $elem.is_float() => build!($float: $($at)*),
            _ => build!($unsigned: $($at)*),
        }
    };
}

/// The operation for `op` where its `T` has elements of type `t`.
pub fn operation(op: Op, t: ElemType) -> Option<Build> {
    let (is_bool, is_signed, is_float) = (t == ElemType::Bool, t.is_signed_int(), t.is_float());
    Some(match op {
        Op::Add => build!(t; IAddOp, IAddOp, FAddOp: 0 1),
        Op::Sub => build!(t; ISubOp, ISubOp, FSubOp: 0 1),
        Op::Mul => build!(t; IMulOp, IMulOp, FMulOp: 0 1),
        Op::Div => build!(t; SDivOp, UDivOp, FDivOp: 0 1),
        Op::Rem => build!(t; SRemOp, URemOp, FRemOp: 0 1),
        Op::RemFloor => build!(t; SModFloorOp, URemOp, FModFloorOp: 0 1),
        Op::MulHi if is_signed => build!(SMulHiOp: 0 1),
        Op::MulHi => build!(UMulHiOp: 0 1),
        Op::SaturatingAdd if is_signed => build!(SaturatingSAddOp: 0 1),
        Op::SaturatingAdd => build!(SaturatingUAddOp: 0 1),
        Op::SaturatingSub if is_signed => build!(SaturatingSSubOp: 0 1),
        Op::SaturatingSub => build!(SaturatingUSubOp: 0 1),
        Op::Neg if is_float => build!(FNegOp: 0),
        Op::Neg => build!(SNegOp: 0),
        Op::Abs if is_float => build!(FAbsOp: 0),
        Op::Abs if is_signed => build!(SAbsOp: 0),
        Op::Abs | Op::Copy | Op::Constant => |_, operands| operands[0],
        Op::Fma => build!(FmaOp: 0 1 2),
        Op::Dp4a => build!(Dp4aOp: 0 1 2),
        Op::Min => build!(t; SMinOp, UMinOp, FMinOp: 0 1),
        Op::Max => build!(t; SMaxOp, UMaxOp, FMaxOp: 0 1),
        Op::MinNan => build!(FMinNanOp: 0 1),
        Op::MaxNan => build!(FMaxNanOp: 0 1),
        Op::Clamp => build!(t; SClampOp, UClampOp, FClampOp: 0 1 2),
        Op::ClampNan => build!(FClampNanOp: 0 1 2),
        Op::Floor => build!(FloorOp: 0),
        Op::Ceil => build!(CeilOp: 0),
        Op::Trunc => build!(TruncOp: 0),
        Op::RoundTiesEven => build!(RoundOp: 0),
        Op::Sqrt => build!(SqrtOp: 0),
        Op::Recip => build!(RecipOp: 0),

        Op::Rsqrt => build!(RsqrtOp: 0),
        Op::Exp => build!(ExpOp: 0),
        Op::ExpM1 => build!(Expm1Op: 0),
        Op::Ln => build!(LogOp: 0),
        Op::Ln1p => build!(Log1pOp: 0),
        Op::Sin => build!(SinOp: 0),
        Op::Cos => build!(CosOp: 0),
        Op::Tan => build!(TanOp: 0),
        Op::Asin => build!(ArcSinOp: 0),
        Op::Acos => build!(ArcCosOp: 0),
        Op::Atan => build!(ArcTanOp: 0),
        Op::Sinh => build!(SinhOp: 0),
        Op::Cosh => build!(CoshOp: 0),
        Op::Tanh => build!(TanhOp: 0),
        Op::Asinh => build!(ArcSinhOp: 0),
        Op::Acosh => build!(ArcCoshOp: 0),
        Op::Atanh => build!(ArcTanhOp: 0),
        Op::Erf => build!(ErfOp: 0),
        Op::ToDegrees => build!(DegreesOp: 0),
        Op::ToRadians => build!(RadiansOp: 0),
        Op::Atan2 => build!(ArcTan2Op: 0 1),
        Op::Powf => build!(PowfOp: 0 1),
        Op::Powi => build!(PowiOp: 0 1),
        Op::Hypot => build!(HypotOp: 0 1),
        Op::Rhypot => build!(RhypotOp: 0 1),

        Op::Eq => build!(t; IEqualOp, IEqualOp, FEqualOp: 0 1),
        Op::Ne => build!(t; INotEqualOp, INotEqualOp, FNotEqualOp: 0 1),
        Op::Lt => build!(t; SLessThanOp, ULessThanOp, FLessThanOp: 0 1),
        Op::Le => build!(t; SLessThanOrEqualOp, ULessThanOrEqualOp, FLessThanOrEqualOp: 0 1),
        Op::Gt => build!(t; SGreaterThanOp, UGreaterThanOp, FGreaterThanOp: 0 1),
        Op::Ge => build!(t; SGreaterThanOrEqualOp, UGreaterThanOrEqualOp, FGreaterThanOrEqualOp: 0 1),
        Op::IsNan => build!(IsNanOp: 0),
        Op::IsInfinite => build!(IsInfOp: 0),

        Op::And if is_bool => build!(BoolAndOp: 0 1),
        Op::Or if is_bool => build!(BoolOrOp: 0 1),
        Op::Not if is_bool => build!(BoolNotOp: 0),
        Op::And => build!(BitwiseAndOp: 0 1),
        Op::Or => build!(BitwiseOrOp: 0 1),
        Op::Xor => build!(BitwiseXorOp: 0 1),
        Op::Not => build!(BitwiseNotOp: 0),
        Op::Shl => build!(ShiftLeftOp: 0 1),
        Op::Shr => build!(ShiftRightOp: 0 1),
        Op::ReverseBits => build!(ReverseBitsOp: 0),
        Op::CountOnes => build!(CountOnesOp: 0),
        Op::LeadingZeros => build!(LeadingZerosBitsOp: 0),
        Op::TrailingZeros => build!(TrailingZerosBitsOp: 0),
        Op::FindFirstSet => build!(FindFirstSetOp: 0),

        Op::Sum => build!(t; vector::ISumOp, vector::ISumOp, vector::FSumOp: 0),
        Op::Dot => build!(t; vector::SDotOp, vector::UDotOp, vector::FDotOp: 0 1),
        Op::Magnitude => build!(vector::MagnitudeOp: 0),
        Op::Normalize => build!(vector::NormalizeOp: 0),

        Op::AtomicLoad => build!(AtomicLoadOp: 0),
        Op::AtomicExchange => build!(AtomicExchangeOp: 0 1),
        Op::AtomicCompareExchange => build!(AtomicCompareExchangeWeakOp: 0 1 2),
        Op::AtomicAdd => build!(t; AtomicIAddOp, AtomicIAddOp, AtomicFAddOp: 0 1),
        Op::AtomicSub => build!(t; AtomicISubOp, AtomicISubOp, AtomicFSubOp: 0 1),
        Op::AtomicMin => build!(t; AtomicSMinOp, AtomicUMinOp, AtomicFMinOp: 0 1),
        Op::AtomicMax => build!(t; AtomicSMaxOp, AtomicUMaxOp, AtomicFMaxOp: 0 1),
        Op::AtomicAnd => build!(AtomicAndOp: 0 1),
        Op::AtomicOr => build!(AtomicOrOp: 0 1),
        Op::AtomicXor => build!(AtomicXorOp: 0 1),

        Op::PlaneElect => build!(plane::ElectOp:),
        Op::PlaneAll => build!(plane::AllOp: 0),
        Op::PlaneAny => build!(plane::AnyOp: 0),
        Op::PlaneBallot => build!(plane::BallotOp: 0),
        Op::PlaneBroadcast | Op::PlaneShuffle => build!(plane::ShuffleOp: 0 1),
        Op::PlaneShuffleXor => build!(plane::ShuffleXorOp: 0 1),
        Op::PlaneShuffleUp => build!(plane::ShuffleUpOp: 0 1),
        Op::PlaneShuffleDown => build!(plane::ShuffleDownOp: 0 1),
        Op::PlaneSum => build!(t; plane::ISumOp, plane::ISumOp, plane::FSumOp: 0),
        Op::PlaneProd => build!(t; plane::IProdOp, plane::IProdOp, plane::FProdOp: 0),
        Op::PlaneMin => build!(t; plane::SMinOp, plane::UMinOp, plane::FMinOp: 0),
        Op::PlaneMax => build!(t; plane::SMaxOp, plane::UMaxOp, plane::FMaxOp: 0),
        Op::PlaneInclusiveSum if is_float => build!(plane::InclusiveFSumOp: 0),
        Op::PlaneInclusiveSum => build!(plane::InclusiveISumOp: 0),
        Op::PlaneExclusiveSum if is_float => build!(plane::ExclusiveFSumOp: 0),
        Op::PlaneExclusiveSum => build!(plane::ExclusiveISumOp: 0),
        Op::PlaneInclusiveProd if is_float => build!(plane::InclusiveFProdOp: 0),
        Op::PlaneInclusiveProd => build!(plane::InclusiveIProdOp: 0),
        Op::PlaneExclusiveProd if is_float => build!(plane::ExclusiveFProdOp: 0),
        Op::PlaneExclusiveProd => build!(plane::ExclusiveIProdOp: 0),
        _ => return None,
    })
}

/// Appends the operation for `op`. One that there is none for fails the kernel's compilation.
pub fn apply(scope: &Scope, op: Op, t: ElemType, operands: &[Value]) -> Value {
    let Some(build) = operation(op, t) else {
        scope.push_error(format!("CubeCL has no `{op}`"));
        return scope.const_bool(false);
    };
    build(scope, operands)
}
