//! Launches a compiled kernel.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaContext, CudaFunction, DevicePtr, DriverError, LaunchConfig, PushKernelArg};
use refcube_ir::{
    Binding, DeviceInfo, DeviceNativeOperationId, Error, Interface, Launch, Location, Outcome,
    OwnedNativeOperationId, Prepared, TensorMap, Timing, VariableKind,
};

use crate::Emitted;
use crate::arena::Arena;
use crate::driver::failed;
use crate::print::{LOG_WORDS, format_log};
use crate::tensor_map::{self, Encoded};

const COMPILE: DeviceNativeOperationId = DeviceNativeOperationId::new("cuda.nvrtc.compile").unwrap();
const LAUNCH: DeviceNativeOperationId = DeviceNativeOperationId::new("cuda.launch").unwrap();

pub struct Compiled {
    pub context: Arc<CudaContext>,
    pub function: CudaFunction,
    pub device: DeviceInfo,
    pub interface: Interface,
    pub emitted: Emitted,
    pub compile_seconds: f64,
}

impl Prepared for Compiled {
    fn launch(&self, mut launch: Launch<'_>) -> Result<Outcome, Error> {
        let bindings = self.interface.bind(&launch, &self.device)?;
        self.refuse_punned_aliases(&bindings)?;
        let (stream, start) = (self.context.default_stream(), Instant::now());
        let metadata: Vec<u8> = self.metadata(&bindings).iter().flat_map(|word| word.to_le_bytes()).collect();
        let arena = Arena::upload(&stream, &launch, &metadata).map_err(failed)?;
        let prints = !self.emitted.formats.is_empty();
        let log = stream.alloc_zeros::<u64>(if prints { LOG_WORDS } else { 1 }).map_err(failed)?;
        // The driver reads as many bytes of each word as its parameter takes, and they are little-endian.
        let word = |binding: &Binding| match binding {
            Binding::Scalar(bits) => *bits,
            Binding::Memory { argument, bytes, .. } => arena.address(*argument) + bytes.start as u64,
        };
        let last = [arena.address(launch.arguments.len()), log.device_ptr(&stream).0];
        let words: Vec<u64> = bindings.iter().map(word).chain(last).collect();
        let maps = self.emitted.tensor_maps.iter().filter_map(TensorMap::of);
        let maps = maps.map(|map| tensor_map::encode(map, &words)).collect::<Result<Vec<_>, _>>()?;
        let upload_seconds = start.elapsed().as_secs_f64();

        let launch_seconds = self.run(&launch, &words, &maps).map_err(failed)?;

        let start = Instant::now();
        let log = if prints { stream.clone_dtoh(&log).map_err(failed)? } else { vec![0] };
        arena.download(&mut launch).map_err(failed)?;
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

    /// Gives the seconds that the GPU took.
    fn run(&self, launch: &Launch<'_>, words: &[u64], maps: &[Encoded]) -> Result<f64, DriverError> {
        let config = LaunchConfig {
            grid_dim: launch.cubes.into(),
            block_dim: launch.cube_dim.into(),
            shared_mem_bytes: self.emitted.shared_bytes,
        };
        let stream = self.context.default_stream();
        let mut call = stream.launch_builder(&self.function);
        words.iter().for_each(|word| _ = call.arg(word));
        maps.iter().for_each(|map| _ = call.arg(map));
        // SAFETY: there is a word or a map for each of the kernel's parameters, and what they point to lives until the
        // stream is synchronised below. Whatever the kernel does, it reaches only the GPU's memory.
        let events = unsafe { call.record_kernel_launch(CUevent_flags::CU_EVENT_DEFAULT).launch(config) }?;
        stream.synchronize()?;
        events.map_or(Ok(0.0), |(start, end)| Ok(f64::from(start.elapsed_ms(&end)?) / 1e3))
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
