//! CubeCL's server interface. Work runs as it arrives, so streams need no ordering.

use std::sync::Arc;

use cubecl_core::CubeKernel;
use cubecl_core::bytes::Bytes;
use cubecl_core::device::{DeviceId, DeviceService, ServerUtilitiesHandle, ServiceId};
use cubecl_core::future::DynFut;
use cubecl_core::profile::ProfileDuration;
use cubecl_core::server::{
    BufferBinding, CopyDescriptor, CubeCount, IoError, KernelArguments, LaunchError, ProfileError,
    ProfilingToken, Server, ServerCommunication, ServerError, ServerStorage, ServerUtilities,
};
use cubecl_environment::backtrace::BackTrace;
use cubecl_environment::stream::StreamId;
use cubecl_server::allocator::ContiguousMemoryLayoutPolicy;
use cubecl_server::dry_run::LaunchMode;
use cubecl_server::logging::ServerLogger;
use cubecl_server::memory_management::{
    Cleanup, ManagedMemoryHandle, MemoryAllocationMode, PageUpdate, StreamMemoryReport,
};
use cubecl_server::runtime::Runtime;
use cubecl_server::storage::ManagedResource;
use cubecl_server::stream::{ExecuteScope, FailureStore, WriteScoped, failed_writing};
use refcube_ir::Error;

use crate::allocations::Allocations;
use crate::kernels::Kernels;
use crate::streams::{Pages, Streams};
use crate::{RefcubeRuntime, Settings, device};

/// One device.
pub struct RefcubeServer {
    utilities: Arc<ServerUtilities>,
    streams: Streams,
    allocations: Allocations,
    kernels: Kernels,
}

impl std::fmt::Debug for RefcubeServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RefcubeServer").finish_non_exhaustive()
    }
}

fn io_error(why: Error) -> ServerError {
    IoError::Unknown { description: why.message().into(), backtrace: BackTrace::capture() }.into()
}

fn check_dense(descriptor: &CopyDescriptor) -> Result<(), ServerError> {
    let is_dense = RefcubeRuntime::can_read_tensor(&descriptor.shape, &descriptor.strides);
    is_dense
        .then_some(())
        .ok_or_else(|| IoError::UnsupportedStrides { backtrace: BackTrace::capture() }.into())
}

impl RefcubeServer {
    pub(crate) fn new(id: DeviceId, settings: Result<Settings, Error>) -> Self {
        let plane_dim = settings.clone().unwrap_or_default().plane_dim;
        let (kernels, logger) = (Kernels::new(settings), Arc::new(ServerLogger::default()));
        let properties = device::properties(kernels.device(), plane_dim);
        let streams = Streams::new(properties.memory.clone(), logger.clone());
        // Padded rows would leave unwritten bytes that frameworks then compute on.
        let layouts = ContiguousMemoryLayoutPolicy::new(device::ALIGNMENT);
        let (service, target) = (ServiceId::of::<Self>(id), device::target_properties());
        let (utilities, _) = ServerUtilities::init(service, "refcube", properties, target, logger, layouts);
        Self { utilities: Arc::new(utilities), streams, allocations: Allocations::default(), kernels }
    }

    fn cubes(&mut self, count: &CubeCount) -> Result<[u32; 3], ServerError> {
        match count {
            CubeCount::Static(x, y, z) => Ok([*x, *y, *z]),
            CubeCount::Dynamic(binding) => {
                self.streams.ensure_written([binding].into_iter())?;
                match self.allocations.read(binding).map_err(io_error)?.as_chunks().0 {
                    [x, y, z, ..] => Ok([x, y, z].map(|bytes| u32::from_le_bytes(*bytes))),
                    _ => Err(io_error(Error::invalid("a buffer of cube counts must hold three u32"))),
                }
            }
        }
    }
}

impl DeviceService for RefcubeServer {
    fn init(id: DeviceId) -> Self {
        Self::new(id, Settings::from_env())
    }

    fn utilities(&self) -> ServerUtilitiesHandle {
        self.utilities.clone()
    }
}

impl WriteScoped for RefcubeServer {
    type Streams = Streams;

    fn write_streams(&mut self) -> &mut Streams {
        &mut self.streams
    }

    fn on_failure(&mut self, stream: StreamId, error: &ServerError) {
        self.streams.get(stream).0.profiler.failure(error);
    }
}

impl ServerCommunication for RefcubeServer {}

impl ServerStorage for RefcubeServer {
    type Storage = Pages;

    fn get_resource(
        &mut self,
        binding: BufferBinding,
        _: StreamId,
    ) -> Result<ManagedResource<()>, ServerError> {
        self.streams.ensure_written([&binding].into_iter())?;
        Ok(ManagedResource::new(binding.memory, ()))
    }
}

impl Server for RefcubeServer {
    fn logger(&self) -> Arc<ServerLogger> {
        self.utilities.logger.clone()
    }

    fn utilities(&self) -> Arc<ServerUtilities> {
        self.utilities.clone()
    }

    fn initialize_memory(
        &mut self,
        handle: ManagedMemoryHandle,
        size: u64,
        stream: StreamId,
    ) -> Result<(), ServerError> {
        let (stream, graph) = self.streams.get(stream);
        let mut allocate = || {
            let reserved = stream.handles.reserve(size, PageUpdate::Allow, graph)?;
            self.allocations.allocate(&handle.clone().binding(), size as usize).map_err(io_error)?;
            Ok(stream.handles.bind(reserved, handle.clone(), 0, graph)?)
        };
        allocate().inspect_err(|error: &ServerError| self.streams.fail_unallocated(&handle, error.clone()))
    }

    fn read(
        &mut self,
        descriptors: Vec<CopyDescriptor>,
        _: StreamId,
    ) -> DynFut<Result<Vec<Bytes>, ServerError>> {
        let read = |descriptor: &CopyDescriptor| {
            check_dense(descriptor)?;
            Ok(Bytes::from_bytes_vec(self.allocations.read(&descriptor.handle).map_err(io_error)?.to_vec()))
        };
        let checked = self.streams.ensure_written(descriptors.iter().map(|descriptor| &descriptor.handle));
        Box::pin(std::future::ready(checked.and_then(|()| descriptors.iter().map(read).collect())))
    }

    fn write(&mut self, descriptors: Vec<(CopyDescriptor, Bytes)>, stream: StreamId) {
        for (descriptor, data) in descriptors {
            ExecuteScope::over(self, stream, vec![descriptor.handle.clone()]).execute(|server| {
                check_dense(&descriptor)?;
                server.allocations.write(&descriptor.handle, &data).map_err(io_error)
            });
        }
    }

    #[allow(unsafe_code, reason = "the trait declares it so; the body has no unsafe operation")]
    unsafe fn launch(
        &mut self,
        kernel: Box<dyn CubeKernel>,
        count: CubeCount,
        arguments: KernelArguments,
        stream: StreamId,
        mode: LaunchMode,
    ) {
        let compiled = self.kernels.compile(&*kernel, &arguments, &self.utilities.properties);
        if let Err(error) = &compiled {
            self.kernels.log(format_args!("refusal of `{}`: {error}", kernel.name()));
        }
        let cubes = self.cubes(&count);
        if mode.is_skipped() || (compiled.is_ok() && cubes.as_ref().is_ok_and(|cubes| cubes.contains(&0))) {
            return;
        }
        let io = compiled.as_ref().ok().map(|compiled| &compiled.io[..]);
        let written = arguments.buffers_written(io).cloned().collect();
        let (compiled, cubes) = match (&compiled, cubes) {
            (Ok(compiled), Ok(cubes)) => (compiled, cubes),
            (Err(error), _) => return failed_writing(self, stream, written, error.clone().into()),
            (_, Err(error)) => return failed_writing(self, stream, written, error),
        };
        ExecuteScope::launching(self, kernel.id(), stream, arguments.buffers_read(io), written).execute(
            |server| {
                let launched = server.kernels.launch(compiled, cubes, &arguments, &mut server.allocations);
                launched
                    .map_err(|reason| LaunchError::Unknown { reason, backtrace: BackTrace::capture() }.into())
            },
        );
    }

    fn check(&mut self, handles: Vec<BufferBinding>, _: StreamId) -> Result<(), ServerError> {
        self.streams.ensure_written(handles.iter())
    }

    fn sync(&mut self, handles: Vec<BufferBinding>, stream: StreamId) -> DynFut<Result<(), ServerError>> {
        Box::pin(std::future::ready(self.check(handles, stream)))
    }

    fn flush(&mut self, _: StreamId) -> Result<(), ServerError> {
        Ok(())
    }

    fn stream_ids(&self) -> Vec<StreamId> {
        self.streams.pool.stream_ids().collect()
    }

    fn memory_report(&mut self, stream: StreamId) -> Option<StreamMemoryReport> {
        let pools = self.streams.get(stream).0.handles.memory_report();
        Some(StreamMemoryReport { stream, pools, auxiliary: Vec::new() })
    }

    fn memory_cleanup(&mut self, stream: StreamId) -> Result<(), ServerError> {
        let (stream, graph) = self.streams.get(stream);
        stream.handles.cleanup(Cleanup::Explicit, graph);
        self.allocations.release_dropped();
        Ok(())
    }

    fn allocation_mode(&mut self, mode: MemoryAllocationMode, stream: StreamId) {
        self.streams.get(stream).0.handles.mode(mode);
    }

    fn start_profile(&mut self, stream: StreamId) -> Result<ProfilingToken, ServerError> {
        Ok(self.streams.get(stream).0.profiler.start())
    }

    fn end_profile(
        &mut self,
        stream: StreamId,
        token: ProfilingToken,
    ) -> Result<ProfileDuration, ProfileError> {
        self.streams.get(stream).0.profiler.stop(token)
    }
}
