//! Kernels of the kind that most of the fast engine's shortcuts are for, and that the generator seldom makes: many large
//! cubes, long runs of arithmetic, affine indices that may leave their array, counted loops, and tiles in shared memory.

use std::fmt::Write;

use fastrand::Rng;
use refcube_ir::Document;

/// Cubes, and units in each.
const GRIDS: [([u32; 2], [u32; 2]); 15] = [
    ([2, 1], [256, 1]),
    ([9, 1], [256, 1]),
    ([3, 1], [1024, 1]),
    ([4, 3], [16, 16]),
    ([3, 2], [16, 5]),
    ([2, 3], [32, 4]),
    ([3, 2], [32, 8]),
    ([3, 1], [344, 1]),
    ([7, 2], [24, 1]),
    ([5, 4], [8, 8]),
    ([9, 2], [4, 3]),
    ([7, 2], [16, 3]),
    ([6, 3], [64, 1]),
    ([40, 1], [32, 1]),
    ([300, 2], [1, 1]),
];

/// The first four are the same in every unit of a cube.
const RANGES: [&str; 7] = [
    "0..rounds",
    "0..2",
    "0..3",
    "0..CUBE_POS_X % 3",
    "0..i % 3",
    "u..70 step 32",
    "u..0xfffffff8 step 0xfffffff0",
];

/// With the bits in each, and those that make most floats of that size NaNs.
const ELEMS: [(&str, u32, u64); 15] = [
    ("f32", 32, 0xff << 23),
    ("f32", 32, 0xff << 23),
    ("f32", 32, 0xff << 23),
    ("u32", 32, 0xff << 23),
    ("u32", 32, 0),
    ("i32", 32, 0),
    ("f64", 64, 0x7ff << 52),
    ("u64", 64, 0x7ff << 52),
    ("i64", 64, 0),
    ("f16", 16, 0x1f << 10),
    ("bf16", 16, 0xff << 7),
    ("u16", 16, 0),
    ("i16", 16, 0),
    ("u8", 8, 0),
    ("i8", 8, 0),
];

struct Writer {
    rng: Rng,
    elem: &'static str,
    size: u32,
    text: String,
    /// Each is `v` and its position.
    values: usize,
    /// Whether units share a tile, and whether a barrier is ever left out.
    shares: bool,
    may_race: bool,
    /// Whether all units are sure to get here, and whether here is in a loop over `k`.
    is_whole: bool,
    has_counter: bool,
}

/// Also says whether the kernel may race.
pub fn document(seed: u64) -> (Document, bool) {
    let mut rng = Rng::with_seed(seed);
    let ([cubes_x, cubes_y], [x, y]) = GRIDS[rng.usize(..GRIDS.len())];
    let (elem, size, nan) = ELEMS[rng.usize(..ELEMS.len())];
    let bits = format!("u{size}");
    let (width, units) = ([2, 3, 4, 4, 8][rng.usize(..5)], x * y);
    let (count, side) = (cubes_x * cubes_y * units, cubes_x * x);
    let (limit, rounds, divisor) = (
        [count, rng.u32(..=count)][rng.usize(..2)],
        rng.u32(..5),
        [rng.u32(..9), rng.u32(..)][rng.usize(..2)],
    );
    let (shares, may_race) = (rng.bool(), rng.u32(..4) == 0);
    let text = String::new();
    let mut writer =
        Writer { rng, elem, size, text, values: 1, shares, may_race, is_whole: true, has_counter: false };
    // The shortest kernels are those that a tape can take whole.
    if writer.rng.u32(..4) > 0 {
        let depth = writer.rng.u32(..3);
        writer.block(depth);
    }
    let spare = writer.pick(&["random", "random", "random", "uninit"]);
    let tile = if shares { format!("shared tile: [{elem}; {}];", units + 17) } else { String::new() };
    let start = if shares { writer.pick(&["tile[u] = x[i]; sync_cube();", ""]) } else { "" };
    let recent = writer.pick(&["", "recent[0] = v0;", "recent[0] = v0; recent[1] = kept; recent[2] = v0;"]);
    let (vector, last) = (format!("vec<{elem}, {width}>"), writer.values - 1);
    let [first, second] = [(); 2].map(|()| writer.vector(&vector, last));
    let (body, third) = (writer.text.clone(), writer.vector(&vector, last));
    let text = format!(
        "kernel k(bits: &[{bits}], x: &[{elem}], wide: &[vec<{elem}, {width}>], out: &mut [{elem}],
                  wide_out: &mut [vec<{elem}, {width}>], spare: &mut [{elem}],
                  side: u32, limit: u32, rounds: u32, divisor: u32) {{
            {tile}
            local recent: [{elem}; 3];
            let viewed = view<{elem}>(bits);
            let u = UNIT_POS;
            let i = ABSOLUTE_POS_Y * side + ABSOLUTE_POS_X;
            let v0 = reinterpret<{elem}>(bits[i] | select(i % 5 == 0, {nan}{bits}, 0{bits}));
            let mut kept = x[i];
            {start} {recent}
            {body}
            out[i] = kept;
            if i < limit {{
                let mut w = wide[i];
                for k in 0..rounds {{ w = w * {first} + {second}; }}
                wide_out[i] = max(w, {third});
            }}
        }}
        launch k(cubes = [{cubes_x}, {cubes_y}, 1], cube_dim = [{x}, {y}, 1]) {{
            bits = random({count}); x = random({count}); wide = random({elements}); out = uninit({count});
            wide_out = zeros({elements}); spare = {spare}({count});
            side = {side}; limit = {limit}; rounds = {rounds}; divisor = {divisor};
        }}",
        elements = count * width,
    );
    (Document::parse("regular.cube", &text).unwrap_or_else(|error| panic!("{error}")), shares && may_race)
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn is_float(&self) -> bool {
        self.elem.contains('f')
    }

    /// One that a cast to and from is never undefined.
    fn other_elem(&mut self) -> &'static str {
        self.pick(if self.is_float() {
            &["f16", "bf16", "f32"]
        } else {
            &["u8", "i8", "u16", "i16", "u32", "i32"]
        })
    }

    fn counter(&self) -> &'static str {
        if self.has_counter { "k" } else { "rounds" }
    }

    fn index(&mut self) -> String {
        const INSIDE: [&str; 10] = [
            "i ^ 9",
            "min(i * 2 / 3 + i % 5, limit)",
            "i",
            "i",
            "ABSOLUTE_POS_Y",
            "CUBE_POS_X",
            "UNIT_POS_X * 2",
            "i / 3",
            "i % side",
            "ABSOLUTE_POS_X * (CUBE_DIM_Y * CUBE_COUNT_Y) + ABSOLUTE_POS_Y",
        ];
        match self.rng.u32(..12) {
            0 => self.counter().into(),
            1 => format!("i + {}", self.counter()),
            2 => self.pick(&["i - 1", "limit - i", "i + (CUBE_POS_Y << 3)", "u * CUBE_POS_X"]).into(),
            _ => self.pick(&INSIDE).into(),
        }
    }

    fn operand(&mut self) -> String {
        match self.rng.u32(..18) {
            0 => "kept".into(),
            1 => "spare[i]".into(),
            2 => format!("{}{}", self.rng.u32(1..40), self.elem),
            3 => format!("{}[{}]", self.pick(&["x", "x", "viewed"]), self.index()),
            4 => format!(
                "load_or(x, {}, v0)",
                self.pick(&["i - 1", "i + 1", "i - side", "i + side", "limit - i", "i % divisor"])
            ),
            5 if self.rng.bool() => format!("(({}) as {})", self.index(), self.elem),
            6 if self.rng.u32(..3) == 0 => format!("recent[{}]", self.pick(&["0", "0", "2", "u % 3"])),
            7 if self.rng.bool() => format!("sum(wide[{}])", self.index()),
            13 => self.of_cube(),
            8 | 9 if self.shares => match self.rng.u32(..6) {
                0 => format!("tile[UNIT_POS_Y * CUBE_DIM_X + {}]", self.counter()),
                1 => "tile[UNIT_POS_X * CUBE_DIM_Y + UNIT_POS_Y]".into(),
                _ => format!("tile[{}]", self.pick(&["u", "u", "0", "u + 16", "u ^ 1", "CUBE_DIM - 1 - u"])),
            },
            10..=12 => format!("v{}", self.rng.usize(..self.values)),
            _ => format!("v{}", self.values - 1),
        }
    }

    /// A value that is the same in every unit of a cube.
    fn of_cube(&mut self) -> String {
        let value = self.pick(&["CUBE_POS_Y", "CUBE_POS_X + 1", "CUBE_POS * rounds", "limit - CUBE_POS_Y"]);
        format!("(({value}) as {})", self.elem)
    }

    fn condition(&mut self) -> String {
        let (a, b) = match self.rng.u32(..8) {
            0 => ("i".into(), "limit".into()),
            1 => ("limit".into(), self.pick(&["i - side", "ABSOLUTE_POS_X + 7", "300 - i"]).into()),
            2 => ("(i - side) as i32".into(), "5i32".into()),
            3 => ("u".into(), format!("40 >> {}", self.counter())),
            4 => (self.pick(&["CUBE_POS", "ABSOLUTE_POS_Y", "CUBE_POS % 3"]).into(), "rounds".into()),
            _ => (self.operand(), self.operand()),
        };
        format!("({a}) {} ({b})", self.pick(&["<", "<=", ">", ">=", "==", "!="]))
    }

    fn expression(&mut self) -> String {
        let (a, b, is_float) = (self.operand(), self.operand(), self.is_float());
        let shift = format!("{} {}", self.pick(&["<<", ">>"]), self.rng.u32(..self.size.min(32)));
        match self.rng.u32(..14) {
            12 | 13 => {
                let ([first, second], op) =
                    ([(); 2].map(|()| self.other_elem()), self.pick(&["+", "-", "*"]));
                let function = self.pick(&["min", "max"]);
                format!(
                    "{function}((({a}) as {first} {op} ({b}) as {first}) as {second}, ({b}) as {second}) as {}",
                    self.elem
                )
            }
            10 => a,
            11 => self.of_cube(),
            0 => format!("select({}, {a}, {b})", self.condition()),
            1 => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            2 if is_float => format!("fma({a}, {b}, {})", self.operand()),
            3 if is_float => format!("{a} * {b} + {}", self.operand()),
            _ if is_float => format!("{a} {} {b}", self.pick(&["+", "-", "*", "/"])),
            2 => format!("{a} {shift}"),
            3 if self.elem == "u32" => format!("{a} {} max(divisor, 1)", self.pick(&["/", "%"])),
            4 => format!("{a} ^ ({a} {shift})"),
            _ => format!("{a} {} {b}", self.pick(&["+", "-", "*", "&", "|", "^"])),
        }
    }

    fn nested(&mut self, depth: u32) -> String {
        let outside = (self.values, self.is_whole, self.has_counter);
        let head = if self.rng.bool() {
            self.is_whole = false;
            format!("if {}", self.condition())
        } else {
            let at = self.rng.usize(..RANGES.len());
            (self.is_whole, self.has_counter) = (self.is_whole && at < 4, true);
            format!("for k in {}", RANGES[at])
        };
        _ = writeln!(self.text, "{head} {{");
        self.block(depth - 1);
        (self.values, self.is_whole, self.has_counter) = outside;
        "}".into()
    }

    fn vector(&mut self, ty: &str, last: usize) -> String {
        match self.rng.u32(..12) {
            0 => format!("splat<{ty}>(v{last})"),
            1 => format!("splat<{ty}>(w[0])"),
            2 => format!("wide[{}]", self.index()),
            3 => "wide_out[i]".into(),
            8 => format!("(w as {} as {ty})", ty.replace(self.elem, self.other_elem())),
            7 => format!("splat<{ty}>({})", self.of_cube()),
            4 => "select(w < wide[i], w, w - wide[i])".into(),
            5 | 6 => format!("splat<{ty}>(x[{}])", self.pick(&["0", "CUBE_POS_X"])),
            _ => self.pick(&["w", "wide[i]", "wide[i]"]).into(),
        }
    }

    /// A sum over a range that differs from unit to unit.
    fn ragged_sum(&mut self) -> String {
        let (start, length) =
            (self.pick(&["i / 2", "i % 7", "i / 40 * 35"]), self.pick(&["i % 4", "i * i % 37"]));
        let terms = [
            "x[k]",
            "x[k / 2]",
            "x[(bits[k] >> 8) as u32 % side]",
            "x[rounds]",
            "spare[k % 1 + i]",
            "recent[k % 3]",
        ];
        let (a, b) = (self.pick(&terms[..3]), self.pick(&terms));
        let sum = match self.rng.u32(..3) {
            0 if self.is_float() => format!("fma({a}, {b}, kept)"),
            1 => format!("{a} + kept"),
            _ => format!("kept + {a} * {b}"),
        };
        format!("for k in {start}..{start} + {length} {{ kept = {sum}; }}")
    }

    fn block(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(2..10) {
            let line = match self.rng.u32(..14) {
                0 | 1 if depth > 0 => self.nested(depth),
                2 => format!("spare[i] = {};", self.expression()),
                3 => format!("kept = {};", self.expression()),
                4 if self.rng.bool() => format!("recent[{}] = {};", self.rng.u32(..3), self.expression()),
                7 if self.rng.u32(..3) == 0 => self.ragged_sum(),
                5 | 6 if self.shares && self.is_whole => {
                    let [before, after] = [(); 2]
                        .map(|()| if self.may_race && self.rng.u32(..4) == 0 { "" } else { "sync_cube();" });
                    let (value, guard) = (self.expression(), self.pick(&["true", "true", "u < 20"]));
                    format!("kept = {value}; {before} if {guard} {{ tile[u] = kept; }} {after}")
                }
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
