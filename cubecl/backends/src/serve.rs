//! A runtime behind refcube's child-process protocol.

use std::io;

use cubecl_core::ExecutionMode;
use cubecl_server::config::compilation::F16Evaluation;
use cubecl_server::config::{CubeClRuntimeConfig, RuntimeConfig};
use refcube_conformance::protocol;
use refcube_cubecl::export::CubeclBackend;
use refcube_ir::{Backend, Error};

use crate::{capabilities, runtimes};

pub fn main(runtime: &str, mode: ExecutionMode) -> Result<bool, String> {
    let mut config = CubeClRuntimeConfig::default().override_from_env();
    // By default the CPU runtime may keep f16 values in f32, for which it states no bound.
    config.compilation.f16_evaluation = Some(F16Evaluation::PerOperation);
    CubeClRuntimeConfig::set(config);

    let declare = |device: &mut _| capabilities::declare(runtime, device);
    let backend = runtimes::open(runtime).map(|client| CubeclBackend::new(client, mode).declaring(declare));
    // CubeCL catches a panic in its compilers, and the launch then seems to succeed. Answer for it, and end.
    std::panic::set_hook(Box::new(|panic| {
        let refusal = Err(Error::failed(panic.to_string()));
        _ = protocol::serve(refusal, &b"\n"[..], io::stdout());
        std::process::exit(1);
    }));
    let backend = backend.as_ref().map(|it| it as &dyn Backend).map_err(Error::unsupported);
    protocol::serve(backend, io::stdin().lock(), io::stdout()).map(|()| true).map_err(|why| why.to_string())
}
