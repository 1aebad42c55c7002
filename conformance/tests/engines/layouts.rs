//! Kernels that move values about: each unit owns a few places, in one of many layouts, and swaps with others across
//! barriers. They have no race, so every byte must agree.

use fastrand::Rng;
use refcube_ir::Document;

/// Cubes, and units in each.
const GRIDS: [([u32; 3], [u32; 3]); 12] = [
    ([6, 1, 1], [256, 1, 1]),
    ([4, 4, 1], [32, 8, 1]),
    ([2, 5, 1], [64, 4, 1]),
    ([2, 2, 2], [48, 3, 1]),
    ([3, 3, 1], [16, 16, 1]),
    ([11, 2, 1], [16, 4, 1]),
    ([2, 2, 3], [16, 2, 2]),
    ([2, 3, 2], [32, 2, 3]),
    ([5, 3, 1], [80, 1, 1]),
    ([9, 5, 1], [8, 4, 1]),
    ([7, 2, 1], [1, 64, 1]),
    ([14, 1, 1], [320, 1, 1]),
];

/// Each numbers the launch's units, by their positions `@x`, `@y` and `@z` in a cube.
const LAYOUTS: [&str; 6] = [
    "CUBE_POS * CUBE_DIM + (@z * CUBE_DIM_Y + @y) * CUBE_DIM_X + @x",
    "((z + @z) * height + y + @y) * width + x + @x",
    "((z + @z) * width + x + @x) * height + y + @y",
    "count - 1 - (((z + @z) * height + y + @y) * width + x + @x)",
    "((z + @z) * height + height - 1 - y - @y) * width + x + @x",
    "((@z * CUBE_DIM_Y + @y) * CUBE_DIM_X + @x) * CUBE_COUNT + CUBE_POS",
];

/// Each gives every unit another of its cube. The first gives itself.
const PARTNERS: [[&str; 3]; 4] = [
    ["UNIT_POS_X", "UNIT_POS_Y", "UNIT_POS_Z"],
    ["(CUBE_DIM_X - 1 - UNIT_POS_X)", "UNIT_POS_Y", "UNIT_POS_Z"],
    ["UNIT_POS_X", "(CUBE_DIM_Y - 1 - UNIT_POS_Y)", "UNIT_POS_Z"],
    ["((UNIT_POS_X + 1) % CUBE_DIM_X)", "UNIT_POS_Y", "UNIT_POS_Z"],
];

fn number(layout: &str, [x, y, z]: [&str; 3]) -> String {
    layout.replace("@x", x).replace("@y", y).replace("@z", z)
}

struct Writer {
    rng: Rng,
    elem: &'static str,
    /// Those of `cells` and of `vectors`.
    layouts: [&'static str; 2],
    /// The few kinds of statement that this kernel has. With all of them, few would stay on a tape.
    kinds: Vec<u32>,
}

pub fn document(seed: u64) -> Document {
    let mut rng = Rng::with_seed(seed);
    let (cubes, cube_dim) = GRIDS[rng.usize(..GRIDS.len())];
    let elem = ["u32", "u32", "u32", "f32", "f32", "u64", "u16"][rng.usize(..7)];
    let layouts = [(); 2].map(|()| LAYOUTS[rng.usize(..LAYOUTS.len()).min(rng.usize(..2 * LAYOUTS.len()))]);
    let [width, height, depth] = [0, 1, 2].map(|axis| cubes[axis] * cube_dim[axis]);
    let (count, units) = (width * height * depth, cube_dim.iter().product::<u32>());
    let (limit, kinds) = (rng.u32(count / 2..=count), (0..rng.u32(2..7)).map(|_| rng.u32(..16)).collect());
    let [own, other] = layouts.map(|layout| number(layout, PARTNERS[0]));
    let body = Writer { rng, elem, layouts, kinds }.block(2, true);
    let text = format!(
        "kernel k(given: &[{elem}], cells: &mut [{elem}], vectors: &mut [vec<{elem}, 4>], out: &mut [{elem}],
                  width: u32, height: u32, count: u32, limit: u32) {{
            shared tile: [vec<{elem}, 2>; {units}];
            let x = CUBE_POS_X * CUBE_DIM_X; let y = CUBE_POS_Y * CUBE_DIM_Y; let z = CUBE_POS_Z * CUBE_DIM_Z;
            let i = {own};
            let j = {other};
            let k = 1;
            let upper = slice(cells, count, 3 * count);
            let parts = view<{elem}>(vectors);
            let halves = view<{elem}>(tile);
            let mut a = given[i];
            let mut b = 1{elem};
            {body}
            out[i] = a + b;
        }}
        launch k(cubes = {cubes:?}, cube_dim = {cube_dim:?}) {{
            given = random({0}); cells = random({0}); vectors = random({1}); out = zeros({count});
            width = {width}; height = {height}; count = {count}; limit = {limit};
        }}",
        3 * count,
        4 * count,
    );
    Document::parse("layouts.cube", &text).unwrap_or_else(|error| panic!("{error}"))
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn cell(&mut self) -> &'static str {
        self.pick(&["cells[i]", "cells[i]", "cells[count + i]", "upper[i]", "cells[k * count + i]"])
    }

    fn operand(&mut self) -> String {
        match self.rng.u32(..10) {
            0 | 1 => {
                let position = self.pick(&["CUBE_POS_Y", "x", "z + k", "CUBE_POS", "UNIT_POS", "i", "k"]);
                format!("(({position}) as {})", self.elem)
            }
            2 | 3 => self.cell().into(),
            4 => format!(
                "given[{}]",
                self.pick(&["j", "i + k", "CUBE_POS", "y + UNIT_POS_Y", "k", "UNIT_POS"])
            ),
            5 => format!("3{}", self.elem),
            _ => self.pick(&["a", "b"]).into(),
        }
    }

    fn value(&mut self) -> String {
        let [a, b, c] = [(); 3].map(|()| self.operand());
        match self.rng.u32(..8) {
            0 | 1 => format!("{a} + {b}"),
            2 => format!("{a} * {b} + {c}"),
            3 => format!("select({a} < {b}, {c}, {a})"),
            4 if self.elem == "f32" => format!("{}({a})", self.pick(&["exp", "sqrt", "-"])),
            _ => a,
        }
    }

    fn vector(&mut self) -> String {
        match self.rng.u32(..6) {
            0 => format!("[{}; 4]", self.operand()),
            1 => format!("[a, b, {}, a]", self.operand()),
            2 => format!("vectors[j] * [{}; 4]", self.operand()),
            3 => "vectors[j] * vectors[j] + vectors[j]".into(),
            _ => format!("vectors[j] + [2{}; 4]", self.elem),
        }
    }

    fn condition(&mut self) -> &'static str {
        self.pick(&[
            "i < limit",
            "UNIT_POS < 48",
            "UNIT_POS_Y > 0",
            "UNIT_POS_X < 16",
            "CUBE_POS_Y != 2",
            "a < b",
        ])
    }

    /// Reads what another unit has written.
    fn swap(&mut self, kind: u32) -> String {
        let (partner, value) = (PARTNERS[self.rng.usize(..PARTNERS.len())], self.value());
        let (write, read) = match kind {
            0 => (format!("cells[i] = {value};"), format!("cells[{}]", number(self.layouts[0], partner))),
            1 => (
                format!("vectors[j] = {};", self.vector()),
                format!("parts[4 * ({}) + k]", number(self.layouts[1], partner)),
            ),
            _ => (
                format!("tile[UNIT_POS] = [{value}, b];"),
                format!(
                    "halves[{}]",
                    self.pick(&["UNIT_POS", "UNIT_POS + CUBE_DIM", "2 * UNIT_POS + 1", "k"])
                ),
            ),
        };
        format!("{write} sync_cube(); a = a + {read}; sync_cube();")
    }

    /// `is_whole` if every unit gets here. Past a `return`, none is sure to.
    fn block(&mut self, depth: u32, mut is_whole: bool) -> String {
        let mut lines = Vec::new();
        for _ in 0..self.rng.u32(1..6) {
            lines.push(match self.kinds[self.rng.usize(..self.kinds.len())] {
                kind @ 0..3 if is_whole => self.swap(kind),
                3 | 4 if depth > 0 => {
                    format!("if {} {{ {} }}", self.condition(), self.block(depth - 1, false))
                }
                5 if depth > 0 => format!("for k in 0..3 {{ {} }}", self.block(depth - 1, is_whole)),
                6 if depth > 0 => {
                    let (condition, exit) = (self.condition(), self.pick(&["break", "continue"]));
                    format!(
                        "for k in 0..3 {{ if {condition} {{ {exit}; }} {} }}",
                        self.block(depth - 1, false)
                    )
                }
                7 if depth == 2 => {
                    is_whole = false;
                    format!("if !({}) {{ return; }}", self.condition())
                }
                8 | 9 => format!("vectors[j] = {};", self.vector()),
                10 => format!("{} = {};", self.pick(&["parts[4 * j + k]", "vectors[j][2]"]), self.value()),
                11 => format!("b = {};", self.pick(&["vectors[j][1]", "parts[4 * j]", "sum(vectors[j])"])),
                12 | 13 => format!("{} = {};", self.pick(&["a", "b"]), self.value()),
                _ => format!("{} = {};", self.cell(), self.value()),
            });
        }
        lines.join("\n")
    }
}
