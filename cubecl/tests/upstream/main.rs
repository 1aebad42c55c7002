//! The suites that CubeCL exports for its runtimes, with all checks on.
//!
//! `exceptions.txt` lists each test that has a finding or launches no kernel, and `census` holds it to that.

mod census;
mod exceptions;

use cubecl_core::client::Client;
use cubecl_core::device::DeviceId;
use cubecl_core::ir::TargetProperties;

use cubecl_core::zspace::{Shape, Strides};
use refcube_cubecl::{RefcubeDevice, RefcubeRuntime, Runtime};

/// refcube's runtime, but a test whose kernel has a listed fault gets a device that lets it finish.
#[derive(Clone, Debug)]
pub struct TestRuntime;

impl Runtime for TestRuntime {
    type Server = <RefcubeRuntime as Runtime>::Server;
    type Device = RefcubeDevice;

    fn client(device: &RefcubeDevice) -> Client {
        let lenient = std::thread::current().name().and_then(exceptions::lenient_settings);
        match lenient.filter(|_| std::env::var_os(census::STRICT).is_none()) {
            Some(settings) => settings.client().unwrap(),
            None => RefcubeRuntime::client(device),
        }
    }

    fn can_read_tensor(shape: &Shape, strides: &Strides) -> bool {
        RefcubeRuntime::can_read_tensor(shape, strides)
    }

    fn target_properties() -> TargetProperties {
        RefcubeRuntime::target_properties()
    }

    fn enumerate_devices(type_id: u16) -> Vec<DeviceId> {
        RefcubeRuntime::enumerate_devices(type_id)
    }
}

#[allow(unexpected_cfgs, missing_docs)]
mod suites {
    pub use half::{bf16, f16};

    pub use super::TestRuntime;

    cubecl_core::testgen_all!(f32: [f16, bf16, f32, f64], i32: [i8, i16, i32, i64], u32: [u8, u16, u32, u64]);
    cubecl_std::testgen!();
    cubecl_std::testgen_tensor_identity!([f16, bf16, f32, u32]);
    cubecl_std::testgen_tensor_into_contiguous!();
    cubecl_std::testgen_quantized_view!(f32);
}

/// What CubeCL exports besides, for the runtimes that have these features.
mod extras {
    pub use super::TestRuntime;

    cubecl_core::testgen_launch_dynamic_count!();
    cubecl_core::testgen_complex_core!();
    cubecl_core::testgen_complex_compare!();
    cubecl_core::testgen_complex_math!();
}
