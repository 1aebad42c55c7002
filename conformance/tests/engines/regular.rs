//! Kernels of the kind that most of the fast engine's shortcuts are for, and that the generator seldom makes: large
//! cubes of independent units, long runs of 32-bit ops, affine indices that may leave their array, and counted loops.

use std::fmt::Write;

use fastrand::Rng;
use refcube_ir::Document;

const GRIDS: [([u32; 2], [u32; 2]); 9] = [
    ([2, 1], [256, 1]),
    ([5, 1], [256, 1]),
    ([1, 1], [1024, 1]),
    ([2, 2], [16, 16]),
    ([3, 2], [16, 5]),
    ([2, 2], [32, 4]),
    ([3, 1], [344, 1]),
    ([7, 2], [24, 1]),
    ([300, 1], [1, 1]),
];

struct Writer {
    rng: Rng,
    elem: &'static str,
    text: String,
    /// Each is `v` and its position.
    values: usize,
}

pub fn document(seed: u64) -> Document {
    let mut rng = Rng::with_seed(seed);
    let ([cubes_x, cubes_y], [x, y]) = GRIDS[rng.usize(..GRIDS.len())];
    let (elem, width) = (["f32", "f32", "u32", "i32"][rng.usize(..4)], [1, 2, 4, 8][rng.usize(..4)]);
    let (count, side) = (cubes_x * cubes_y * x * y, cubes_x * x);
    let (limit, rounds, divisor) =
        (rng.u32(..=count), rng.u32(..4), [rng.u32(..9), rng.u32(..)][rng.usize(..2)]);
    let mut writer = Writer { rng, elem, text: String::new(), values: 1 };
    writer.block(2);
    let spare = writer.pick(&["random", "random", "uninit"]);
    let (body, last) = (&writer.text, writer.values - 1);
    let text = format!(
        "kernel k(bits: &[u32], wide: &[vec<{elem}, {width}>], out: &mut [{elem}], wide_out: &mut [vec<{elem}, {width}>],
                  spare: &mut [{elem}], side: u32, limit: u32, rounds: u32, divisor: u32) {{
            let x = view<{elem}>(bits);
            let i = ABSOLUTE_POS_Y * side + ABSOLUTE_POS_X;
            let v0 = reinterpret<{elem}>(bits[i] | select(i % 5 == 0, 0x7f800000, 0));
            let mut kept = x[i];
            {body}
            out[i] = kept;
            if i < limit {{ wide_out[i] = wide[i] + splat<vec<{elem}, {width}>>(v{last}); }}
        }}
        launch k(cubes = [{cubes_x}, {cubes_y}, 1], cube_dim = [{x}, {y}, 1]) {{
            bits = random({count}); wide = random({elements}); out = uninit({count}); wide_out = zeros({elements});
            spare = {spare}({count}); side = {side}; limit = {limit}; rounds = {rounds}; divisor = {divisor};
        }}",
        elements = count * width,

    );
    Document::parse("regular.cube", &text).unwrap_or_else(|error| panic!("{error}"))
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn operand(&mut self) -> String {
        match self.rng.u32(..12) {
            0 => "kept".into(),
            1 => "spare[i]".into(),
            2 => format!("{}{}", self.rng.u32(1..40), self.elem),
            3 => format!(
                "x[{}]",
                self.pick(&["i", "i", "ABSOLUTE_POS_Y", "CUBE_POS_X", "UNIT_POS_X * 2", "rounds", "i / 3"])
            ),
            4 => format!(
                "load_or(x, {}, v0)",
                self.pick(&["i - 1", "i + 1", "i - side", "i + side", "limit - i", "i % divisor"])
            ),
            5..=7 => format!("v{}", self.rng.usize(..self.values)),
            _ => format!("v{}", self.values - 1),
        }
    }

    fn condition(&mut self) -> String {
        let (a, b) = match self.rng.u32(..4) {
            0 => ("i".into(), "limit".into()),
            1 => ("limit".into(), self.pick(&["i - side", "ABSOLUTE_POS_X + 7", "300 - i"]).into()),
            2 => ("(i - side) as i32".into(), "5i32".into()),
            _ => (self.operand(), self.operand()),
        };
        format!("({a}) {} ({b})", self.pick(&["<", "<=", ">", ">=", "==", "!="]))
    }

    fn expression(&mut self) -> String {
        let (a, b) = (self.operand(), self.operand());
        match (self.rng.u32(..10), self.elem) {
            (0, _) => format!("select({}, {a}, {b})", self.condition()),
            (1, _) => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            (2 | 3, "f32") => format!("fma({a}, {b}, {})", self.operand()),
            (_, "f32") => format!("{a} {} {b}", self.pick(&["+", "-", "*", "/"])),
            (2, _) => format!("{a} {} {}", self.pick(&["<<", ">>"]), self.rng.u32(..32)),
            (3, "u32") => format!("{a} {} max(divisor, 1)", self.pick(&["/", "%"])),
            _ => format!("{a} {} {b}", self.pick(&["+", "-", "*", "&", "|", "^"])),
        }
    }

    fn block(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(2..12) {
            let line = match self.rng.u32(..12) {
                0 | 1 if depth > 0 => {
                    let head = match self.rng.bool() {
                        true => format!("if {}", self.condition()),
                        false => {
                            format!("for k in 0..{}", self.pick(&["rounds", "2", "i % 3", "CUBE_POS_X % 3"]))
                        }
                    };
                    _ = writeln!(self.text, "{head} {{");
                    let outside = self.values;
                    self.block(depth - 1);
                    self.values = outside;
                    "}".into()
                }
                2 => format!("spare[i] = {};", self.expression()),
                3 => format!("kept = {};", self.expression()),
                _ => {
                    let expression = self.expression();
                    let line = format!("let v{} = {expression};", self.values);
                    self.values += 1;
                    line
                }
            };
            _ = writeln!(self.text, "{line}");
        }
        _ = writeln!(self.text, "kept = kept + v{};", self.values - 1);
    }
}
