//! CubeCL's own books for each stream: which handles are in use, and which bytes a failure has spoiled.
//!
//! Its pools hold no memory here. Pooling would put allocations side by side, and reuse their bytes.

use std::collections::HashMap;
use std::sync::Arc;

use cubecl_core::MemoryConfiguration;
use cubecl_core::server::{BufferBinding, IoError, ServerError};
use cubecl_environment::stream::StreamId;
use cubecl_ir::MemoryDeviceProperties;
use cubecl_server::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl_server::logging::ServerLogger;
use cubecl_server::memory_management::{ErrorGraph, FailureId, MemoryManagement, MemoryManagementOptions};
use cubecl_server::storage::{ComputeStorage, StorageHandle, StorageId, StorageUtilization};
use cubecl_server::stream::{FailureStore, Failures, StreamFactory, StreamMemory, StreamPool};
use cubecl_server::timestamp_profiler::TimestampProfiler;

use crate::device::ALIGNMENT;

/// Pages that are only a size.
#[derive(Default)]
pub struct Pages(HashMap<StorageId, u64>);

impl ComputeStorage for Pages {
    /// Nothing gets at memory behind the checks' back.
    type Resource = ();

    fn alignment(&self) -> usize {
        ALIGNMENT
    }

    fn get(&mut self, _: &StorageHandle) -> Result<(), IoError> {
        Ok(())
    }

    fn alloc(&mut self, size: u64) -> Result<StorageHandle, IoError> {
        let id = StorageId::new();
        self.0.insert(id, size);
        Ok(StorageHandle { id, utilization: StorageUtilization { offset: 0, size } })
    }

    fn dealloc(&mut self, id: StorageId) {
        self.0.remove(&id);
    }

    fn flush(&mut self) {}

    fn bytes_allocated(&self) -> u64 {
        self.0.values().sum()
    }
}

pub struct Stream {
    pub handles: MemoryManagement<Pages>,
    pub profiler: TimestampProfiler,
}

impl StreamMemory for Stream {
    fn failure(&self, binding: &BufferBinding) -> Option<FailureId> {
        self.handles.failure(&binding.memory, binding.range())
    }

    fn taint(&mut self, binding: &BufferBinding, failure: FailureId, graph: &mut ErrorGraph) {
        self.handles.taint(&binding.memory, binding.range(), failure, graph);
    }

    fn written(&mut self, binding: &BufferBinding, graph: &mut ErrorGraph) {
        self.handles.written(&binding.memory, binding.range(), graph);
    }
}

pub struct Factory(MemoryDeviceProperties, Arc<ServerLogger>);

impl StreamFactory for Factory {
    type Stream = Stream;

    fn create(&mut self) -> Result<Stream, ServerError> {
        let (pools, options) = (MemoryConfiguration::default(), MemoryManagementOptions::new("refcube"));
        let handles =
            MemoryManagement::from_configuration(Pages::default(), &self.0, pools, self.1.clone(), options);
        Ok(Stream { handles, profiler: TimestampProfiler::default() })
    }
}

pub struct Streams {
    pub pool: StreamPool<Factory>,
    failures: Failures,
}

impl Streams {
    pub fn new(memory: MemoryDeviceProperties, logger: Arc<ServerLogger>) -> Self {
        let count = CubeClRuntimeConfig::get().streaming.max_streams;
        Self {
            pool: StreamPool::new(Factory(memory, logger.clone()), count, 0),
            failures: Failures::new(logger),
        }
    }

    pub fn get(&mut self, id: StreamId) -> (&mut Stream, &mut ErrorGraph) {
        (self.pool.get_mut(&id), self.failures.graph_mut())
    }
}

impl FailureStore for Streams {
    type Factory = Factory;

    fn split(&mut self) -> (&mut StreamPool<Factory>, &mut Failures) {
        (&mut self.pool, &mut self.failures)
    }

    fn parts(&self) -> (&StreamPool<Factory>, &Failures) {
        (&self.pool, &self.failures)
    }
}
