//! The GPU as a [`Backend`].
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::sys::{self, CUdevice_attribute::*, CUevent_flags, CUfunction_attribute};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaModule, DevicePtr, DriverError, LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;
use refcube_ir::{
    Argument, Backend, Binding, Buffer, Bytes, DeviceInfo, DeviceNativeOperationId, DeviceStatus, DeviceType,
    ElemType, Error, Interface, Launch, Location, Op, Outcome, OwnedNativeOperationId, Prepared, TensorMap,
    Timing, VariableKind, VerifiedKernel,
};

use crate::print::{LOG_WORDS, format_log};
use crate::{Emitted, device, emit, emit_all, nvrtc, tensor_map};

const COMPILE: DeviceNativeOperationId = DeviceNativeOperationId::new("cuda.nvrtc.compile").unwrap();
const LAUNCH: DeviceNativeOperationId = DeviceNativeOperationId::new("cuda.launch").unwrap();

/// Up to this many bytes, a launch's buffers cross to the GPU and back as one.
const MOST_STAGED: usize = 1 << 20;

/// Runs kernels on an NVIDIA GPU.
pub struct Cuda {
    context: Arc<CudaContext>,
    compute_capability: (i32, i32),
    device: DeviceInfo,
}

fn failed(cause: DriverError) -> Error {
    Error::failed(format!("CUDA: {cause:?}"))
}

/// Lets `?` take the driver's errors.
struct Failure(Error);

impl From<DriverError> for Failure {
    fn from(cause: DriverError) -> Self {
        Self(failed(cause))
    }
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

struct Compiled {
    context: Arc<CudaContext>,
    function: CudaFunction,
    device: DeviceInfo,
    interface: Interface,
    emitted: Emitted,
    compile_seconds: f64,
}

impl Prepared for Compiled {
    fn launch(&self, launch: Launch<'_>) -> Result<Outcome, Error> {
        let bindings = self.interface.bind(&launch, &self.device)?;
        self.refuse_punned_aliases(&bindings)?;
        self.run(launch, &bindings).map_err(|Failure(error)| error)
    }

    fn native_operations(&self) -> Vec<(Location, OwnedNativeOperationId)> {
        self.emitted.native_operations.iter().map(|&(location, id)| (location, id.into())).collect()
    }
}

impl Compiled {
    /// C++ may assume that pointers to different types do not alias.
    fn refuse_punned_aliases(&self, bindings: &[Binding]) -> Result<(), Error> {
        let buffers =
            bindings.iter().zip(&self.interface.params).filter_map(
                |(binding, (name, param))| match binding {
                    Binding::Memory { argument, .. } => Some((argument, name, param.ty.loaded())),
                    Binding::Scalar(_) => None,
                },
            );
        let mut pairs = buffers.clone().flat_map(|a| buffers.clone().map(move |b| (a, b)));
        match pairs.find(|(a, b)| a.0 == b.0 && a.2 != b.2) {
            Some((a, b)) => Err(Error::unsupported(format!(
                "`{}` and `{}` alias with different types; use a view",
                a.1, b.1
            ))),
            None => Ok(()),
        }
    }

    fn run(&self, mut launch: Launch<'_>, bindings: &[Binding]) -> Result<Outcome, Failure> {
        let (stream, start) = (self.context.default_stream(), Instant::now());
        let metadata: Vec<u8> = self.metadata(bindings).iter().flat_map(|word| word.to_le_bytes()).collect();
        let sizes = launch
            .arguments
            .iter()
            .map(|(_, argument)| if let Argument::Buffer(it) = argument { it.bytes.get().len() } else { 0 });
        let mut end = 0;
        let mut place = |size: usize| {
            let start = usize::next_multiple_of(end, 256);
            end = start + size;
            start..end
        };
        // One allocation holds everything, since a small launch is otherwise mostly calls to the driver.
        let (places, metadata_place): (Vec<_>, _) = (sizes.map(&mut place).collect(), place(metadata.len()));
        let mut memory = stream.alloc_zeros::<u8>(end)?;
        let sources = launch
            .arguments
            .iter()
            .map(|(_, argument)| if let Argument::Buffer(it) = argument { it.bytes.get() } else { &[] });
        let parts = sources
            .zip(&places)
            .chain([(&*metadata, &metadata_place)])
            .filter(|(bytes, _)| !bytes.is_empty());
        let mut staged = vec![0; if end <= MOST_STAGED { end } else { 0 }];
        for (bytes, place) in parts {
            match staged.get_mut(place.clone()) {
                Some(room) => room.copy_from_slice(bytes),
                None => stream.memcpy_htod(bytes, &mut memory.slice_mut(place.clone()))?,
            }
        }
        if !staged.is_empty() {
            stream.memcpy_htod(&staged, &mut memory)?;
        }
        let log = stream.alloc_zeros::<u64>(if self.emitted.formats.is_empty() { 1 } else { LOG_WORDS })?;
        // The driver reads as many bytes of each word as its parameter takes, and they are little-endian.
        let base = memory.device_ptr(&stream).0;
        let word = |binding: &Binding| match binding {
            Binding::Scalar(bits) => *bits,
            Binding::Memory { argument, bytes, .. } => base + (places[*argument].start + bytes.start) as u64,
        };
        let words: Vec<u64> = bindings
            .iter()
            .map(word)
            .chain([base + metadata_place.start as u64, log.device_ptr(&stream).0])
            .collect();
        let maps = self
            .emitted
            .tensor_maps
            .iter()
            .filter_map(TensorMap::of)
            .map(|map| tensor_map::encode(map, &words));
        let maps = maps.collect::<Result<Vec<_>, _>>().map_err(Failure)?;
        stream.synchronize()?;
        let upload_seconds = start.elapsed().as_secs_f64();

        let config = LaunchConfig {
            grid_dim: launch.cubes.into(),
            block_dim: launch.cube_dim.into(),
            shared_mem_bytes: self.emitted.shared_bytes,
        };
        let mut call = stream.launch_builder(&self.function);
        words.iter().for_each(|word| _ = call.arg(word));
        maps.iter().for_each(|map| _ = call.arg(map));
        // SAFETY: there is a word or a map for each of the kernel's parameters, and what they point to lives until the
        // stream is synchronised below. Whatever the kernel does, it reaches only the GPU's memory.
        let events = unsafe { call.record_kernel_launch(CUevent_flags::CU_EVENT_DEFAULT).launch(config) }?;
        stream.synchronize()?;
        let launch_seconds = events
            .map(|(start, end)| start.elapsed_ms(&end))
            .transpose()?
            .map_or(0.0, |ms| f64::from(ms) / 1e3);

        let start = Instant::now();
        if !staged.is_empty() {
            stream.memcpy_dtoh(&memory, &mut staged)?;
            stream.synchronize()?;
        }
        for ((_, argument), place) in
            launch.arguments.iter_mut().zip(places).filter(|(_, place)| !place.is_empty())
        {
            if let Argument::Buffer(Buffer { bytes: Bytes::Writable(bytes), .. }) = argument {
                match staged.get(place.clone()) {
                    Some(copy) => bytes.copy_from_slice(copy),
                    None => stream.memcpy_dtoh(&memory.slice(place), &mut **bytes)?,
                }
            }
        }
        let log = if self.emitted.formats.is_empty() { vec![0] } else { stream.clone_dtoh(&log)? };
        stream.synchronize()?;
        for (binding, (_, param)) in bindings.iter().zip(&self.interface.params) {
            if matches!(param.kind, VariableKind::GlobalOutputArray(_)) {
                launch.assume_written(binding);
            }
        }
        let timings = [
            (COMPILE, self.compile_seconds),
            (DeviceNativeOperationId::UPLOAD, upload_seconds),
            (LAUNCH, launch_seconds),
            (DeviceNativeOperationId::DOWNLOAD, start.elapsed().as_secs_f64()),
        ];
        let timings = timings.map(|(id, seconds)| Timing { id: id.into(), seconds }).into();
        Ok(Outcome { findings: Vec::new(), printed: format_log(&self.emitted.formats, &log), timings })
    }

    /// Three words for each parameter: its items, its rank, and where its extents and then its strides are.
    fn metadata(&self, bindings: &[Binding]) -> Vec<u64> {
        let mut words = vec![0; 3 * bindings.len() + 1];
        for (position, (binding, (_, param))) in bindings.iter().zip(&self.interface.params).enumerate() {
            if let Binding::Memory { bytes, axes, .. } = binding {
                let header =
                    [bytes.len() / param.ty.size(), axes.len(), words.len()].map(|number| number as u64);
                words[3 * position..][..3].copy_from_slice(&header);
                words.extend(
                    axes.iter().map(|(extent, _)| extent).chain(axes.iter().map(|(_, stride)| stride)),
                );
            }
        }
        words
    }
}
