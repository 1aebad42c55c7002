#![no_main]

use std::sync::LazyLock;

use refcube_conformance::generate::Generator;
use refcube_gpu::Cuda;
use refcube_ir::Backend;

static GPU: LazyLock<(Cuda, Generator)> = LazyLock::new(|| {
    let cuda = Cuda::new().expect("this target needs a GPU");
    let generator = Generator::new(cuda.device(), Default::default()).expect("CUDA has every op");
    (cuda, generator)
});

libfuzzer_sys::fuzz_target!(init: refcube_fuzz::save_failures(), |bytes: &[u8]| {
    refcube_conformance::targets::backend(&GPU.0, &GPU.1, bytes)
});
