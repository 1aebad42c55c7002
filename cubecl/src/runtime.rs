//! How CubeCL finds a client.

use std::sync::atomic::{AtomicU16, Ordering};

use cubecl_core::client::Client;
use cubecl_core::device::{Device, DeviceId};
use cubecl_core::zspace::striding::has_contiguous_row_major_strides;
use cubecl_core::zspace::{Shape, Strides};
use cubecl_ir::TargetProperties;
use cubecl_server::runtime::Runtime;
use refcube_ir::Error;

use crate::server::RefcubeServer;
use crate::{RefcubeDevice, Settings, device};

/// The runtime. Its one device has the settings of [`Settings::from_env`], and if those are wrong, every launch
/// fails with the reason.
#[derive(Clone, Debug)]
pub struct RefcubeRuntime;

impl Runtime for RefcubeRuntime {
    type Server = RefcubeServer;
    type Device = RefcubeDevice;

    fn can_read_tensor(shape: &Shape, strides: &Strides) -> bool {
        shape.is_empty() || has_contiguous_row_major_strides(shape, strides)
    }

    fn target_properties() -> TargetProperties {
        device::target_properties()
    }

    fn enumerate_devices(_: u16) -> Vec<DeviceId> {
        vec![RefcubeDevice.to_id()]
    }
}

impl Settings {
    /// The client of a new device with these settings and memory of its own.
    pub fn client(self) -> Result<Client, Error> {
        static DEVICES: AtomicU16 = AtomicU16::new(1);
        let settings = self.checked()?;
        let index_id = DEVICES.try_update(Ordering::Relaxed, Ordering::Relaxed, |count| count.checked_add(1));
        let index_id =
            index_id.map_err(|most| Error::invalid(format!("a process has at most {most} devices")))?;
        let id = DeviceId { index_id, ..RefcubeDevice.to_id() };
        Ok(Client::init(id, RefcubeServer::new(id, Ok(settings))))
    }
}
