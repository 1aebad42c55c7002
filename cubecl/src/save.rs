//! Writes a launch to files: a `.cube` for `refcube run`, and a `.json` for `refcube replay`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use refcube_conformance::artifact::Replay;
use refcube_ir::{
    Argument, Case, Data, DeviceInfo, Document, Error, Fill, Given, Launch, Location, Outcome, Tensor,
    Values, Verified,
};

use crate::Save;

/// A kernel's launches so far.
#[derive(Default)]
pub struct Tally {
    launches: AtomicU64,
    had_fault: AtomicBool,
}

impl Tally {
    /// Counts a launch, and says whether to save it.
    pub fn admits(&self, save: &Save, outcome: &Outcome) -> bool {
        let is_first_fault = outcome.has_fault() && !self.had_fault.swap(true, Relaxed);
        self.launches.fetch_add(1, Relaxed) < save.launches || is_first_fault
    }
}

/// The arguments as they are now.
pub fn copy(launch: &Launch<'_>) -> Result<Values, Error> {
    let copy = |(name, argument): &(&str, Argument<'_>)| {
        let given = match argument {
            Argument::Scalar(value) => Given::Scalar(*value),
            Argument::Alias { of, elements } => Given::Alias(of.to_string(), elements.clone()),
            Argument::Buffer(buffer) => {
                let bytes = buffer.bytes.get();
                let mut tensor = Tensor::zeros(buffer.elem, &[bytes.len() / buffer.elem.size()])?;
                tensor.bytes_mut().copy_from_slice(bytes);
                if let Some((own, lent)) = tensor.buffer().unwritten.zip(buffer.unwritten.as_deref()) {
                    own.clone_from(lent);
                }
                Given::Tensor(tensor)
            }
        };
        Ok((name.to_string(), given))
    };
    let arguments = launch.arguments.iter().map(copy).collect::<Result<_, _>>()?;
    Ok(Values { cubes: launch.cubes, cube_dim: launch.cube_dim, plane_dim: launch.plane_dim, arguments })
}

/// Text has no way to say that only a part of a buffer is unwritten.
fn data(given: &Given) -> Data {
    match given {
        Given::Scalar(value) => Data::List(vec![value.bits]),
        Given::Alias(of, elements) => Data::Alias(of.clone(), elements.clone()),
        Given::Tensor(tensor) if (0..tensor.len()).all(|at| tensor.is_unwritten(at)) => {
            Data::Fill(Fill::Uninit, vec![tensor.len()])
        }
        Given::Tensor(tensor) => Data::List(tensor.values().map(|value| value.bits).collect()),
    }
}

/// Saves the launch that turned `inputs` into `ended`, under the kernel's name and a hash of both.
pub fn write(
    directory: &Path,
    device: &DeviceInfo,
    module: &Verified,
    mut inputs: Values,
    ended: &Launch<'_>,
    outcome: &Outcome,
) -> Result<(), Error> {
    let kernel = module.kernel(&module.kernels[0].name)?;
    let case = Case {
        name: String::new(),
        kernel: kernel.name.clone(),
        cubes: inputs.cubes,
        cube_dim: inputs.cube_dim,
        plane_dim: inputs.plane_dim,
        arguments: inputs.arguments.iter().map(|(name, given)| (name.clone(), data(given))).collect(),
        expectations: Vec::new(),
        location: Location::default(),
    };
    let text = Document { module: module.clone(), cases: vec![case] }.to_string();
    let replay = Replay::record(device, kernel, &mut inputs, &mut copy(ended)?, &outcome.printed).to_json();
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    [("cube", text), ("json", replay)].into_iter().try_for_each(|(extension, content)| {
        let path = directory.join(format!("{}-{:08x}.{extension}", kernel.name, hasher.finish() as u32));
        let written = std::fs::create_dir_all(directory).and_then(|()| std::fs::write(&path, content));
        written.map_err(|why| Error::invalid(format!("cannot write {}: {why}", path.display())))
    })
}
