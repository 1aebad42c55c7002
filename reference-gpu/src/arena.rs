//! A launch's memory on the GPU. It is one allocation, since a small launch is otherwise mostly calls to the driver.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DriverError};
use refcube_ir::{Argument, Buffer, Bytes, Launch};

/// Up to this many bytes cross to the GPU and back as one.
const MOST_STAGED: usize = 1 << 20;
const ALIGNMENT: usize = 256;

pub struct Arena {
    memory: CudaSlice<u8>,
    /// Of each argument, and then of the metadata.
    places: Vec<Range<usize>>,
    /// A copy of the memory, or empty if that is large.
    staged: Vec<u8>,
}

impl Arena {
    pub fn upload(
        stream: &Arc<CudaStream>,
        launch: &Launch<'_>,
        metadata: &[u8],
    ) -> Result<Self, DriverError> {
        let buffers = launch
            .arguments
            .iter()
            .map(|(_, it)| if let Argument::Buffer(it) = it { it.bytes.get() } else { &[] });
        let (parts, mut end) = (buffers.chain([metadata]), 0);
        let place = |bytes: &[u8]| {
            let start = usize::next_multiple_of(end, ALIGNMENT);
            end = start + bytes.len();
            start..end
        };
        let places: Vec<_> = parts.clone().map(place).collect();
        let (mut memory, mut staged) =
            (stream.alloc_zeros(end)?, vec![0; if end <= MOST_STAGED { end } else { 0 }]);
        for (bytes, place) in parts.zip(&places).filter(|(bytes, _)| !bytes.is_empty()) {
            match staged.get_mut(place.clone()) {
                Some(room) => room.copy_from_slice(bytes),
                None => stream.memcpy_htod(bytes, &mut memory.slice_mut(place.clone()))?,
            }
        }
        if !staged.is_empty() {
            stream.memcpy_htod(&staged, &mut memory)?;
        }
        stream.synchronize()?;
        Ok(Self { memory, places, staged })
    }

    /// Of the argument at `position`. After the last comes the metadata.
    pub fn address(&self, position: usize) -> u64 {
        self.memory.device_ptr(self.memory.stream()).0 + self.places[position].start as u64
    }

    pub fn download(self, launch: &mut Launch<'_>) -> Result<(), DriverError> {
        let Self { memory, places, mut staged } = self;
        let stream = memory.stream();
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
        stream.synchronize()
    }
}
