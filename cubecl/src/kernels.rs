//! Prepares each kernel once, and launches it.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use cubecl_core::server::{KernelArguments, LaunchError, ResourceLimitError, TensorMapMeta};
use cubecl_core::{CompilationError, CubeKernel, define_kernel};
use cubecl_environment::backtrace::BackTrace;
use cubecl_ir::DeviceProperties;
use cubecl_ir::attributes::BufferIOAttr;
use cubecl_ir::metadata::Info;
use cubecl_ir::settings::KernelSettings;
use cubecl_server::id::KernelId;
use cubecl_server::validation::{validate_cube_dim, validate_units};
use refcube_conformance::launch_guarded;
use refcube_interp::{Checks, Interpreter, Options, PreparedKernel};
use refcube_ir::{Argument, Backend, Buffer, Bytes, DeviceInfo, Error, Launch, Outcome, Prepared, Verified};

use crate::Settings;
use crate::allocations::Allocations;
use crate::arguments::{Signature, tensor_maps};
use crate::report::{Reporter, say};
use crate::save::{self, Tally};
use crate::translate::{Origin, Parameter, Translation, translate};

pub struct Compiled {
    module: Verified,
    parameters: Vec<Parameter>,
    layout: Info,
    settings: KernelSettings,
    prepared: PreparedKernel,
    on_backend: Option<Box<dyn Prepared>>,
    saved: Tally,
    /// What it does with each of a launch's resources.
    pub io: Vec<BufferIOAttr>,
}

pub struct Kernels {
    /// If they are wrong, nothing compiles.
    settings: Result<Settings, Error>,
    interpreter: Interpreter,
    /// By kernel and by the formats of its tensor maps.
    cache: HashMap<(KernelId, String), Arc<Compiled>>,
    reporter: Reporter,
}

/// All that a translation takes from a tensor map.
fn format_of(map: &TensorMapMeta) -> impl std::fmt::Debug {
    let TensorMapMeta { format, metadata, elem_stride, interleave, swizzle, oob_fill, elem_ty, .. } = map;
    (format, metadata.shape.len(), elem_stride, interleave, swizzle, oob_fill, elem_ty)
}

fn io(parameters: &[Parameter], position: usize) -> BufferIOAttr {
    let parameter = parameters.iter().find(
        |parameter| matches!(parameter.origin, Origin::Buffer(at) | Origin::Widened(at, _) if at == position),
    );
    match parameter.map_or((false, false), |parameter| (parameter.is_read, parameter.is_written)) {
        (true, true) => BufferIOAttr::ReadWrite,
        (true, false) => BufferIOAttr::ReadOnly,
        (false, true) => BufferIOAttr::WriteOnly,
        (false, false) => BufferIOAttr::Dead,
    }
}

impl Kernels {
    pub fn new(settings: Result<Settings, Error>) -> Self {
        let Settings { checks, fuel, threads, .. } = settings.clone().unwrap_or_default();
        let interpreter = Interpreter::new(Options { checks, fuel, threads, ..Options::default() });
        Self { settings, interpreter, cache: HashMap::new(), reporter: Reporter::default() }
    }

    pub fn device(&self) -> &DeviceInfo {
        self.interpreter.device()
    }

    pub fn log(&self, event: std::fmt::Arguments<'_>) {
        if self.settings.as_ref().is_ok_and(|settings| settings.log) {
            say(format_args!("refcube: {event}"));
        }
    }

    pub fn compile(
        &mut self,
        kernel: &dyn CubeKernel,
        arguments: &KernelArguments,
        properties: &DeviceProperties,
    ) -> Result<Arc<Compiled>, LaunchError> {
        let maps = tensor_maps(arguments);
        let key =
            (kernel.id(), format!("{:?}", maps.iter().map(|map| map.map(format_of)).collect::<Vec<_>>()));
        if let Some(compiled) = self.cache.get(&key) {
            return Ok(compiled.clone());
        }
        let refuse = |why: Error| CompilationError::UnsupportedInstruction {
            reason: format!("refcube cannot run `{}`: {}", kernel.name(), why.message()),
            backtrace: BackTrace::capture(),
        };
        let Settings { plane_dim, backend, .. } =
            self.settings.as_ref().map_err(|why| refuse(why.clone()))?;
        if let Some(source) = kernel.source() {
            return Err(
                refuse(Error::unsupported(format!("it is precompiled {} source", source.lang))).into()
            );
        }
        validate_cube_dim(properties, &key.0)?;
        validate_units(properties, &key.0)?;
        let definition = define_kernel(kernel)?;
        let errors = definition.body.pop_errors();
        if !errors.is_empty() {
            return Err(CompilationError::Validation {
                reason: errors.join("\n"),
                backtrace: BackTrace::capture(),
            }
            .into());
        }
        let Translation { module, parameters, shared_bytes } =
            translate(&definition, &maps, *plane_dim).map_err(refuse)?;
        let max = properties.hardware.max_shared_memory_size;
        if shared_bytes > max {
            let backtrace = BackTrace::capture();
            return Err(ResourceLimitError::SharedMemory { requested: shared_bytes, max, backtrace }.into());
        }
        let name = &module.kernels[0].name;
        let prepared =
            module.kernel(name).and_then(|kernel| self.interpreter.load(kernel)).map_err(refuse)?;
        let on_backend = backend.as_ref().map(|backend| backend.0.prepare(module.kernel(name)?));
        let on_backend = on_backend.transpose().map_err(refuse)?;
        let io = (0..maps.len()).map(|position| io(&parameters, position)).collect();
        let (layout, settings, saved) = (definition.info, definition.settings, Tally::default());
        let compiled =
            Arc::new(Compiled { module, parameters, layout, settings, prepared, on_backend, saved, io });
        self.cache.insert(key, compiled.clone());
        Ok(compiled)
    }

    /// The error is the report of the launch's faults, or why it could not run.
    pub fn launch(
        &mut self,
        compiled: &Compiled,
        cubes: [u32; 3],
        given: &KernelArguments,
        allocations: &mut Allocations,
    ) -> Result<(), String> {
        let Compiled { module, parameters, layout, .. } = compiled;
        let name = &module.kernels[0].name;
        let explain = |why: Error| format!("refcube cannot launch `{name}`: {}", why.message());
        let settings = self.settings.as_ref().map_err(|why| explain(why.clone()))?;
        let dim = compiled.settings.cube_dim;
        let cube_dim = [dim.x, dim.y, dim.z];
        self.log(format_args!("launch of `{name}` with {cubes:?} cubes of {cube_dim:?} units"));
        let signature = Signature { kernel: &module.kernels[0], parameters, layout };
        let outcome = signature.lend(given, allocations, settings.checks == Checks::All, |arguments| {
            let launch = Launch { cubes, cube_dim, plane_dim: Some(settings.plane_dim), arguments };
            self.run(settings, compiled, launch)
        });
        let mut outcome = outcome.map_err(explain)?;
        // A kernel has run whether or not anyone listens.
        _ = std::io::stdout().write_all(outcome.printed.as_bytes());
        outcome.findings.retain(|finding| !settings.allows(finding));
        self.reporter.report(&outcome.findings, parameters.iter().any(|parameter| parameter.is_written))
    }

    /// Runs `launch` on the interpreter, saves it if it is wanted, and then runs it on the other backend.
    fn run(
        &self,
        settings: &Settings,
        compiled: &Compiled,
        mut launch: Launch<'_>,
    ) -> Result<Outcome, Error> {
        let Compiled { module, prepared, on_backend, saved, .. } = compiled;
        let save = settings.save.as_ref().filter(|save| module.kernels[0].name.contains(&save.kernel));
        let inputs = (save.is_some() || on_backend.is_some()).then(|| save::copy(&launch)).transpose()?;
        let mut outcome = prepared.launch(launch.reborrow())?;
        let Some(mut inputs) = inputs else { return Ok(outcome) };
        if let Some(save) = save.filter(|save| saved.admits(save, &outcome)) {
            save::write(&save.directory, module, &inputs)?;
        }
        if let Some(prepared) = on_backend.as_ref().filter(|_| !outcome.has_fault()) {
            outcome.printed = launch_guarded(&**prepared, &module.kernels[0], &mut inputs)?.printed;
            for (name, argument) in &mut launch.arguments {
                if let (Argument::Buffer(Buffer { bytes: Bytes::Writable(bytes), .. }), Some(result)) =
                    (argument, inputs.tensor(name))
                {
                    bytes.copy_from_slice(result.bytes());
                }
            }
        }
        Ok(outcome)
    }
}
