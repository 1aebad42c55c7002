//! Operations from values to a value.

use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::dialect::plane::BroadcastOp;
use cubecl_ir::dialect::vector::{CompositeExtractOp, CompositeInsertOp};
use pliron::builtin::ops::ConstantOp;
use refcube_ir::{Builtin, ElemType, Op, StorageType, Type, Variable, VariableKind};

use super::{Meaning, Result, Source, Translator, unknown};

/// `name` without the mark of its operands' kind, which their type repeats: `s_min` is `min`.
pub fn without_kind(name: &str) -> String {
    let words: Vec<_> =
        name.split('_').filter(|word| !matches!(*word, "s" | "u" | "i" | "f" | "bool")).collect();
    words.join("_")
}

/// The op that takes the same operands and means the same.
fn counterpart(dialect: &str, name: &str) -> Option<Op> {
    let name = without_kind(name);
    Op::from_name(match (dialect, &*name) {
        ("plane", _) => return Op::from_name(&format!("plane_{name}")),
        ("math", "log") => "ln",
        ("math", "log1p") => "ln_1p",
        ("math", "expm1") => "exp_m1",
        ("math", "arcsin") => "asin",
        ("math", "arccos") => "acos",
        ("math", "arctan") => "atan",
        ("math", "arcsinh") => "asinh",
        ("math", "arccosh") => "acosh",
        ("math", "arctanh") => "atanh",
        ("math", "arc_tan2") => "atan2",
        ("math", "degrees") => "to_degrees",
        ("math", "radians") => "to_radians",
        ("math", "round") => "round_ties_even",
        ("math", "is_inf") => "is_infinite",
        ("math", "mod_floor") => "rem_floor",
        ("cmp", "equal") => "eq",
        ("cmp", "not_equal") => "ne",
        ("cmp", "less_than") => "lt",
        ("cmp", "less_than_or_equal") => "le",
        ("cmp", "greater_than") => "gt",
        ("cmp", "greater_than_or_equal") => "ge",
        ("math" | "cmp" | "bitwise" | "vector", same) | ("cube", same @ ("and" | "or" | "not")) => same,
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn arithmetic(&self, source: Source, dialect: &str, name: &str) -> Result<Variable> {
        let (ctx, code) = (self.ctx, &self.code);
        let result = source.opt_result(ctx).map_or_else(unknown, Ok)?;
        let ty = self.type_of(result)?;
        match (dialect, name) {
            ("builtin", "constant") => {
                return self.constant(&*self.typed::<ConstantOp>(source)?.get_value(ctx), ty);
            }
            ("cube", "poison") => return Ok(code.op(Op::Copy, &[code.var(ty, None)])),
            ("cube", "select") => return self.select(source, ty),
            ("cube", "reinterpret_cast") => return self.reinterpret(source, ty),
            _ => {}
        }
        let mut operands = self.operands(source, 0)?;
        let is_complex =
            self.is_complex(result) || source.operands(ctx).iter().any(|&it| self.is_complex(it));
        if is_complex && dialect != "plane" {
            return self.complex(source, name, &operands, ty);
        }
        if let Some((first, rest)) = operands.split_first_mut() {
            rest.iter_mut().for_each(|other| *other = self.downcast(*other, first.ty));
        }
        let insert = |at: Variable| match ty.width() {
            1 => operands[1],
            _ => code.op(Op::Insert, &[operands[0], at, self.downcast(operands[1], ty.with_width(1))]),
        };
        Ok(match (dialect, name) {
            ("cube", "cast") => self.cast(operands[0], ty),
            ("vector", "broadcast") => code.op_as(Op::Splat, ty, operands[0]),
            ("vector", "extract_dynamic") if operands[0].ty.width() == 1 => operands[0],
            ("vector", "extract_dynamic") => code.op(Op::Extract, &operands),
            ("vector", "insert_dynamic") => insert(operands[2]),
            ("composite", "construct") => code.join(&operands),
            ("composite", "extract") => {
                code.element(operands[0], self.typed::<CompositeExtractOp>(source)?.index(ctx).0 as u32)
            }
            ("composite", "insert") => {
                insert((self.typed::<CompositeInsertOp>(source)?.index(ctx).0 as u32).into())
            }
            ("math", "powi") if ty.elem().is_int() => self.integer_power(operands[0], operands[1]),
            // CubeCL's tests have these compare by their bits.
            ("cmp", "f_equal" | "f_not_equal") if operands[0].ty.elem().size() == 1 => {
                let bits = Type::vector(ElemType::U8, operands[0].ty.width());
                let sides = [0, 1].map(|at| code.op_as(Op::Reinterpret, bits, operands[at]));
                code.op(if name == "f_equal" { Op::Eq } else { Op::Ne }, &sides)
            }
            // cubek broadcasts a plane's number from a unit that has taken another branch, and has it all the same.
            ("plane", "broadcast") if self.is_plane_number(operands[0]) => operands[0],
            ("plane", "broadcast") => {
                let lane = self.typed::<BroadcastOp>(source)?.lane(ctx).0 as u32;
                code.op(Op::PlaneBroadcast, &[operands[0], lane.into()])
            }
            _ => code.op(counterpart(dialect, name).map_or_else(unknown, Ok)?, &operands),
        })
    }

    /// Whether `value` is a position that all units of a plane share.
    fn is_plane_number(&self, value: Variable) -> bool {
        match value.kind {
            VariableKind::Builtin(Builtin::UnitPosY | Builtin::UnitPosZ) => {
                self.definition.settings.cube_dim.x.is_multiple_of(self.plane_dim)
            }
            kind => kind == VariableKind::Builtin(Builtin::PlanePos),
        }
    }

    /// Rust's `wrapping_pow`, of the exponent's bits as a u32.
    fn integer_power(&self, base: Variable, exponent: Variable) -> Variable {
        let code = &self.code;
        let repeated = |ty: Type, scalar| code.op_as(Op::Splat, ty, scalar);
        let result = code.var(base.ty, Some(repeated(base.ty, Variable::integer(base.ty.elem(), 1))));
        code.repeat(32u32.into(), |done| {
            let bits = code.op(Op::Shl, &[exponent, repeated(Type::U32.with_width(base.ty.width()), done)]);
            let is_set = code.op(Op::Lt, &[bits, code.zero(bits.ty)]);
            let square = code.op(Op::Mul, &[result, result]);
            code.assign(result, code.op(Op::Select, &[is_set, code.op(Op::Mul, &[square, base]), square]));
        });
        code.op(Op::Copy, &[result])
    }

    pub(super) fn cast(&self, value: Variable, to: Type) -> Variable {
        use ElemType::*;
        let code = &self.code;
        if value.ty.storage().packing_factor() > 1 {
            return self.cast(code.op(Op::Unpack, &[value]), to);
        }
        if let StorageType::Packed(elem, factor) = to.storage() {
            return code.op_as(Op::Pack, to, self.cast(value, Type::vector(elem, factor * to.width())));
        }
        // CubeCL's tests have its smallest floats saturate. Of floats that fit no integer it says nothing, and
        // CUDA clamps them.
        let clamps = matches!(to.elem(), E4M3 | E5M2 | E2M3 | E3M2 | E2M1 | UE8M0)
            || (value.ty.elem().is_float() && to.elem().is_int());
        code.op_as(if clamps { Op::CastSat } else { Op::Cast }, to, value)
    }

    fn reinterpret(&self, source: Source, to: Type) -> Result<Variable> {
        let value = match self.meaning(source.operand(self.ctx, 0))? {
            Meaning::Items(items) => self.code.join(&items),
            _ => self.operand(source, 0)?,
        };
        Ok(self.code.op_as(Op::Reinterpret, to, value))
    }
}
