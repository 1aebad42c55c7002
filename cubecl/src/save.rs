//! Writes a launch to a file for `refcube run`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use refcube_ir::{
    Argument, Case, Data, Document, Error, Fill, Given, Launch, Outcome, Tensor, Values, Verified,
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
                let mut tensor = Tensor::from_bytes(buffer.elem, &[bytes.len() / buffer.elem.size()], bytes)?;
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

fn data(given: &Given) -> Data {
    match given {
        Given::Scalar(value) => Data::List(vec![value.bits]),
        Given::Alias(of, elements) => Data::Alias(of.clone(), elements.clone()),
        Given::Tensor(tensor) if (0..tensor.len()).all(|at| tensor.is_unwritten(at)) => {
            Data::Fill(Fill::Uninit, vec![tensor.len()])
        }
        Given::Tensor(tensor) => {
            Data::Partial((0..tensor.len()).map(|at| tensor.get(at).map(|it| it.bits)).collect())
        }
    }
}

/// Saves a launch under its kernel's name and a hash of both.
pub fn write(directory: &Path, module: &Verified, inputs: &Values) -> Result<(), Error> {
    let name = &module.kernels[0].name;
    let case = Case {
        cubes: inputs.cubes,
        cube_dim: inputs.cube_dim,
        plane_dim: inputs.plane_dim,
        arguments: inputs.arguments.iter().map(|(name, given)| (name.clone(), data(given))).collect(),
        ..Case::new(name)
    };
    let text = Document { module: module.clone(), cases: vec![case] }.to_string();
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let path = directory.join(format!("{name}-{:08x}.cube", hasher.finish() as u32));
    let written = std::fs::create_dir_all(directory).and_then(|()| std::fs::write(&path, text));
    written.map_err(|why| Error::invalid(format!("cannot write {}: {why}", path.display())))
}
