//! The GPU as a [`Backend`].
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::sys::{self, CUdevice_attribute::*, CUfunction_attribute};
use cudarc::driver::{CudaContext, CudaModule, DriverError};
use cudarc::nvrtc::Ptx;
use refcube_ir::{
    Backend, DeviceInfo, DeviceStatus, DeviceType, ElemType, Error, Interface, Launch, Op, Outcome, Prepared,
    VerifiedKernel,
};

use crate::launch::Compiled;
use crate::{Emitted, device, emit, emit_all, nvrtc};

/// Runs kernels on an NVIDIA GPU.
pub struct Cuda {
    context: Arc<CudaContext>,
    compute_capability: (i32, i32),
    device: DeviceInfo,
}

pub fn failed(cause: DriverError) -> Error {
    Error::failed(format!("CUDA: {cause:?}"))
}

impl Cuda {
    /// The first GPU that the driver shows. The error is of kind `Unsupported` if there is none.
    pub fn new() -> Result<Self, Error> {
        // SAFETY: loading the driver's library runs only its own initialisers.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::unsupported("there is no CUDA driver on this machine"));
        }
        let absent = |cause| Error::unsupported(format!("the CUDA driver has no GPU to offer: {cause:?}"));
        let context = CudaContext::new(0).map_err(absent)?;
        let compute_capability = context.compute_capability().map_err(failed)?;
        if compute_capability < (9, 0) {
            return Err(Error::unsupported(format!(
                "the CUDA backend needs compute capability 9.0, not {compute_capability:?}"
            )));
        }
        nvrtc::require()?;
        let number = |attribute| context.attribute(attribute).map(|value| value as u32).map_err(failed);
        let axes = |[x, y, z]: [_; 3]| Ok::<_, Error>([number(x)?, number(y)?, number(z)?]);
        let wgsize = number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?.into();
        let mut capabilities = device::capabilities();
        capabilities.has_hopper_matrices = compute_capability.0 == 9;
        let device = DeviceInfo {
            id: 0,
            name: context.name().map_err(failed)?,
            vendor: "NVIDIA".into(),
            type_: DeviceType::Gpu,
            status: DeviceStatus::Ready,
            mem_size: context.total_mem().map_err(failed)? as u64,
            pes: u64::from(number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?) * wgsize,
            ndims: 3,
            wgsize,
            wisize: axes([
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            ])?
            .map(u64::from),
            max_cubes: axes([
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
            ])?,
            plane_dim: 32,
            plane_dim_range: (32, 32),
            shared_memory: number(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?.into(),
            types: ElemType::ALL.into(),
            ops: Op::ALL.iter().copied().filter(|&op| op != Op::MmaScaled).collect(),
            capabilities,
        };
        Ok(Self { context, compute_capability, device })
    }

    /// As [`Backend::prepare`], but from other source for the same kernel, such as one written by hand.
    pub fn prepare_emitted(
        &self,
        kernel: VerifiedKernel<'_>,
        emitted: Emitted,
    ) -> Result<Box<dyn Prepared>, Error> {
        self.device.check_kernel(kernel)?;
        let (module, compile_seconds) = self.compile(&emitted.source)?;
        self.load(&module, kernel, emitted, compile_seconds)
    }

    /// With the seconds that NVRTC took.
    fn compile(&self, source: &str) -> Result<(Arc<CudaModule>, f64), Error> {
        let start = Instant::now();
        let (cubin, seconds) =
            (nvrtc::compile(source, self.compute_capability)?, start.elapsed().as_secs_f64());
        Ok((self.context.load_module(Ptx::from_binary(cubin)).map_err(failed)?, seconds))
    }

    fn load(
        &self,
        module: &Arc<CudaModule>,
        kernel: VerifiedKernel<'_>,
        emitted: Emitted,
        compile_seconds: f64,
    ) -> Result<Box<dyn Prepared>, Error> {
        let function = module.load_function(&emitted.entry).map_err(failed)?;
        let most_shared = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        function.set_attribute(most_shared, emitted.shared_bytes as i32).map_err(failed)?;
        let (context, device, interface) =
            (self.context.clone(), self.device.clone(), Interface::of(&kernel));
        Ok(Box::new(Compiled { context, function, device, interface, emitted, compile_seconds }))
    }
}

impl Backend for Cuda {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn prepare(&self, kernel: VerifiedKernel<'_>) -> Result<Box<dyn Prepared>, Error> {
        self.prepare_emitted(kernel, emit(kernel))
    }

    fn run_all(&self, jobs: Vec<(VerifiedKernel<'_>, Launch<'_>)>) -> Vec<Result<Outcome, Error>> {
        let (source, emitted) = emit_all(&jobs.iter().map(|(kernel, _)| *kernel).collect::<Vec<_>>());
        let (compiled, count) = (self.compile(&source), jobs.len() as f64);
        let run = |((kernel, launch), emitted)| match &compiled {
            Ok((module, seconds)) => {
                self.device.check_kernel(kernel)?;
                self.load(module, kernel, emitted, seconds / count)?.launch(launch)
            }
            // One kernel that does not compile must not fail the others.
            Err(_) => self.run(kernel, launch),
        };
        jobs.into_iter().zip(emitted).map(run).collect()
    }
}
