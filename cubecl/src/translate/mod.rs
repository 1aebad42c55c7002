//! From CubeCL's IR, before any of its passes, to refcube's.

mod arithmetic;
mod barrier;
mod complex;
mod control;
mod mask;
mod matrix;
mod memory;
mod mma;
mod parameters;
mod slice;
mod tensor_map;
mod types;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use cubecl_core::server::TensorMapMeta;
use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::prelude::{Context, Operation, Ptr, Value};
use cubecl_server::kernel::KernelDefinition;
use pliron::basic_block::BasicBlock;
use pliron::common_traits::Named;
use pliron::linked_list::ContainsLinkedList;
use refcube_ir::{Emitter, Error, Op, Variable, Verified};

use self::memory::{Memory, Pointer};
pub use self::mma::PLANE_DIM as MMA_PLANE_DIM;
pub use self::parameters::{Origin, Parameter};
use self::slice::Slice;

/// One of CubeCL's operations.
type Source = Ptr<Operation>;
/// The error says why something cannot be translated.
type Result<T> = std::result::Result<T, String>;

/// A kernel in refcube's IR.
pub struct Translation {
    /// It holds one kernel, whose locations point into its own printed text.
    pub module: Verified,
    /// One for each of the kernel's parameters.
    pub parameters: Vec<Parameter>,
    /// The most bytes of shared memory that CubeCL's declarations hold at once.
    pub shared_bytes: usize,
}

/// What one of CubeCL's values stands for.
#[derive(Clone)]
enum Meaning {
    Value(Variable),
    /// A whole array, as a value.
    Items(Vec<Variable>),
    /// A pointer to an assignable variable or to a matrix.
    Variable(Variable),
    /// A pointer to the flag whose clearing stands for this `break` or `return`.
    Flag(Op),
    /// A pointer to an array.
    List(Memory),
    Slice(Slice),
    /// A pointer to an array's item.
    Item(Pointer),
    /// A load that waits for the `select` which masks it.
    Masked(Pointer),
    /// By position among the launch's resources.
    TensorMap(usize),
}

struct Translator<'a> {
    ctx: &'a Context,
    definition: &'a KernelDefinition,
    /// By position among the launch's resources.
    tensor_maps: &'a [Option<&'a TensorMapMeta>],
    plane_dim: u32,
    code: Emitter,
    meanings: RefCell<HashMap<Value, Meaning>>,
    parameters: RefCell<Vec<(Origin, Variable)>>,
    /// The shared arrays that are freed on every path to here.
    freed: RefCell<Vec<Variable>>,
    /// Now, and at most.
    shared_bytes: Cell<(usize, usize)>,
    /// By position among the launch's resources.
    declared_maps: RefCell<HashMap<usize, Variable>>,
}

/// Translates a kernel for launches whose tensor maps have these formats, and whose planes this size.
pub fn translate(
    definition: &KernelDefinition,
    tensor_maps: &[Option<&TensorMapMeta>],
    plane_dim: u32,
) -> std::result::Result<Translation, Error> {
    let ctx = definition.body.ctx();
    let translator = Translator {
        ctx,
        definition,
        tensor_maps,
        plane_dim,
        code: Emitter::new(types::index_type(definition.settings.address_type), Vec::new()),
        meanings: RefCell::default(),
        parameters: RefCell::default(),
        freed: RefCell::default(),
        shared_bytes: Cell::default(),
        declared_maps: RefCell::default(),
    };
    let entry = definition.body.state().entry_func.get_entry_block(ctx);
    translator.declare_resources(entry).map_err(Error::unsupported)?;
    if let Some(dim) = definition.settings.cluster_dim {
        translator.code.effect(Op::ClusterDim, &[dim.x, dim.y, dim.z].map(Variable::from));
    }
    translator.block(entry);
    if let Some(why) = translator.code.take_mistake() {
        return Err(Error::unsupported(why));
    }
    let Translator { code, parameters, shared_bytes, .. } = translator;
    let (module, parameters) =
        parameters::finish(code.into_kernel(), &definition.settings.kernel_name, parameters.into_inner())?;
    Ok(Translation { module, parameters, shared_bytes: shared_bytes.get().1 })
}

fn unknown<T>() -> Result<T> {
    Err("refcube has no such operation".into())
}

impl Translator<'_> {
    /// Translates `block` into the open one, and gives the value that its terminator hands on.
    fn block(&self, block: Ptr<BasicBlock>) -> Option<Variable> {
        let operations: Vec<Source> = block.deref(self.ctx).iter(self.ctx).collect();
        for source in operations {
            if self.code.has_ended() {
                break;
            }
            let name = self.name(source);
            if matches!(&*name, "branch.yield" | "branch.condition" | "branch.return") {
                let handed = source.operands(self.ctx).first().map(|&value| self.value(value));
                return handed?.map_err(|why| self.code.fail(why)).ok();
            }
            let translated = self.operation(source, &name);
            if let Some(why) = self.code.take_mistake().or(translated.err()) {
                // The innermost operation names itself.
                self.code.fail(if why.starts_with("in `") { why } else { format!("in `{name}`: {why}") });
                self.code.effect(Op::Unreachable, &[]);
            }
        }
        None
    }

    fn operation(&self, source: Source, name: &str) -> Result<()> {
        let (dialect, short) = name.split_once('.').unwrap_or_default();
        let meaning = match (dialect, short) {
            ("cube", "asm") => return Err("inline assembly has no meaning outside its own target".into()),
            ("cube", "comment") => None,
            ("cube", "copy") => Some(self.meaning(source.operand(self.ctx, 0))?),
            ("cube", "read_builtin" | "read_scalar" | "buffer_len" | "shape" | "stride") => {
                Some(Meaning::Value(self.launch_value(source, short)?))
            }
            ("cube", "printf") | ("branch" | "sync", _) => self.control(source, short).map(|()| None)?,
            ("cube", "free") | ("memory", _) | ("plane", "uniform_load" | "atomic_uniform_load") => {
                self.memory(source, short)?
            }
            ("atomic", _) => self.atomic(source, short)?.map(Meaning::Value),
            ("barrier", _) => self.barrier(source, short)?.map(Meaning::Value),
            ("tma", _) => self.tensor_copy(source, short).map(|()| None)?,
            ("matrix", _) => self.matrix(source, short)?.map(Meaning::Value),
            _ => match self.slice_operation(source, name)? {
                None => Some(Meaning::Value(self.arithmetic(source, dialect, short)?)),
                meaning => meaning,
            },
        };
        if let Some((result, meaning)) = source.opt_result(self.ctx).zip(meaning) {
            self.define(result, meaning);
        }
        Ok(())
    }

    fn define(&self, value: Value, meaning: Meaning) {
        let named = match &meaning {
            Meaning::Value(value) => Some(*value).filter(|&value| self.code.name_of(value).is_empty()),
            Meaning::Variable(variable) => Some(*variable),
            Meaning::List(memory) | Meaning::Item(Pointer { memory, .. }) if self.is_declared(value) => {
                Some(memory.root)
            }
            Meaning::Slice(slice) => Some(slice.window),
            _ => None,
        };
        if let Some((variable, name)) = named.zip(value.given_name(self.ctx)) {
            self.code.rename(variable, name.as_ref());
        }
        self.meanings.borrow_mut().insert(value, meaning);
    }

    fn is_declared(&self, value: Value) -> bool {
        self.operands_of(value, "memory.declare_variable").is_some()
    }

    fn name(&self, source: Source) -> String {
        Operation::get_opid(source, self.ctx).to_string()
    }

    /// The operands of the operation that gives `value`, if it has this name.
    fn operands_of(&self, value: Value, name: &str) -> Option<Vec<Value>> {
        value
            .defining_op()
            .filter(|&source| self.name(source) == name)
            .map(|source| source.operands(self.ctx))
    }

    /// `source` as the type that its name promises, to read its attributes.
    fn typed<T: pliron::op::Op>(&self, source: Source) -> Result<T> {
        source.as_op(self.ctx).map_or_else(unknown, Ok)
    }

    fn meaning(&self, value: Value) -> Result<Meaning> {
        self.meanings.borrow().get(&value).cloned().ok_or_else(|| "an operand is not defined here".into())
    }

    fn value(&self, value: Value) -> Result<Variable> {
        match self.meaning(value)? {
            Meaning::Value(value) => Ok(value),
            _ => Err("an operand is no scalar or vector".into()),
        }
    }

    fn operand(&self, source: Source, at: usize) -> Result<Variable> {
        self.value(source.operand(self.ctx, at))
    }

    /// The operands from position `first` on.
    fn operands(&self, source: Source, first: usize) -> Result<Vec<Variable>> {
        source.operands(self.ctx).into_iter().skip(first).map(|value| self.value(value)).collect()
    }
}
