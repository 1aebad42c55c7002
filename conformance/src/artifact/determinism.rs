//! Digests of a launch's inputs and outputs over repeated runs, to diff between machines.

use std::collections::BTreeMap;

use refcube_ir::{Backend, Error, Given, Values, VerifiedKernel};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Artifact, Body};

/// SHA-256 digests, in hexadecimal.
#[derive(Serialize, Deserialize)]
pub struct Determinism {
    /// Of the kernel's printed text.
    pub kernel: String,
    /// Cubes, units in a cube, and the plane size.
    pub grid: ([u32; 3], [u32; 3], u32),
    /// By argument.
    #[serde(rename = "host.upload")]
    pub inputs: BTreeMap<String, String>,
    /// By buffer: each digest that came back, and in how many runs.
    #[serde(rename = "host.download")]
    pub outputs: BTreeMap<String, BTreeMap<String, u32>>,
}

impl Body for Determinism {
    const NAME: &str = "determinism";
}

fn digest(bytes: impl AsRef<[u8]>) -> String {
    base16ct::lower::encode_string(&Sha256::digest(bytes))
}

impl Determinism {
    /// Launches a fresh copy of `inputs` `runs` times.
    pub fn record(
        backend: &dyn Backend,
        kernel: VerifiedKernel<'_>,
        inputs: &Values,
        runs: u32,
    ) -> Result<Artifact<Self>, Error> {
        let of = |given: &Given| match given {
            Given::Scalar(value) => digest(&value.bits.to_le_bytes()[..value.elem.size()]),
            Given::Tensor(tensor) => digest(tensor.bytes()),
            Given::Alias(of, elements) => digest(format!("{of}{elements:?}")),
        };
        let (prepared, mut outputs) = (backend.prepare(kernel)?, BTreeMap::<_, BTreeMap<_, _>>::new());
        for _ in 0..runs {
            let mut values = inputs.clone();
            _ = prepared.launch(values.launch())?;
            for (name, given) in
                values.arguments.into_iter().filter(|(_, given)| matches!(given, Given::Tensor(_)))
            {
                *outputs.entry(name).or_default().entry(of(&given)).or_default() += 1;
            }
        }
        let grid = (inputs.cubes, inputs.cube_dim, inputs.plane_dim.unwrap_or(backend.device().plane_dim));
        let inputs = inputs.arguments.iter().map(|(name, given)| (name.clone(), of(given))).collect();
        Ok(Artifact::new(
            backend.device(),
            Self { kernel: digest(kernel.to_string()), grid, inputs, outputs },
        ))
    }
}
