//! Arrays, slices and the ops that access them. Only the defined out-of-bounds forms check anything.

use refcube_ir::{ElemType, Instruction, Op, Variable, VariableKind};

use super::Emitter;
use super::names::type_name;

/// An array or slice, as C++ expressions.
#[derive(Clone)]
pub struct Array {
    pub pointer: String,
    length: String,
    /// The items that also lie in everything under it.
    limit: String,
    /// Whether its type may not be the memory's own, so that C++'s aliasing rules must be avoided.
    is_punned: bool,
    is_shared: bool,
}

impl Array {
    pub fn read(&self, index: &str) -> String {
        if self.is_punned {
            format!("load({} + {index})", self.pointer)
        } else {
            format!("{}[{index}]", self.pointer)
        }
    }

    pub fn write(&self, index: &str, value: &str) -> String {
        if self.is_punned {
            format!("store({} + {index}, {value});", self.pointer)
        } else {
            format!("{}[{index}] = {value};", self.pointer)
        }
    }
}

impl Emitter<'_> {
    pub(super) fn array(&mut self, variable: &Variable) -> Array {
        if let Some(slice) = self.arrays.get(&variable.kind) {
            return slice.clone();
        }
        let (mut pointer, is_constant) =
            (self.name(variable), matches!(variable.kind, VariableKind::ConstantArray { .. }));
        if let VariableKind::ConstantArray { id, .. } = variable.kind {
            let constant = &self.kernel.module().constants[id as usize];
            let words: String = constant.bits.iter().map(|bits| format!("{bits:#x}, ")).collect();
            let word = constant.ty.storage().carrier().bits_type();
            self.globals.insert(format!("alignas(16) __device__ const {word} {pointer}[] = {{{words}0}};\n"));
            pointer = format!("(const {}*){pointer}", type_name(variable.ty));
        }
        let length = variable.length().map_or_else(|| metadata(variable, 0), |length| format!("{length}ull"));
        let is_shared = matches!(variable.kind, VariableKind::SharedMemory { .. });
        Array { pointer, limit: length.clone(), length, is_punned: is_constant, is_shared }
    }

    pub(super) fn memory(&mut self, instruction: &Instruction) -> &'static str {
        let Instruction { op, operands, results, .. } = instruction;
        let Some(subject) = operands.first() else { return self.declare_array(instruction) };
        let (array, names) =
            (self.array(subject), operands.iter().map(|operand| self.name(operand)).collect::<Vec<_>>());
        let (index, is_shared) = (names.get(1).map_or("", String::as_str), array.is_shared);
        let pick = |shared, other| if is_shared { shared } else { other };
        let (value, native) = match op {
            Op::Slice | Op::View => return self.slice(instruction, array),
            Op::Len => (format!("clamp_int<{}>({})", results[0].ty, array.length), "cuda.alu"),
            Op::Rank => (metadata(subject, 1), "cuda.ld"),
            Op::Shape => (format!("metadata[{} + {index}]", metadata(subject, 2)), "cuda.ld"),
            Op::Stride => (
                format!("metadata[{} + {} + {index}]", metadata(subject, 2), metadata(subject, 1)),
                "cuda.ld",
            ),
            Op::Load => (array.read(index), pick("cuda.ld.shared", "cuda.ld")),
            Op::LoadOr => (
                format!("{index} < {} ? {} : {}", array.limit, array.read(index), names[2]),
                pick("cuda.ld.shared", "cuda.ld"),
            ),
            Op::UniformLoad => {
                self.line("__syncthreads();");
                let is_atomic = subject.ty.storage().is_atomic();
                (
                    if is_atomic {
                        format!("atomic_load({} + {index})", array.pointer)
                    } else {
                        array.read(index)
                    },
                    "cuda.bar.sync",
                )
            }
            Op::Store => (array.write(index, &names[2]), pick("cuda.st.shared", "cuda.st")),
            Op::StoreIfInBounds => (
                format!("if ({index} < {}) {}", array.limit, array.write(index, &names[2])),
                pick("cuda.st.shared", "cuda.st"),
            ),
            Op::CopyRange => (self.copy_at_once(operands), "cuda.copy"),
            _ => (
                self.atomic(*op, subject.ty.elem(), &format!("{} + {index}", array.pointer), &names[2..]),
                pick("cuda.atom.shared", "cuda.atom"),
            ),
        };
        match results.first() {
            // Any byte but zero is true.
            Some(result) if result.ty.elem() == ElemType::Bool => {
                let byte = format!("byte{}", self.out.native_operations.len());
                self.line(format!("const auto {byte} = {value};"));
                self.set_each(
                    result,
                    &format!("{byte}{} != 0", if result.ty.width() > 1 { ".e[e]" } else { "" }),
                );
            }
            Some(result) => self.set(result, &value),
            None => self.line(value),
        }
        native
    }

    /// Of `(to, at, from, at, count)`.
    pub(super) fn copy_at_once(&mut self, operands: &[Variable]) -> String {
        let [to, from] = [1, 3].map(|at| format!("({} + at)", self.name(&operands[at])));
        let item = self.array(&operands[2]).read(&from);
        format!(
            "for (u64 at = 0; at < {}; at++) {}",
            self.name(&operands[4]),
            self.array(&operands[0]).write(&to, &item)
        )
    }

    fn declare_array(&mut self, instruction: &Instruction) -> &'static str {
        let Instruction { op, results, .. } = instruction;
        let (name, ty, length) =
            (self.name(&results[0]), type_name(results[0].ty), results[0].length().unwrap_or(0));
        if *op == Op::Local {
            self.line(format!("alignas(16) {ty} {name}[{}];", length.max(1)));
            return "cuda.local";
        }
        let offset = self.out.shared_bytes.next_multiple_of(instruction.alignment());
        self.out.shared_bytes = offset.saturating_add(length.saturating_mul(results[0].ty.size() as u32));
        self.globals.insert("extern __shared__ __align__(1024) u8 shared_memory[];\n".into());
        self.line(format!("{ty}* const {name} = ({ty}*)(shared_memory + {offset});"));
        "cuda.shared"
    }

    fn slice(
        &mut self,
        Instruction { op, operands, results, .. }: &Instruction,
        parent: Array,
    ) -> &'static str {
        let (name, Array { pointer, length, limit, .. }) = (self.name(&results[0]), &parent);
        let (pointer, length, limit) = if *op == Op::Slice {
            let (start, end) = (self.name(&operands[1]), self.name(&operands[2]));
            let room = format!("saturating_sub<u64>({limit}, {start})");
            (
                format!("{pointer} + {start}"),
                format!("saturating_sub<u64>({end}, {start})"),
                format!("min({name}_length, {room})"),
            )
        } else {
            let resized = |items| format!("{items} * {} / {}", operands[0].ty.size(), results[0].ty.size());
            (format!("({}*)({pointer})", type_name(results[0].ty)), resized(length), resized(limit))
        };
        self.line(format!("const auto {name} = {pointer};"));
        self.line(format!("const u64 {name}_length = {length}, {name}_limit = {limit};"));
        let is_punned = parent.is_punned || *op == Op::View;
        self.arrays.insert(
            results[0].kind,
            Array {
                length: format!("{name}_length"),
                limit: format!("{name}_limit"),
                pointer: name,
                is_punned,
                ..parent
            },
        );
        "cuda.alu"
    }

    pub(super) fn atomic(&self, op: Op, elem: ElemType, at: &str, values: &[String]) -> String {
        let (value, raw) = (values.join(", "), elem.bits_type());
        let by_hardware =
            |function: &str, sign: &str| format!("({elem}){function}(({raw}*)({at}), {sign}({raw}){value})");
        let by_loop = |op| {
            format!(
                "atomic_update({at}, [=]({elem} old) -> {elem} {{ return {}; }})",
                self.apply(op, elem, &["old".into(), value.clone()])
            )
        };
        match op {
            Op::AtomicLoad => format!("{op}({at})"),
            Op::AtomicStore => format!("{op}({at}, {value});"),
            Op::AtomicCompareExchange => format!("{op}({at}, {value})"),
            Op::AtomicExchange if elem.is_float() => {
                format!("atomic_update({at}, [=]({elem}) {{ return {value}; }})")
            }
            Op::AtomicAdd if elem.is_float() => by_loop(Op::Add),
            Op::AtomicSub if elem.is_float() => by_loop(Op::Sub),
            Op::AtomicMin if elem.is_float() => by_loop(Op::Min),
            Op::AtomicMax if elem.is_float() => by_loop(Op::Max),
            Op::AtomicMin => format!("atomicMin({at}, {value})"),
            Op::AtomicMax => format!("atomicMax({at}, {value})"),
            Op::AtomicExchange => by_hardware("atomicExch", ""),
            Op::AtomicAdd => by_hardware("atomicAdd", ""),
            Op::AtomicSub => by_hardware("atomicAdd", "0 - "),
            Op::AtomicAnd => by_hardware("atomicAnd", ""),
            Op::AtomicOr => by_hardware("atomicOr", ""),
            _ => by_hardware("atomicXor", ""),
        }
    }
}

/// One of the three words that describe a buffer: its items, its rank, and where its axes are.
fn metadata(buffer: &Variable, word: u32) -> String {
    format!("metadata[{}]", 3 * buffer.kind.id().unwrap_or_default() + word)
}
