//! Launches through a CubeCL client.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cubecl_core::future::block_on;
use cubecl_core::prelude::*;
use cubecl_core::server::Handle;
use cubecl_ir::settings::Dim3;
use refcube_ir::{
    Argument, Backend, Binding, Buffer, Bytes, DeviceInfo, ElemType, Error, Interface, Launch, Op, Outcome,
    Prepared, VariableKind, Verified, VerifiedKernel,
};

use super::arguments::{Plan, Resource, Source};
use super::device::describe;
use super::kernel::Exported;
use super::types::stored;
use crate::counterparts::their_elem;

/// A CubeCL client as a [`Backend`].
#[derive(Clone)]
pub struct CubeclBackend {
    client: Client,
    mode: ExecutionMode,
    device: Arc<DeviceInfo>,
}

impl CubeclBackend {
    /// It declares the types, ops and limits that the client does, and exact arithmetic.
    pub fn new(client: Client, mode: ExecutionMode) -> Self {
        Self { device: Arc::new(describe(&client)), client, mode }
    }

    /// Changes what it declares, to say how else its runtime's specification lets it differ.
    pub fn declaring(mut self, change: impl FnOnce(&mut DeviceInfo)) -> Self {
        change(Arc::make_mut(&mut self.device));
        self
    }
}

impl Backend for CubeclBackend {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn prepare(&self, kernel: VerifiedKernel<'_>) -> Result<Box<dyn Prepared>, Error> {
        static KERNELS: AtomicU64 = AtomicU64::new(0);
        self.device.check_kernel(kernel)?;
        let (module, number) = (Arc::new(kernel.isolate()), KERNELS.fetch_add(1, Ordering::Relaxed));
        Ok(Box::new(Ready { backend: self.clone(), module, number }))
    }
}

/// CubeCL compiles for a cube's dims, so most of the work waits for a launch.
struct Ready {
    backend: CubeclBackend,
    module: Arc<Verified>,
    number: u64,
}

/// A kernel that did not compile has left the device sound, so it counts as refused and the client can go on.
fn failure(message: &str) -> Error {
    match message.split_once("caused the compilation to fail") {
        Some((_, why)) => Error::unsupported(why.trim_start().trim_start_matches("Caused by:").trim()),
        None => Error::failed(message),
    }
}

impl Ready {
    /// Uploads `buffer` with its guard bands, and gives the kernel what lies between them.
    fn upload(&self, launcher: &mut KernelLauncher, resource: &Resource, buffer: &Buffer<'_>) -> Handle {
        let (client, item, bytes) = (&self.backend.client, stored(resource.item), buffer.bytes.get());
        let growth = item.size() / resource.item.size();
        let whole = match growth {
            1 => client.create_from_slice(bytes),
            _ => client
                .create_from_slice(u32::as_bytes(&bytes.iter().map(|&it| it.into()).collect::<Vec<_>>())),
        };
        let margin = (buffer.array().start * growth) as u64;
        let array = whole.clone().offset_start(margin).offset_end(margin);
        #[allow(
            unsafe_code,
            reason = "CubeCL takes a length and a shape on trust, and `bind` has checked these"
        )]
        match &resource.axes {
            Some(axes) => {
                let (shape, strides): (Vec<_>, Vec<_>) =
                    axes.iter().map(|&(extent, stride)| (extent as usize, stride as usize)).unzip();
                let tensor = unsafe { TensorArg::from_raw_parts(array, strides.into(), shape.into()) };
                launcher.register_tensor(tensor, item.size());
            }
            None => {
                let length = buffer.array().len() / resource.item.size();
                launcher.register_buffer(unsafe { BufferArg::from_raw_parts(array, length) }, item.size());
            }
        }
        whole
    }

    fn download(&self, handle: Handle, resource: &Resource, buffer: &mut Buffer<'_>) -> Result<(), Error> {
        let found = self.backend.client.read_one(handle).map_err(|why| failure(&why.to_string()))?;
        let Bytes::Writable(bytes) = &mut buffer.bytes else { return Ok(()) };
        let growth = stored(resource.item).size() / resource.item.size();
        if found.len() != bytes.len() * growth {
            return Err(Error::failed(format!("a buffer came back with {} bytes", found.len())));
        }
        bytes.iter_mut().zip(found.iter().step_by(growth)).for_each(|(byte, found)| *byte = *found);
        Ok(())
    }
}

impl Prepared for Ready {
    fn launch(&self, mut launch: Launch<'_>) -> Result<Outcome, Error> {
        let (CubeclBackend { client, mode, device }, kernel) = (&self.backend, &self.module.kernels[0]);
        let bindings = Interface::of(kernel).bind(&launch, device)?;
        let plan = Plan::new(kernel, &bindings, &launch)?;
        // No buffer on a device without wide addresses needs them.
        let is_wide =
            kernel.index_type == ElemType::U64 && client.features().supports_address(AddressType::U64);
        let address_type = if is_wide { AddressType::U64 } else { AddressType::U32 };
        let [x, y, z] = launch.cube_dim;
        let settings =
            KernelSettings::new(Dim3::new_3d(x, y, z), *mode, address_type).kernel_name("exported");

        let (mut launcher, mut handles) = (KernelLauncher::new(settings.clone()), Vec::new());
        for resource in &plan.resources {
            if let (_, Argument::Buffer(buffer)) = &launch.arguments[resource.argument] {
                handles.push(self.upload(&mut launcher, resource, buffer));
            }
        }
        for ((param, binding), source) in kernel.body.arguments.iter().zip(&bindings).zip(&plan.sources) {
            if let (Binding::Scalar(bits), Source::Scalar) = (binding, source) {
                let ty = stored(param.ty);
                launcher.register_scalar_raw(&bits.to_le_bytes()[..ty.size()], their_elem(ty.elem()));
            }
            if matches!(param.kind, VariableKind::GlobalOutputArray(_)) {
                launch.assume_written(binding);
            }
        }
        if plan.needs_filler() {
            launcher.register_scalar(0u32);
        }
        let (resources, [x, y, z]) = (plan.resources.clone(), launch.cubes);
        let properties = (client.properties_shared(), client.target_properties_shared());
        let nominal_plane_dim = (!device.ops.contains(&Op::PlaneElect)).then_some(device.plane_dim);
        let exported = Exported {
            module: self.module.clone(),
            number: self.number,
            plan,
            settings,
            nominal_plane_dim,
            properties,
        };
        launcher.launch(CubeCount::Static(x, y, z), exported, client);

        // With nothing to read, a crash of the compiler would be laid to the next launch.
        if resources.is_empty() {
            block_on(client.sync()).map_err(|why| failure(&why.to_string()))?;
        }
        for (resource, handle) in resources.iter().zip(handles) {
            if let (_, Argument::Buffer(buffer)) = &mut launch.arguments[resource.argument] {
                self.download(handle, resource, buffer)?;
            }
        }
        Ok(Outcome::default())
    }
}
