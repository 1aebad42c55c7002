//! Matrix products of every type and several shapes, on random inputs from several ranges.

use fastrand::Rng;
use refcube_ir::ElemType::{self, *};
use refcube_ir::{Case, ConstantScalarValue, Data, Document, Error, Fill, MatrixProduct, Op, Type};

use super::edges;

/// What the inputs are drawn from.
#[derive(Clone, Copy, Debug)]
enum Range {
    /// Near 1, where the alignment of terms matters most.
    Ordinary,
    /// Any finite bits, which overflows too.
    Wide,
    /// So small that inputs, products or sums are subnormal.
    Tiny,
    /// Mostly zeros, and a few edge values such as infinities and NaN.
    Special,
}

/// `D = A·B + C` on some tiles.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// `matrix_mma` or `mma`.
    pub op: Op,
    /// Of A, of B, and of C and D.
    pub types: [ElemType; 3],
    shape: [usize; 3],
    range: Range,
}

/// Every model's types, at several shapes.
pub fn kinds() -> Vec<MatrixProduct> {
    let floats = [[F16, F16, F32], [F16, F16, F16], [BF16, BF16, F32], [TF32, TF32, F32], [F64, F64, F64]];
    let fp8 = [[E4M3, E4M3, F32], [E5M2, E5M2, F32], [E4M3, E5M2, F32]];
    let shapes = [[16, 16, 16], [32, 8, 16], [8, 32, 16], [16, 8, 8], [16, 8, 32], [8, 8, 4]];
    let all = floats.into_iter().chain(fp8).chain([[I8, I8, I32], [U8, I8, I32], [U8, U8, I32]]);
    all.flat_map(|types| shapes.map(|shape| MatrixProduct { types, shape })).collect()
}

/// All that `mma` takes.
fn kinds_in_registers() -> Vec<MatrixProduct> {
    let mixed = |[x, y]: [ElemType; 2], sum| vec![[x, x, sum], [x, y, sum], [y, x, sum], [y, y, sum]];
    let depths: [(_, &[u16]); 5] = [
        (vec![[F16, F16, F32], [F16, F16, F16], [BF16, BF16, F32]], &[8, 16]),
        (vec![[TF32, TF32, F32]], &[4, 8]),
        (vec![[F64; 3]], &[4, 8, 16]),
        (mixed([E4M3, E5M2], F32), &[32]),
        (mixed([I8, U8], I32), &[16, 32]),
    ];
    let each = depths.into_iter().flat_map(|(all, depths)| all.into_iter().map(move |types| (types, depths)));
    each.flat_map(|(types, depths)| depths.iter().map(move |&k| MatrixProduct { types, shape: [16, 8, k] }))
        .collect()
}

pub fn products() -> Vec<Product> {
    let in_each_range = |(op, MatrixProduct { types, shape })| {
        let ranges = [Range::Wide, Range::Ordinary, Range::Tiny, Range::Special];
        let count = if types[0].is_int() { 1 } else { ranges.len() };
        ranges.into_iter().take(count).map(move |range| Product {
            op,
            types,
            shape: shape.map(usize::from),
            range,
        })
    };
    let all = [(Op::MatrixMma, kinds()), (Op::Mma, kinds_in_registers())];
    all.into_iter()
        .flat_map(|(op, kinds)| kinds.into_iter().map(move |kind| (op, kind)))
        .flat_map(in_each_range)
        .collect()
}

impl Product {
    pub fn name(&self) -> String {
        let ([a, b, c], [m, n, k]) = (self.types, self.shape);
        format!("sweep/{}/{a}-{b}-{c}/m{m}n{n}k{k}/{:?}", self.op, self.range).to_lowercase()
    }

    /// `operand` is 0 to 2, for A, B and C.
    fn draw(&self, operand: usize, rng: &mut Rng) -> u64 {
        let elem = self.types[operand];
        let least = |elem: ElemType| elem.format().map_or(-1022, |format| format.least_exponent);
        let scaled = |rng: &mut Rng, exponent: i32| {
            let value = (2.0 * rng.f64() - 1.0) * f64::from_bits(((exponent.max(-1022) + 1023) as u64) << 52);
            ConstantScalarValue::from_f64(elem, value).bits
        };
        let spread = rng.i32(-3..=3);
        match self.range {
            Range::Ordinary => scaled(rng, spread),
            Range::Tiny if operand == 1 => scaled(rng, spread),
            Range::Tiny => scaled(rng, least(elem) + spread),
            Range::Special if rng.u8(..4) == 0 => rng.choice(edges::of(elem)).unwrap_or(0),
            Range::Special => ConstantScalarValue::from_f64(elem, if rng.bool() { 0.0 } else { -0.0 }).bits,
            Range::Wide => {
                let bits = rng.u64(..) & elem.mask();
                if (ConstantScalarValue { elem, bits }).as_f64().is_finite() { bits } else { 0 }
            }
        }
    }

    fn text(&self) -> String {
        let ([a, b, c], [m, n, k]) = (self.types, self.shape);
        if self.op == Op::Mma {
            let [a, b, c] =
                [(a, k / 2), (b, k / 4), (c, 4)].map(|(elem, width)| Type::vector(elem, width as u32));
            return format!(
                "kernel product(a: &[{a}], b: &[{b}], c: &[{c}], out: &mut [{c}]) {{
    out[ABSOLUTE_POS] = mma(a[ABSOLUTE_POS], b[ABSOLUTE_POS], c[ABSOLUTE_POS]);
}}\n"
            );
        }
        format!(
            "kernel product(a: &[{a}], b: &[{b}], c: &[{c}], out: &mut [{c}]) {{
    matrix left: a<{a}, {m}, {n}, {k}>;
    matrix right: b<{b}, {m}, {n}, {k}>;
    matrix sum: accumulator<{c}, {m}, {n}, {k}>;
    matrix_load(left, a, CUBE_POS * {m} * {k}, {k});
    matrix_load(right, b, CUBE_POS * {k} * {n}, {n});
    matrix_load(sum, c, CUBE_POS * {m} * {n}, {n});
    matrix_mma(sum, left, right, sum);
    matrix_store(out, CUBE_POS * {m} * {n}, {n}, sum);
}}\n"
        )
    }

    pub fn document(&self, plane_dim: u32) -> Result<Document, Error> {
        let ([m, n, k], plane_dim) = (self.shape, if self.op == Op::Mma { 32 } else { plane_dim });
        // The cases of the usual shape have a million results between them.
        let results = if self.shape == [16; 3] { 1 << 15 } else { 512 };
        let (tiles, mut rng) = (results / (m * n), Rng::with_seed(self.name().bytes().map(u64::from).sum()));
        let mut case = Case {
            cubes: [tiles as u32, 1, 1],
            cube_dim: [plane_dim, 1, 1],
            plane_dim: Some(plane_dim),
            ..Case::new("product")
        };
        for (operand, (name, size)) in [("a", m * k), ("b", k * n), ("c", m * n)].into_iter().enumerate() {
            case.arguments.push((
                name.into(),
                Data::List((0..tiles * size).map(|_| self.draw(operand, &mut rng)).collect()),
            ));
        }
        case.arguments.push(("out".into(), Data::Fill(Fill::Uninit, vec![results])));
        Ok(Document { cases: vec![case], ..Document::parse("product.cube", &self.text())? })
    }
}
