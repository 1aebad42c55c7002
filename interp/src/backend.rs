//! The interpreter as a [`Backend`].

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;

use refcube_ir::{
    Backend, Capabilities, DeviceInfo, DeviceStatus, DeviceType, ElemType, Error, Launch, Location, Op,
    Outcome, OwnedNativeOperationId, Prepared, VerifiedKernel, limits,
};

use crate::composite::{self, Alarms};
use crate::engine::{MAX_LANES, Machine, Need, Part};
use crate::inspect::Observer;
use crate::lower::lower;
use crate::program::Program;
use crate::{Checks, Engine, Options, features};

/// Runs kernels on this processor.
#[derive(Clone, Debug)]
pub struct Interpreter {
    options: Options,
    device: DeviceInfo,
}

impl Interpreter {
    /// An interpreter with these settings.
    pub fn new(options: Options) -> Self {
        let name = match options.engine {
            Engine::Fast => format!("refcube interpreter ({})", options.simd.name()),
            Engine::Plain => "refcube interpreter (plain)".into(),
        };
        let units = MAX_LANES as u64;
        let device = DeviceInfo {
            id: 0,
            name,
            vendor: "refcube".into(),
            type_: DeviceType::Cpu,
            status: DeviceStatus::Ready,
            mem_size: isize::MAX as u64,
            pes: units,
            ndims: 3,
            wgsize: units,
            wisize: [units; 3],
            max_cubes: [i32::MAX as u32, 65535, 65535],
            plane_dim: 32,
            plane_dim_range: (1, limits::PLANE_DIM),
            // What a cube on Hopper may opt in to.
            shared_memory: 227 << 10,
            types: ElemType::ALL
                .into_iter()
                .filter(|&elem| features::missing_for_type(elem).is_none())
                .collect(),
            ops: Op::ALL.iter().copied().filter(|&op| features::missing_for_op(op).is_none()).collect(),
            capabilities: Capabilities {
                reports_findings: options.checks == Checks::All,
                ..Capabilities::REFERENCE
            },
        };
        Self { options, device }
    }

    /// Its settings.
    pub fn options(&self) -> Options {
        self.options
    }

    /// As [`Backend::prepare`], but gives the interpreter's own type, which can pause and be observed.
    pub fn load(&self, kernel: VerifiedKernel<'_>) -> Result<PreparedKernel, Error> {
        self.lower(kernel, self.options, false)
    }

    /// Prepares `kernel` on the plain engine so that [`Observer::op`] sees every op.
    pub fn load_observed(&self, kernel: VerifiedKernel<'_>) -> Result<PreparedKernel, Error> {
        features::require_checks("load_observed")?;
        self.lower(kernel, Options { engine: Engine::Plain, ..self.options }, true)
    }

    fn lower(
        &self,
        kernel: VerifiedKernel<'_>,
        options: Options,
        has_probes: bool,
    ) -> Result<PreparedKernel, Error> {
        if !cfg!(feature = "full") {
            features::check(&kernel, &kernel.module().sources, options)?;
        }
        self.device.check_kernel(kernel)?;
        let (program, alarms) =
            composite::lower(kernel, options.checks, |plain| lower(plain, options, has_probes))?;
        Ok(PreparedKernel { program, alarms, device: self.device.clone() })
    }
}

impl Default for Interpreter {
    fn default() -> Self {
        Self::new(Options::default())
    }
}

impl Backend for Interpreter {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn prepare(&self, kernel: VerifiedKernel<'_>) -> Result<Box<dyn Prepared>, Error> {
        Ok(Box::new(self.load(kernel)?))
    }
}

/// A kernel as bytecode.
pub struct PreparedKernel {
    program: Program,
    alarms: Alarms,
    device: DeviceInfo,
}

impl PreparedKernel {
    /// The bytes of heap that [`Self::start`] asks for. Buffers are borrowed, and need not be in `launch` yet.
    ///
    /// Under [`Checks::Bounds`] that is all that the launch takes, with one finding and a sink for `printf`; with
    /// `std`, [`Running::finish`] may add threads, and about 1 MiB for each. More findings, collected text and the checks' shadow state grow with what the kernel does. Without
    /// `std`, a launch that has no room for them ends with a finding of kind `out-of-memory`.
    pub fn memory_needed(&self, launch: &Launch<'_>) -> Result<usize, Error> {
        Ok(self.need(launch)?.total())
    }

    fn need(&self, launch: &Launch<'_>) -> Result<Need, Error> {
        self.device.check_grid(launch.cubes, launch.cube_dim, self.plane_dim(launch))?;
        Ok(Need::new(&self.program, launch, self.plane_dim(launch)))
    }

    fn plane_dim(&self, launch: &Launch<'_>) -> u32 {
        launch.plane_dim.unwrap_or(self.device.plane_dim)
    }

    /// Checks `launch` and sets it up. Nothing runs before [`Running::resume`] or [`Running::finish`].
    pub fn start<'a>(&'a self, launch: Launch<'a>) -> Result<Running<'a>, Error> {
        let need = self.need(&launch)?;
        need.check()?;
        let bindings =
            need.allocate(Part::Bindings, || self.program.interface.bind(&launch, &self.device))??;
        let plane_dim = self.plane_dim(&launch);
        Machine::new(&self.program, launch, &bindings, plane_dim, &need).map(|machine| Running(machine, self))
    }
}

impl Prepared for PreparedKernel {
    fn launch(&self, launch: Launch<'_>) -> Result<Outcome, Error> {
        Ok(self.start(launch)?.finish())
    }

    fn native_operations(&self) -> Vec<(Location, OwnedNativeOperationId)> {
        let id = |name| refcube_ir::DeviceNativeOperationId::new(name).map(Into::into);
        self.program
            .native_operations
            .iter()
            .filter_map(|&(location, name)| Some((location, id(name)?)))
            .collect()
    }
}

/// A launch that has not ended.
pub struct Running<'a>(Machine<'a>, &'a PreparedKernel);

impl<'a> Running<'a> {
    /// Tells `observer` what happens from here on.
    pub fn observe(mut self, observer: &'a mut dyn Observer) -> Self {
        self.0.observer = Some(observer);
        self
    }

    /// Sends what `printf` writes from here on to `sink`, and not to [`Outcome::printed`].
    pub fn print_to(mut self, sink: &'a mut dyn core::fmt::Write) -> Self {
        self.0.sink = Some(sink);
        self
    }

    /// Runs until `fuel` more ops are spent and a loop goes round or a cube ends. True once the launch is over.
    pub fn resume(&mut self, fuel: u64) -> bool {
        self.0.run(fuel)
    }

    /// Runs to the end, on up to [`Options::threads`].
    pub fn finish(mut self) -> Outcome {
        if features::TAPES {
            self.0.give_up_pausing();
        }
        #[cfg(feature = "std")]
        self.0.run_with_helpers();
        while !self.resume(u64::MAX) {}
        let mut outcome = self.0.into_outcome();
        self.1.alarms.restate(&mut outcome.findings, &self.1.program.sources);
        outcome
    }
}
