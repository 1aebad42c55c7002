//! Matrix ops, on fragments in registers.

use refcube_ir::ElemType::{self, *};
use refcube_ir::{Attribute, Instruction, MatrixLayout, Op, Variable};

use super::Emitter;
use super::names::type_of;

impl Emitter<'_> {
    pub(super) fn matrix(&mut self, instruction: &Instruction) -> &'static str {
        let Instruction { op, operands, results, regions, .. } = instruction;
        for result in results {
            if self.flow.matrices.insert(*result) {
                self.line(format!("{} {} = {{}};", type_of(result), self.name(result)));
            }
        }
        match op {
            Op::Matrix => {}
            Op::MatrixMma => return self.multiply(operands),
            Op::MatrixFill => self.set_each(&operands[0], &self.name(&operands[1])),
            Op::MatrixCast => {
                let value = self.convert(
                    Op::Cast,
                    operands[1].ty.elem(),
                    operands[0].ty.elem(),
                    &self.element(&operands[1]),
                );
                self.set_each(&operands[0], &value);
            }
            Op::MatrixLoad | Op::MatrixStore => return self.transfer(instruction),
            Op::MatrixMap => {
                let (to, from) = (self.name(&operands[0]), self.element(&operands[1]));
                self.line(format!("for (int e = 0; e < {to}.SIZE; e++) if ({to}.has(e)) {{"));
                // The region's own loops over vectors have an `e` of their own.
                for (argument, value) in
                    regions[0].arguments.iter().zip([format!("{to}.row(e)"), format!("{to}.column(e)"), from])
                {
                    self.set(argument, &value);
                }
                let value = self.alone(&regions[0]);
                self.line(format!("{to}.e[e] = {value};"));
                self.line("}");
            }
            _ => self.elementwise(instruction),
        }
        "cuda.alu"
    }

    fn transfer(&mut self, Instruction { op, operands, attribute, .. }: &Instruction) -> &'static str {
        let is_load = *op == Op::MatrixLoad;
        let (fragment, place) =
            if is_load { (&operands[0], &operands[1..]) } else { (&operands[3], &operands[..3]) };
        let layout = if let Attribute::Layout(layout) = attribute {
            Some(*layout)
        } else {
            fragment.matrix().map(|mat| mat.layout)
        };
        let (major, minor) =
            if layout == Some(MatrixLayout::ColMajor) { ("column", "row") } else { ("row", "column") };
        let (array, name) = (self.array(&place[0]), self.name(fragment));
        let index = format!(
            "({} + (u64){name}.{major}(e) * {} + {name}.{minor}(e))",
            self.name(&place[1]),
            self.name(&place[2])
        );
        let statement = if is_load {
            format!("{name}.e[e] = {};", array.read(&index))
        } else {
            array.write(&index, &format!("{name}.e[e]"))
        };
        // No kernel can know which unit moves which element, so the plane meets on both sides.
        self.line("__syncwarp();");
        self.line(format!("for (int e = 0; e < {name}.SIZE; e++) if ({name}.has(e)) {statement}"));
        self.line("__syncwarp();");
        if is_load { "cuda.ld.fragment" } else { "cuda.st.fragment" }
    }

    fn multiply(&mut self, operands: &[Variable]) -> &'static str {
        let [a, b, c] = [1, 2, 3].map(|position| operands[position].ty.elem());
        let (instruction, native) = match (a, c) {
            (F16, F16) => ("MMA_HALF", "cuda.mma.m16n8k16"),
            (F16 | BF16, _) => ("MMA_16", "cuda.mma.m16n8k16"),
            (TF32, _) if operands[0].matrix().is_some_and(|it| [it.m, it.n, it.k] == [16, 8, 8]) => {
                ("MMA_TF32", "cuda.mma.m16n8k8")
            }
            (TF32, _) => ("MMA_TF32", "cuda.mma.m16n8k4"),
            (F64, _) => ("MMA_F64", "cuda.mma.m16n8k4"),
            (I8 | U8, _) => ("MMA_INT", "cuda.mma.m16n8k16"),
            _ => ("MMA_FP8", "cuda.mma.m16n8k32"),
        };
        let types = [c, a, b, c].map(|elem: ElemType| elem.name().replace('i', "s")).join(".");
        self.globals.insert(format!("MULTIPLY({a}, {b}, {c}, {instruction}, \"{types}\")\n"));
        self.line(format!(
            "multiply({});",
            operands.iter().map(|operand| self.name(operand)).collect::<Vec<_>>().join(", ")
        ));
        native
    }
}
