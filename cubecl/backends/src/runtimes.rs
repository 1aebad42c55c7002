//! The runtimes that this build has.

use cubecl_core::prelude::Client;
use cubecl_server::runtime::Runtime;

fn client<R: Runtime>() -> Client {
    R::client(&Default::default())
}

type Entry = (&'static str, fn() -> Client);
const ALL: &[Entry] = &[
    ("refcube", client::<refcube_cubecl::RefcubeRuntime>),
    #[cfg(feature = "wgpu")]
    ("wgpu", client::<cubecl_wgpu::WgpuRuntime>),
    #[cfg(feature = "cpu")]
    ("cpu", client::<cubecl_cpu::CpuRuntime>),
    // cubecl-cuda chooses its compiler when it is built.
    #[cfg(feature = "cuda")]
    (if cfg!(feature = "cuda-cpp") { "cuda-cpp" } else { "cuda" }, client::<cubecl_cuda::CudaRuntime>),
];

pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|(name, _)| *name).collect()
}

pub fn open(name: &str) -> Result<Client, String> {
    let Some((_, client)) = ALL.iter().find(|(known, _)| *known == name) else {
        return Err(format!("this build has no runtime `{name}`; it has: {}", names().join(", ")));
    };
    // A runtime panics where its device or driver is absent.
    std::panic::catch_unwind(client).map_err(|_| format!("the runtime `{name}` found no device to run on"))
}
