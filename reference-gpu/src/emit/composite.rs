//! Composite ops, each as the instruction of Hopper's that it stands for.

use refcube_ir::ElemType::{F32, F64};
use refcube_ir::{Instruction, Op, Type, Variable};

use super::Emitter;
use super::names::type_name;

/// Collects the operands of an `asm` statement, outputs first.
#[derive(Default)]
struct Asm {
    outputs: Vec<String>,
    inputs: Vec<String>,
}

impl Asm {
    fn input(&mut self, constraint: char, value: String) -> String {
        self.inputs.push(format!("\"{constraint}\"({value})"));
        format!("%{}", self.outputs.len() + self.inputs.len() - 1)
    }

    fn list(&mut self, constraint: char, values: impl Iterator<Item = String>) -> String {
        format!("{{{}}}", values.map(|value| self.input(constraint, value)).collect::<Vec<_>>().join(", "))
    }

    /// The registers of `value`, whose type is `ty`.
    fn registers(&mut self, ty: Type, value: &str) -> String {
        let (constraint, words, count) = words(ty);
        self.list(constraint, (0..count).map(|at| format!("bits<{words}>({value}).e[{at}]")))
    }

    /// The registers of a result of type `ty`, which go to a variable `out`.
    fn result(&mut self, ty: Type) -> String {
        let (constraint, _, count) = words(ty);
        self.outputs = (0..count).map(|at| format!("\"={constraint}\"(out.e[{at}])")).collect();
        format!("{{{}}}", (0..count).map(|at| format!("%{at}")).collect::<Vec<_>>().join(", "))
    }

    fn shared(&mut self, pointer: &str) -> String {
        format!("[{}]", self.input('r', format!("in_shared({pointer})")))
    }

    fn statement(self, text: &str) -> String {
        format!(
            "asm volatile(\"{text};\" : {} : {} : \"memory\");",
            self.outputs.join(", "),
            self.inputs.join(", ")
        )
    }

    /// An expression for an instruction that has a [`Self::result`].
    fn expression(self, ty: Type, text: &str) -> String {
        format!(
            "[&] {{ {} out; {} return bits<{}>(out); }}()",
            words(ty).1,
            self.statement(text),
            type_name(ty)
        )
    }
}

/// The constraint of the registers that hold `ty`, a vector type for them, and their number.
fn words(ty: Type) -> (char, String, usize) {
    let (constraint, word, size) = match ty.elem() {
        F64 => ('d', "f64", 8),
        F32 => ('f', "f32", 4),
        _ => ('r', "u32", 4),
    };
    (constraint, format!("vec<{word}, {}>", ty.size() / size), ty.size() / size)
}

/// As many u32 as `ty` fills.
fn as_words(ty: Type) -> Type {
    Type::U32.with_width(ty.size() as u32 / 4)
}

impl Emitter<'_> {
    pub(super) fn composite(&mut self, instruction: &Instruction) -> &'static str {
        let Instruction { op, operands, results, .. } = instruction;
        let (text, native) = match op {
            Op::ClusterDim => return "cuda.cluster",
            // A parameter holds it.
            Op::TensorMap => return "cuda.tensor_map",
            Op::MmaScaled => ("static_assert(false, \"Hopper has no scaled product\");".into(), ""),
            Op::AtomicAddVector => self.add_vector(operands),
            Op::Ldmatrix | Op::LdmatrixTrans | Op::Stmatrix | Op::StmatrixTrans => {
                self.move_rows(instruction)
            }
            Op::Mma => self.product(operands),
            Op::BarrierCopy | Op::BarrierCopyBulk | Op::CopyAsync => self.copy(*op, operands),
            Op::TensorLoad | Op::TensorStore => (self.copy_tile(*op, operands), "cuda.cp.async.bulk.tensor"),
            Op::TensorCommit => {
                (Asm::default().statement("cp.async.bulk.commit_group"), "cuda.cp.async.bulk.group")
            }
            Op::TensorWait | Op::TensorWaitRead => {
                let (form, groups) =
                    (if *op == Op::TensorWait { "" } else { ".read" }, literal(&operands[0]));
                (
                    Asm::default().statement(&format!("cp.async.bulk.wait_group{form} {groups}")),
                    "cuda.cp.async.bulk.group",
                )
            }
            _ => {
                let rest: String = operands[2..].iter().map(|it| format!(", {}", self.name(it))).collect();
                let end = if results.is_empty() { ";" } else { "" };
                (format!("{op}({}{rest}){end}", self.pointer(operands)), "cuda.mbarrier")
            }
        };
        match results.first() {
            Some(result) if *op != Op::MmaScaled => self.set(result, &text),
            _ => self.line(text),
        }
        native
    }

    /// To the item that an array and an index name.
    fn pointer(&mut self, operands: &[Variable]) -> String {
        format!("{} + {}", self.array(&operands[0]).pointer, self.name(&operands[1]))
    }

    fn add_vector(&mut self, operands: &[Variable]) -> (String, &'static str) {
        let (pointer, ty, vector) = (self.pointer(operands), operands[2].ty, self.name(&operands[2]));
        let one =
            self.atomic(Op::AtomicAdd, ty.elem(), &format!("{pointer} + e"), &[format!("{vector}.e[e]")]);
        let each = format!(
            "[&] {{ {} old; for (int e = 0; e < {}; e++) old.e[e] = {one}; return old; }}()",
            type_name(ty),
            ty.width()
        );
        // The vector instruction exists only for global memory.
        if !self.origins.root(operands[0]).is_buffer() {
            return (each, "cuda.atom.shared");
        }
        let mut asm = Asm::default();
        let (old, address) = (asm.result(ty), asm.input('l', format!("in_global({pointer})")));
        let (addends, count) = (asm.registers(ty, &vector), words(ty).2);
        let text = match (ty.elem(), count) {
            (F32, _) => format!("atom.global.add.v{count}.f32 {old}, [{address}], {addends}"),
            (elem, 1) => format!("atom.global.add.noftz.{elem}x2 %0, [%1], %2"),
            (elem, _) => format!("atom.global.add.noftz.v{count}.{elem}x2 {old}, [{address}], {addends}"),
        };
        let whole = asm.expression(ty, &text);
        (
            if ty.elem() == F32 {
                format!("is_far_from_subnormal({vector}) ? {whole} : {each}")
            } else {
                whole
            },
            "cuda.atom.vector",
        )
    }

    fn move_rows(
        &mut self,
        Instruction { op, operands, results, .. }: &Instruction,
    ) -> (String, &'static str) {
        let (mut asm, pointer) = (Asm::default(), self.pointer(operands));
        let order = if matches!(op, Op::LdmatrixTrans | Op::StmatrixTrans) { ".trans" } else { "" };
        let form = |words: Type| format!("sync.aligned.m8n8.x{}{order}.shared::cta.b16", words.width());
        if let Some(result) = results.first() {
            let words = as_words(result.ty);
            let text = format!("ldmatrix.{} {}, {}", form(words), asm.result(words), asm.shared(&pointer));
            return (
                format!("bits<{}>({})", type_name(result.ty), asm.expression(words, &text)),
                "cuda.ldmatrix",
            );
        }
        let (words, registers) = (as_words(operands[2].ty), self.name(&operands[2]));
        let text = format!(
            "stmatrix.{} {}, {}",
            form(words),
            asm.shared(&pointer),
            asm.registers(words, &registers)
        );
        (asm.statement(&text), "cuda.stmatrix")
    }

    fn product(&self, operands: &[Variable]) -> (String, &'static str) {
        let (mut asm, sum, k) = (Asm::default(), operands[2].ty, 2 * operands[0].ty.width());
        let types = [2, 0, 1, 2].map(|at| operands[at].ty.elem().name().replace('i', "s")).join(".");
        let result = asm.result(sum);
        let registers: Vec<_> = operands.iter().map(|it| asm.registers(it.ty, &self.name(it))).collect();
        let text = format!("mma.sync.aligned.m16n8k{k}.row.col.{types} {result}, {}", registers.join(", "));
        let native = match k {
            4 => "cuda.mma.m16n8k4",
            8 => "cuda.mma.m16n8k8",
            16 => "cuda.mma.m16n8k16",
            _ => "cuda.mma.m16n8k32",
        };
        (asm.expression(sum, &text), native)
    }

    fn copy(&mut self, op: Op, all: &[Variable]) -> (String, &'static str) {
        let operands = if op == Op::CopyAsync { all } else { &all[2..] };
        let (to, from, item) = (self.pointer(operands), self.pointer(&operands[2..]), operands[0].ty);
        let (size, count) = (item.size(), self.name(&operands[4]));
        if op == Op::CopyAsync {
            let (bytes, given) = (literal(&operands[4]) * size as u64, self.name(&operands[5]));
            return (
                format!("copy_async<{bytes}>({to}, {from}, min((u64){given}, (u64){count}) * {size});"),
                "cuda.cp.async",
            );
        }
        let arguments = format!("{}, {to}, {from}, {count} * {size}", self.pointer(all));
        let is_inbound = self.origins.is_shared(operands[0]) && self.origins.root(operands[2]).is_buffer();
        match op {
            Op::BarrierCopyBulk => (format!("{op}({arguments});"), "cuda.cp.async.bulk"),
            _ if is_inbound && item.alignment() >= 4 => {
                (format!("{op}<{}>({arguments});", item.alignment()), "cuda.cp.async")
            }
            // As in CUDA's own `memcpy_async`, what `cp.async` cannot move is copied at once.
            _ => (self.copy_at_once(operands), "cuda.copy"),
        }
    }

    fn copy_tile(&mut self, op: Op, all: &[Variable]) -> String {
        let operands = if op == Op::TensorLoad { &all[2..] } else { all };
        let rank = self.origins.tensor_map(operands[2]).expect("it was verified").extents.len();
        let (mut asm, (corner, offsets)) = (Asm::default(), operands[3..].split_at(rank));
        // PTX has the innermost axis first.
        let mut list = |constraint, ty: &str, numbers: &[Variable]| {
            asm.list(constraint, numbers.iter().rev().map(|it| format!("({ty}){}", self.name(it))))
        };
        let (corner, has_offsets, offsets) =
            (list('r', "i32", corner), !offsets.is_empty(), list('h', "u16", offsets));
        let tensor = format!("[{}, {corner}]", asm.input('l', format!("&{}", self.name(&operands[2]))));
        let tile = asm.shared(&self.pointer(operands));
        let text = if op == Op::TensorStore {
            format!("global.shared::cta.tile.bulk_group {tensor}, {tile}")
        } else {
            let (mode, offsets) =
                if has_offsets { ("im2col", format!(", {offsets}")) } else { ("tile", String::new()) };
            let barrier = asm.shared(&self.pointer(all));
            format!(
                "shared::cluster.global.{mode}.mbarrier::complete_tx::bytes {tile}, {tensor}, {barrier}{offsets}"
            )
        };
        asm.statement(&format!("cp.async.bulk.tensor.{rank}d.{text}"))
    }
}

fn literal(operand: &Variable) -> u64 {
    operand.constant().expect("it was verified").bits
}
