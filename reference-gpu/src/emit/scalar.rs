//! The CUDA spelling of each elementwise op. Every operand is a name or a literal, so it may stand twice.

use refcube_ir::ElemType::{self, *};
use refcube_ir::op::{Accuracy, Slot};
use refcube_ir::{ConstantScalarValue, Op, Overflow, Trait};

use super::names::{elem_name, literal};

pub fn is_narrow(elem: ElemType) -> bool {
    elem.is_float() && !matches!(elem, F32 | Flex32 | F64)
}

/// `op` of operands whose `T` is `elem`.
pub fn spell(op: Op, elem: ElemType, operands: &[String]) -> String {
    let [a, b, c] = [0, 1, 2].map(|position| operands.get(position).map_or("", String::as_str));
    match op {
        Op::Copy | Op::Constant => a.into(),
        Op::Select => format!("{a} ? {b} : {c}"),
        _ if is_narrow(elem) => narrow(op, elem, operands),
        Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => format!("{a} {} {b}", operator(op)),
        _ if elem.is_float() => float(op, elem, [a, b, c]),
        _ => int(op, elem, [a, b, c]),
    }
}

fn operator(op: Op) -> &'static str {
    op.infix().map_or("", |(spelling, _)| spelling)
}

fn int(op: Op, elem: ElemType, [a, b, c]: [&str; 3]) -> String {
    let (t, raw, width, sign) = (elem_name(elem), elem.bits_type(), elem.size_bits(), operator(op));
    // C++ promotes narrow integers to int, whose overflow is undefined.
    let word = if width == 64 { U64 } else { U32 };
    let wrapped = |text: String| match op {
        _ if elem == word => text,
        Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Shl if width == 16 => format!("({t})opaque({text})"),
        _ => format!("({t})({text})"),
    };
    let (x, y) =
        if elem == word { (a.into(), b.into()) } else { (format!("({word}){a}"), format!("({word}){b}")) };
    let (ones, long) = (format!("({word})({raw}){a}"), if width == 64 { "ll" } else { "" });
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => wrapped(format!("{x} {sign} {y}")),
        Op::Not if elem == Bool => format!("!{a}"),
        Op::Not => wrapped(format!("~{x}")),
        Op::Neg => wrapped(format!("0 - {x}")),
        Op::Abs if elem.is_signed_int() => format!("magnitude<{t}>({a})"),
        Op::Abs => a.into(),
        Op::Shl => wrapped(format!("{x} << ({b} & {})", width - 1)),
        Op::Shr => wrapped(format!("{a} >> ({b} & {})", width - 1)),
        Op::Div => format!("quotient<{t}>({a}, {b})"),
        Op::Rem => format!("modulus<{t}>({a}, {b})"),
        Op::DivFloor => format!("({t})(quotient<{t}>({a}, {b}) - rounded_up<{t}>({a}, {b}))"),
        Op::RemFloor => format!("({t})(modulus<{t}>({a}, {b}) + (rounded_up<{t}>({a}, {b}) ? {b} : 0))"),
        Op::MulHi if width == 64 => format!("__{}mul64hi({a}, {b})", if elem == U64 { "u" } else { "" }),
        Op::MulHi => format!("({t})((u64){a} * (u64){b} >> {width})"),
        Op::SaturatingAdd | Op::SaturatingSub => format!("{op}<{t}>({a}, {b})"),
        Op::Min | Op::Max => wrapped(format!("{op}({a}, {b})")),
        Op::Clamp => wrapped(format!("max(min({a}, {c}), +{b})")),
        Op::Dp4a => format!("dp4a({a}, {b}, {c})"),
        Op::ReverseBits => wrapped(format!("__brev{long}({ones}) >> {}", word.size_bits() - width)),
        Op::CountOnes => format!("__popc{long}({ones})"),
        Op::LeadingZeros => format!("__clz{long}({ones}) - {}", word.size_bits() - width),
        Op::TrailingZeros => format!("{a} == 0 ? {width} : __ffs{long}({ones}) - 1"),
        Op::FindFirstSet => format!("__ffs{long}({ones})"),
        _ => unreachable!("`{op}` takes no integers"),
    }
}

fn float(op: Op, elem: ElemType, [a, b, c]: [&str; 3]) -> String {
    let call = |function: &str| {
        format!(
            "{function}({})",
            [a, b, c].into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(", ")
        )
    };
    let rounded = |text: String| if elem == F64 { text } else { format!("(f32)({text})") };
    let in_f64 = |function: &str| {
        rounded(if b.is_empty() {
            format!("{function}((f64){a})")
        } else {
            format!("{function}((f64){a}, (f64){b})")
        })
    };
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Div => format!("{a} {} {b}", operator(op)),
        Op::Neg => format!("-{a}"),
        Op::Recip => format!("1 / {a}"),
        Op::Abs => call("fabs"),
        Op::Rem => call("rem"),
        Op::RoundTiesEven => call("rint"),
        Op::Fma | Op::Sqrt | Op::Floor | Op::Ceil | Op::Trunc | Op::Round | Op::RemFloor => call(op.name()),
        Op::Min => call("lesser"),
        Op::Max => call("greater"),
        Op::MinNan => format!("{a} != {a} || {b} != {b} ? {a} + {b} : {}", call("lesser")),
        Op::MaxNan => format!("{a} != {a} || {b} != {b} ? {a} + {b} : {}", call("greater")),
        Op::Clamp => format!("greater(lesser({a}, {c}), {b})"),
        Op::ClampNan => format!(
            "{a} != {a} || {b} != {b} || {c} != {c} ? {a} + {b} + {c} : greater(lesser({a}, {c}), {b})"
        ),
        Op::IsNan => call("isnan"),
        Op::IsInfinite => call("isinf"),
        Op::Rsqrt => rounded(format!("1 / sqrt((f64){a})")),

        Op::ToDegrees => rounded(format!("{a} * {:?}", 180.0 / std::f64::consts::PI)),
        Op::ToRadians => rounded(format!("{a} * {:?}", std::f64::consts::PI / 180.0)),
        Op::Powf | Op::Powi => in_f64("pow"),
        Op::Ln => in_f64("log"),
        Op::Ln1p => in_f64("log1p"),
        Op::ExpM1 => in_f64("expm1"),
        _ => in_f64(op.name()),
    }
}

fn narrow(op: Op, elem: ElemType, operands: &[String]) -> String {
    let signature = op.info().signature;
    let wide = |position: usize| format!("wide({})", operands[position]);
    // With at most 11 bits and a short range, rounding an exact op first to f32 changes nothing.
    let is_small = !matches!(elem, BF16 | TF32 | UE8M0);
    let fused = |a: &str, b: &str, c: &str| format!("narrow<{elem}>(odd_fma({a}, {b}, {c}))");
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Fma if matches!(elem, F16 | BF16) => {
            format!("native_{op}({})", operands.join(", "))
        }
        Op::Fma => fused(&wide(0), &wide(1), &wide(2)),
        Op::Mul if !is_small => fused(&wide(0), &wide(1), "-0.0f"),
        Op::Add | Op::Sub if !is_small => {
            fused(if op == Op::Add { "1.0f" } else { "-1.0f" }, &wide(1), &wide(0))
        }
        _ => {
            // Where f32 holds the exact result, f64 would only be slower.
            let is_exact = op.has(Trait::Idempotent)
                || signature.result != Some(Slot::T)
                || matches!(
                    op,
                    Op::Neg
                        | Op::Rem
                        | Op::Min
                        | Op::Max
                        | Op::MinNan
                        | Op::MaxNan
                        | Op::Clamp
                        | Op::ClampNan
                );
            let holder =
                if is_exact || (is_small && op.info().accuracy == Accuracy::Exact) { F32 } else { F64 };
            let widen = |(position, slot): (usize, &Slot)| {
                if *slot == Slot::T {
                    format!("({holder}){}", wide(position))
                } else {
                    operands[position].clone()
                }
            };
            let value =
                spell(op, holder, &signature.operands.iter().enumerate().map(widen).collect::<Vec<_>>());
            if signature.result == Some(Slot::T) { format!("narrow<{elem}>(odd({value}))") } else { value }
        }
    }
}

pub fn cast(saturates: bool, from: ElemType, to: ElemType, x: &str) -> String {
    let t = elem_name(to);
    let value = if is_narrow(from) { format!("wide({x})") } else { x.into() };
    let largest = |format: refcube_ir::FloatFormat| format.widen(format.narrow(f64::MAX, Overflow::Clamp));
    let finite = |value: String, holder: ElemType| match saturates {
        true => format!(
            "finite({value}, {})",
            literal(ConstantScalarValue::from_f64(holder, to.format().map_or(f64::MAX, largest)))
        ),
        false => value,
    };
    match to {
        _ if from == to && !(saturates && to.is_float()) => x.into(),
        Bool => format!("{value} != 0"),
        _ if to.is_int() && from.is_float() => format!("truncate<{t}>({value})"),
        _ if to.is_int() && saturates => format!("clamp_int<{t}>({value})"),
        _ if to.is_int() && to.size() == 2 && from.size() > 2 => format!("({t})opaque({value})"),
        _ if to.is_int() => format!("({t}){value}"),
        _ if is_narrow(to) => {
            let exact = if from.is_float() {
                ""
            } else if from.is_signed_int() {
                "(i64)"
            } else {
                "(u64)"
            };
            format!("narrow<{t}>({})", finite(format!("odd({exact}{value})"), F32))
        }
        _ => finite(format!("({t}){value}"), to),
    }
}
