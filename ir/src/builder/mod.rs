//! Builds modules from Rust, checking types at each op.

mod emitter;
mod ops;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

pub use self::emitter::Emitter;
use crate::op::infer;
use crate::{
    Attribute, ConstantArray, ConstantScalarValue, ElemType, Element, Error, Id, Instruction, Kernel,
    Location, Module, Op, Region, Source, Trait, Type, Variable, VariableKind, Verified, limits,
};

/// Builds a module. Each op records the line that called it, and the first mistake is kept for
/// [`finish`](Self::finish), so that no call needs a `?`.
///
/// ```
/// use refcube_ir::{Builtin, ElemType, ModuleBuilder, Op};
///
/// let mut module = ModuleBuilder::new();
/// module.kernel("double", |k| {
///     let (x, out) = (k.input("x", ElemType::F32), k.output("out", ElemType::F32));
///     let i = k.builtin(Builtin::AbsolutePos);
///     let value = k.load(x, i);
///     let doubled = k.op(Op::Mul, [value, 2.0f32.into()]);
///     k.store(out, i, doubled);
/// });
/// assert_eq!(module.finish()?.kernels().len(), 1);
/// # Ok::<(), refcube_ir::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct ModuleBuilder {
    module: Module,
    error: Option<Error>,
}

impl ModuleBuilder {
    /// An empty module.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a constant array that every kernel may read.
    pub fn constant<T: Element>(&mut self, name: &str, values: &[T]) -> Variable {
        let bits = values.iter().map(|&value| ConstantScalarValue::from(value).bits).collect();
        self.constant_array(ConstantArray { name: name.into(), ty: T::ELEM.into(), bits })
    }

    /// Adds a constant array of any type.
    pub fn constant_array(&mut self, constant: ConstantArray) -> Variable {
        let variable = constant.variable(self.module.constants.len());
        self.module.constants.push(constant);
        variable
    }

    /// Adds the kernel that `build` describes.
    #[track_caller]
    pub fn kernel(&mut self, name: &str, build: impl FnOnce(&mut KernelBuilder)) -> &mut Self {
        let location = caller(&mut self.module.sources);
        let mut builder = KernelBuilder::new(&mut self.module, name, location);
        build(&mut builder);
        self.error = self.error.take().or(builder.error.take());
        builder.finish(location);
        self
    }

    /// Verifies the module.
    pub fn finish(self) -> Result<Verified, Error> {
        self.error.map_or_else(|| self.module.verify(), Err)
    }
}

#[track_caller]
fn caller(sources: &mut Vec<Source>) -> Location {
    let caller = core::panic::Location::caller();
    let file = sources.iter().position(|source| source.name == caller.file()).unwrap_or_else(|| {
        sources.push(Source { name: caller.file().into(), text: String::new() });
        sources.len() - 1
    });
    Location { file: file as u32, line: caller.line(), column: caller.column(), length: 0 }
}

/// Builds one kernel; see [`ModuleBuilder`].
#[derive(Debug)]
pub struct KernelBuilder<'m> {
    pub(crate) module: &'m mut Module,
    pub(crate) kernel: Kernel,
    /// The regions inside the body that are not yet closed, outermost first.
    open: Vec<Region>,
    error: Option<Error>,
}

/// What the parser and the public methods share.
impl<'m> KernelBuilder<'m> {
    pub(crate) fn new(module: &'m mut Module, name: &str, location: Location) -> Self {
        let (body, names) = Default::default();
        let kernel = Kernel { name: name.into(), index_type: ElemType::U32, body, names, location };
        Self { module, kernel, open: Vec::new(), error: None }
    }

    pub(crate) fn finish(mut self, end: Location) {
        terminate(&mut self.kernel.body, Op::Kernel, Vec::new(), end);
        self.module.kernels.push(self.kernel);
    }

    pub(crate) fn fail(&self, message: impl Into<String>, location: Location) -> Error {
        Error::invalid(message).at(&self.module.sources, location)
    }

    pub(crate) fn fresh(&mut self, name: &str, kind: impl FnOnce(Id) -> VariableKind, ty: Type) -> Variable {
        self.kernel.names.push(name.into());
        Variable::new(kind(self.kernel.names.len() as Id - 1), ty)
    }

    pub(crate) fn temporary(&mut self, name: &str, ty: Type) -> Variable {
        self.fresh(name, |id| VariableKind::LocalConst { id }, ty)
    }

    pub(crate) fn param(&mut self, name: &str, kind: fn(Id) -> VariableKind, ty: Type) -> Variable {
        let param = self.fresh(name, kind, ty);
        self.kernel.body.arguments.push(param);
        param
    }

    /// The instructions of the innermost open region.
    pub(crate) fn block(&mut self) -> &mut Vec<Instruction> {
        &mut self.open.last_mut().unwrap_or(&mut self.kernel.body).body
    }

    /// Appends an op without regions, and gives its result a new variable.
    pub(crate) fn emit(
        &mut self,
        op: Op,
        operands: Vec<Variable>,
        stated: Option<Type>,
        location: Location,
    ) -> Result<Option<Variable>, Error> {
        let ty =
            infer(op, &operands, stated, self.kernel.index_type).map_err(|why| self.fail(why, location))?;
        let kind = |id| match operands.iter().find_map(Variable::matrix) {
            Some(mat) => VariableKind::Matrix { id, mat },
            None if op.makes_slice() => VariableKind::Slice { id },
            None => VariableKind::LocalConst { id },
        };
        let result = ty.map(|ty| self.fresh("", kind, ty));
        self.block().push(Instruction::new(op, operands, result.into_iter().collect(), location));
        Ok(result)
    }

    /// Appends an op whose one result is already known.
    pub(crate) fn define(&mut self, op: Op, result: Variable, operands: Vec<Variable>, location: Location) {
        self.block().push(Instruction::new(op, operands, [result].into(), location));
    }

    /// Gives the last instruction an attribute.
    pub fn attribute(&mut self, attribute: Attribute) {
        if let Some(last) = self.block().last_mut() {
            last.attribute = attribute;
        }
    }

    pub(crate) fn begin(&mut self, region: Region, location: Location) -> Result<(), Error> {
        if self.open.len() >= limits::NESTING {
            return Err(self.fail(format!("blocks nest more than {} deep", limits::NESTING), location));
        }
        self.open.push(region);
        Ok(())
    }

    pub(crate) fn end(&mut self) -> Region {
        self.open.pop().unwrap_or_default()
    }
}

pub(crate) fn is_terminated(region: &Region) -> bool {
    region.body.last().is_some_and(|last| last.op.has(Trait::Terminator))
}

/// Ends `region` with its parent's implicit terminator, unless it has one.
pub(crate) fn terminate(region: &mut Region, parent: Op, values: Vec<Variable>, location: Location) {
    if let Some(op) = parent.implicit_terminator().filter(|_| !is_terminated(region)) {
        region.body.push(Instruction::new(op, values, Vec::new(), location));
    }
}
