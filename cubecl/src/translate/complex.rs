//! Complex numbers, as pairs of floats.
//!
//! Functions follow their textbook formulas in f64, which then round to the parts' type.

use cubecl_ir::dialect::OperationPtrExt;
use refcube_ir::ElemType::F64;
use refcube_ir::Op::{self, *};
use refcube_ir::{Type, Variable};

use super::{Result, Source, Translator, unknown};

/// The real and the imaginary part.
type Parts = [Variable; 2];

impl Translator<'_> {
    pub(super) fn complex(
        &self,
        source: Source,
        name: &str,
        operands: &[Variable],
        ty: Type,
    ) -> Result<Variable> {
        let code = &self.code;
        let first = *operands.first().map_or_else(unknown, Ok)?;
        let from_complex = self.is_complex(source.operand(self.ctx, 0));
        let to_complex = self.is_complex(source.result(self.ctx));
        if first.ty.width() != 1 + u32::from(from_complex) || ty.width() != 1 + u32::from(to_complex) {
            return Err("vectors of complex numbers are not supported".into());
        }
        let parts = |at: usize| [0, 1].map(|part| code.element(operands[at], part));
        let wide = |at| parts(at).map(|part| code.op_as(Cast, F64, part));
        let is_nonzero = || parts(0).map(|part| self.cast(part, Type::BOOL));
        let result = match name {
            "f_add" => return Ok(code.op(Add, operands)),
            "f_sub" => return Ok(code.op(Sub, operands)),
            "f_neg" => return Ok(code.op(Neg, operands)),
            "cast" if !from_complex => [self.cast(first, ty.with_width(1)), code.zero(ty.with_width(1))],
            "cast" if to_complex => parts(0),
            "cast" if ty == Type::BOOL => return Ok(code.op(Or, &is_nonzero())),
            "cast" | "c_real" => return Ok(self.cast(parts(0)[0], ty)),
            "c_imag" => return Ok(parts(0)[1]),
            "c_abs" => return Ok(code.op(Hypot, &parts(0))),
            "f_equal" | "f_not_equal" => {
                let (compare, combine) = if name == "f_equal" { (Eq, And) } else { (Ne, Or) };
                let each = code.op(compare, operands);
                return Ok(code.op(combine, &[0, 1].map(|part| code.element(each, part))));
            }
            "c_conj" => [parts(0)[0], code.op(Neg, &[parts(0)[1]])],
            "f_mul" => self.times(parts(0), parts(1)),
            "f_div" => self.over(wide(0), wide(1)),
            "exp" => self.exp(wide(0)),
            "log" => self.ln(wide(0)),
            "sqrt" => self.sqrt(wide(0)),
            "tanh" => self.tanh(wide(0)),
            "powf" => self.power(wide(0), wide(1)),
            "sin" | "cos" => {
                let [x, y] = wide(0);
                let product = |of_x, of_y| code.op(Mul, &[code.op(of_x, &[x]), code.op(of_y, &[y])]);
                match name {
                    "sin" => [product(Sin, Cosh), product(Cos, Sinh)],
                    _ => [product(Cos, Cosh), code.op(Neg, &[product(Sin, Sinh)])],
                }
            }
            _ => return unknown(),
        };
        Ok(code.op_as(Cast, ty, code.join(&result)))
    }

    fn two(&self, op: Op, left: Variable, right: impl Into<Variable>) -> Variable {
        self.code.op(op, &[left, right.into()])
    }

    fn times(&self, [a, b]: Parts, [c, d]: Parts) -> Parts {
        let sum = |op, [p, q]: Parts| self.two(op, self.two(Mul, a, p), self.two(Mul, b, q));
        [sum(Sub, [c, d]), sum(Add, [d, c])]
    }

    /// The divisor is first scaled to length 1, so that nothing is squared.
    fn over(&self, dividend: Parts, [c, d]: Parts) -> Parts {
        let length = self.two(Hypot, c, d);
        let turn = [c, self.code.op(Neg, &[d])].map(|part| self.two(Div, part, length));
        self.times(dividend, turn).map(|part| self.two(Div, part, length))
    }

    fn exp(&self, [x, y]: Parts) -> Parts {
        let length = self.code.op(Exp, &[x]);
        let [real, imaginary] = [Cos, Sin].map(|op| self.two(Mul, length, self.code.op(op, &[y])));
        // An infinite length must leave a real number real.
        [real, self.code.op(Select, &[self.two(Eq, y, 0f64), y, imaginary])]
    }

    fn ln(&self, [x, y]: Parts) -> Parts {
        [self.code.op(Ln, &[self.two(Hypot, x, y)]), self.two(Atan2, y, x)]
    }

    fn power(&self, base: Parts, exponent: Parts) -> Parts {
        let code = &self.code;
        let is_zero = |[x, y]: Parts| self.two(Eq, self.two(Hypot, x, y), 0f64);
        let (general, is_one) = (self.exp(self.times(exponent, self.ln(base))), is_zero(exponent));
        let vanishes = self.two(And, is_zero(base), self.two(Gt, exponent[0], 0f64));
        [(general[0], 1f64), (general[1], 0.0)].map(|(part, of_one)| {
            code.op(Select, &[is_one, of_one.into(), code.op(Select, &[vanishes, 0f64.into(), part])])
        })
    }

    /// The larger part comes from a sum without cancellation, and the other from it.
    fn sqrt(&self, [x, y]: Parts) -> Parts {
        let code = &self.code;
        let halves = [self.two(Hypot, x, y), code.op(Abs, &[x])].map(|term| self.two(Mul, term, 0.5f64));
        let large = code.op(Sqrt, &[code.op(Add, &halves)]);
        let small =
            code.op(Select, &[self.two(Eq, y, 0f64), y, self.two(Div, y, self.two(Mul, large, 2f64))]);
        let is_below = self.two(Lt, code.op_as(Reinterpret, refcube_ir::ElemType::I64, y), 0i64);
        let signed_large = code.op(Select, &[is_below, code.op(Neg, &[large]), large]);
        let is_left = self.two(Lt, x, 0f64);
        [[code.op(Abs, &[small]), large], [signed_large, small]]
            .map(|[left, right]| code.op(Select, &[is_left, left, right]))
    }

    /// `(tanh x + i tan y) / (1 + i tanh x tan y)`, which cannot overflow.
    fn tanh(&self, [x, y]: Parts) -> Parts {
        let (p, q) = (self.code.op(Tanh, &[x]), self.code.op(Tan, &[y]));
        self.over([p, q], [1f64.into(), self.two(Mul, p, q)])
    }
}
