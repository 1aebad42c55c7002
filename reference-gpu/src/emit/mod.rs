//! The IR as CUDA C++: one statement for each op, over the helpers in `cuda/`.

mod composite;
mod control;
mod matrix;
mod memory;
mod names;
mod plane;
mod scalar;
mod values;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Write;

use refcube_ir::op::Effect;
use refcube_ir::pass::Origins;
use refcube_ir::printf::Piece;
use refcube_ir::{
    Builtin, DeviceNativeOperationId, ElemType, Instruction, Location, Op, Region, Variable, VariableKind,
    VerifiedKernel,
};

use self::control::Flow;
use self::memory::Array;
use self::names::{builtin, identifier, is_named, type_name};

/// A kernel as CUDA C++, and what launching it takes.
#[derive(Clone, Debug, Default)]
pub struct Emitted {
    /// A whole translation unit, which includes no header. It must be compiled with `--fmad=false`.
    pub source: String,
    /// The `__global__` function. It takes the kernel's parameters, then `metadata`, `log` and its tensor maps.
    pub entry: String,
    /// The dynamic shared memory that a launch needs.
    pub shared_bytes: u32,
    /// The `tensor_map` instructions, each of which a parameter stands for.
    pub tensor_maps: Vec<Instruction>,
    /// What each `printf` prints.
    pub formats: Vec<Vec<Piece>>,
    /// The native work that each op becomes.
    pub native_operations: Vec<(Location, DeviceNativeOperationId)>,
}

/// Each may use those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Helpers {
    Base,
    Narrow,
    Atomic,
    Plane,
    Matrix,
    Composite,
}

impl Helpers {
    fn before(helpers: BTreeSet<Self>, source: &str) -> String {
        helpers.into_iter().flat_map(|it| [it.text(), "\n"]).chain([source]).collect()
    }
    fn text(self) -> &'static str {
        match self {
            Self::Base => include_str!("../../cuda/base.cuh"),
            Self::Narrow => include_str!("../../cuda/narrow.cuh"),
            Self::Atomic => include_str!("../../cuda/atomic.cuh"),
            Self::Plane => include_str!("../../cuda/plane.cuh"),
            Self::Matrix => include_str!("../../cuda/matrix.cuh"),
            Self::Composite => include_str!("../../cuda/composite.cuh"),
        }
    }
}

/// Translates `kernel`.
pub fn emit(kernel: VerifiedKernel<'_>) -> Emitted {
    let (helpers, emitted) = function(kernel, format!("refcube_{}", identifier(&kernel.name)));
    Emitted { source: Helpers::before(helpers, &emitted.source), ..emitted }
}

/// Translates several kernels to one translation unit, which compiles faster than each alone. It comes first; the
/// `source` of each kernel is only its own part of that.
pub fn emit_all(kernels: &[VerifiedKernel<'_>]) -> (String, Vec<Emitted>) {
    let (mut helpers, mut source, mut all) = (BTreeSet::new(), String::new(), Vec::new());
    for (number, &kernel) in kernels.iter().enumerate() {
        let (needed, emitted) = function(kernel, format!("refcube_{number}_{}", identifier(&kernel.name)));
        _ = writeln!(source, "namespace kernel{number} {{\n{}}}", emitted.source);
        helpers.extend(needed);
        all.push(emitted);
    }
    (Helpers::before(helpers, &source), all)
}

/// The kernel without the helpers that it needs.
fn function(kernel: VerifiedKernel<'_>, entry: String) -> (BTreeSet<Helpers>, Emitted) {
    let (mut helpers, mut sees_bits, mut has_plane_ops) = (BTreeSet::from([Helpers::Base]), false, false);
    let mut note = |variable: &Variable| {
        helpers.extend(scalar::is_narrow(variable.ty.elem()).then_some(Helpers::Narrow));
        helpers.extend(variable.ty.storage().is_atomic().then_some(Helpers::Atomic));
        helpers.extend(variable.matrix().into_iter().flat_map(|_| [Helpers::Plane, Helpers::Matrix]));
    };
    kernel.body.arguments.iter().for_each(&mut note);
    let (mut has_composites, mut tensor_maps) = (false, Vec::new());
    kernel.body.walk(&mut |instruction| {
        instruction.operands.iter().chain(&instruction.results).for_each(&mut note);
        sees_bits |= matches!(
            instruction.op,
            Op::Reinterpret
                | Op::View
                | Op::Pack
                | Op::AtomicCompareExchange
                | Op::Printf
                | Op::Ldmatrix
                | Op::LdmatrixTrans
                | Op::Stmatrix
                | Op::StmatrixTrans
                | Op::TensorStore
        );
        has_plane_ops |= control::needs_mask(instruction.op);
        has_composites |= instruction.op.is_composite();
        tensor_maps.extend((instruction.op == Op::TensorMap).then(|| instruction.clone()));
    });
    helpers.extend(has_composites.then_some(Helpers::Composite));
    helpers.extend(has_plane_ops.then_some(Helpers::Plane));

    let (globals, body, depth, arrays) = Default::default();
    let (out, origins) = (Emitted { entry, tensor_maps, ..Emitted::default() }, Origins::of(kernel.get()));
    let mut emitter = Emitter {
        kernel,
        origins,
        out,
        globals,
        body,
        depth,
        arrays,
        flow: Flow::new(has_plane_ops),
        sees_bits,
    };
    emitter.function();
    let Emitter { out, globals, body, .. } = emitter;
    (helpers, Emitted { source: Vec::from_iter(globals.into_iter().chain([body])).join("\n"), ..out })
}

struct Emitter<'a> {
    kernel: VerifiedKernel<'a>,
    origins: Origins<'a>,
    out: Emitted,
    /// What stands before the function.
    globals: BTreeSet<String>,
    body: String,
    depth: usize,
    arrays: HashMap<VariableKind, Array>,
    flow: Flow,
    /// Whether a NaN's bits can show, so that arithmetic must give the canonical ones.
    sees_bits: bool,
}

impl Emitter<'_> {
    fn line(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref();
        self.depth -= usize::from(text.starts_with('}'));
        _ = writeln!(self.body, "{:1$}{text}", "", 4 * self.depth);
        self.depth += usize::from(text.ends_with('{'));
    }

    fn function(&mut self) {
        let param = |param: &Variable| match param.kind {
            VariableKind::GlobalInputArray(_) => {
                format!("const {}* {}, ", type_name(param.ty), self.name(param))
            }
            VariableKind::GlobalOutputArray(_) => format!("{}* {}, ", type_name(param.ty), self.name(param)),
            _ => format!("{} {}, ", type_name(param.ty), self.name(param)),
        };
        let params: String = self.kernel.body.arguments.iter().map(param).collect();
        let map =
            |it: &Instruction| format!(", const __grid_constant__ tensor_map {}", self.name(&it.results[0]));
        let maps: String = self.out.tensor_maps.iter().map(map).collect();
        let cluster = match self.kernel.cluster_dim() {
            [1, 1, 1] => String::new(),
            [x, y, z] => format!("__cluster_dims__({x}, {y}, {z}) "),
        };
        // The bound keeps the registers few enough for the largest cube.
        self.line(format!("extern \"C\" __global__ void __launch_bounds__(1024) {cluster}{}({params}const u64* metadata, u64* log_{maps}) {{", self.out.entry));
        let mut used = HashSet::new();
        self.kernel.body.walk(&mut |instruction| used.extend(instruction.operands.iter().map(|it| it.kind)));
        for (which, name) in Builtin::ALL
            .into_iter()
            .filter(|&(it, _)| is_named(it) && used.contains(&VariableKind::Builtin(it)))
        {
            let index_type = self.kernel.index_type;
            self.line(format!(
                "const {} {name} = {};",
                which.variable(index_type).ty,
                builtin(which, index_type)
            ));
        }
        self.kernel_body(&self.kernel.get().body);
        self.line("}");
    }

    /// Everything in `region` but its terminator.
    fn statements(&mut self, region: &Region) {
        region.body[..region.body.len() - 1].iter().for_each(|instruction| self.instruction(instruction));
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let variables = || instruction.operands.iter().chain(&instruction.results);
        let effect = instruction.op.info().effect;
        let native = match effect {
            Effect::Control => self.control(instruction),
            _ if instruction.op.is_composite() => self.composite(instruction),
            _ if variables().any(|variable| variable.matrix().is_some()) => self.matrix(instruction),
            _ if variables().any(Variable::is_array) => self.memory(instruction),
            Effect::Plane | Effect::Sync => self.collective(instruction),
            Effect::Print => self.printf(instruction),
            _ => self.value(instruction),
        };
        self.out
            .native_operations
            .extend(DeviceNativeOperationId::new(native).map(|id| (instruction.location, id)));
    }

    /// Logs a record for the host to format; see `print`.
    fn printf(&mut self, Instruction { operands, attribute, .. }: &Instruction) -> &'static str {
        let refcube_ir::Attribute::Format(format) = attribute else { unreachable!("it was verified") };
        let pieces =
            refcube_ir::printf::parse(format, operands.iter().map(|it| it.ty)).expect("it was verified");
        let letters = pieces
            .iter()
            .filter_map(|piece| if let Piece::Conversion(how) = piece { Some(how.letter) } else { None });
        let word = |(operand, letter): (&Variable, char)| match (operand.ty.elem(), self.name(operand)) {
            (elem, name) if elem.is_float() => {
                format!("bits<u64>({})", scalar::cast(false, elem, ElemType::F64, &name))
            }
            (elem, name) if elem.size() == 8 => format!("(u64){name}"),
            (_, name) if matches!(letter, 'd' | 'i') => format!("(u64)(i32){name}"),
            (_, name) => format!("(u64)(u32){name}"),
        };
        let words: Vec<String> = [format!("{}ull", self.out.formats.len() + 1)]
            .into_iter()
            .chain(operands.iter().zip(letters).map(word))
            .collect();
        self.out.formats.push(pieces);
        let count = words.len();
        self.line("{");
        self.line(format!(
            "const u64 record[] = {{{}}}, at = 1 + atomicAdd(log_, {count}ull);",
            words.join(", ")
        ));
        self.line(format!(
            "if (at + {count} <= {}) memcpy(log_ + at, record, sizeof record);",
            crate::print::LOG_WORDS
        ));
        self.line("}");
        "cuda.log"
    }
}
