//! `refcube run`.

mod artifacts;
mod inspection;
mod report;

use std::path::{Path, PathBuf};
use std::time::Instant;

use refcube_conformance::agreement::{Comparison, Reference};
use refcube_conformance::launch_guarded;
use refcube_ir::{Backend, Case, Document, Error, Outcome, Prepared, Values, VerifiedKernel};

use self::artifacts::Artifacts;
use self::inspection::Inspection;
use self::report::{Report, print_text};
use crate::backend::{BackendArguments, Bound};
use crate::document::{KernelFile, check_folder_of, file_error, only_kernel};
use crate::output::{Numbers, complain, print_json};
use crate::{array, value};

#[derive(clap::Args)]
pub struct Arguments {
    /// A `.cube` file, or a module stored as `.json` or `.postcard`
    file: PathBuf,

    /// A number, a list `1,2,3`, `zeros:N`, `range:N`, `random:N`, `uninit:N`, `alias:NAME`, or a `.npy` or
    /// `.safetensors` file. Each replaces that part of the file's own launch
    #[arg(value_name = "NAME=VALUE", value_parser = value::split)]
    values: Vec<(String, String)>,

    /// Which kernel, where the file has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,

    /// Which of the file's named launches; else the kernel's first
    #[arg(long, value_name = "NAME")]
    launch: Option<String>,

    /// Cubes along each axis; Y and Z default to 1
    #[arg(long, value_name = "X,Y,Z", value_parser = value::dims)]
    cubes: Option<[u32; 3]>,

    /// Units along each axis of a cube; Y and Z default to 1
    #[arg(long, value_name = "X,Y,Z", value_parser = value::dims)]
    cube_dim: Option<[u32; 3]>,

    /// Units in a plane, 1 to 64 [default: 32]
    #[arg(long, value_name = "N")]
    plane_dim: Option<u32>,

    /// Write a buffer to a `.npy` or `.safetensors` file, and leave it out of the output
    #[arg(long, value_name = "NAME=FILE", value_parser = value::split)]
    save: Vec<(String, String)>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    backend: BackendArguments,

    #[command(flatten)]
    inspection: Inspection,

    #[command(flatten)]
    bound: Bound,

    /// Run on this backend too, and show where the two differ
    #[arg(long, value_name = "B", help_heading = "Comparing backends")]
    against: Option<String>,

    #[command(flatten)]
    artifacts: Artifacts,
}

pub fn main(arguments: &Arguments) -> Result<bool, Error> {
    let backend = arguments.backend.open()?;
    let against = arguments.against.as_ref().map(|name| arguments.backend.open_named(name)).transpose()?;
    let file = KernelFile::read(&arguments.file)?;
    let start = Instant::now();
    let document = file.parse()?;
    let (kernel, own) = arguments.choose(&document)?;
    let prepared = backend.prepare(kernel)?;
    let mut report = Report { prepare_seconds: start.elapsed().as_secs_f64(), ..Report::default() };

    let mut case = arguments.case(kernel, own)?;
    case.plane_dim.get_or_insert(against.as_ref().unwrap_or(&backend).device().plane_dim);
    let is_own = arguments.values.is_empty()
        && (arguments.cubes, arguments.cube_dim, arguments.plane_dim) == (None, None, None);
    let at_case =
        |error: Error| if is_own { error.at(&document.module.sources, case.location) } else { error };
    let mut values = file.values(&*backend, kernel, &case).map_err(at_case)?;
    arguments.save.iter().try_for_each(|(name, path)| check_saved(&values, name, Path::new(path)))?;
    arguments.artifacts.paths().try_for_each(check_folder_of)?;
    let options = arguments.backend.options();
    let warnings = arguments.inspection.run(options, kernel, &values, arguments.json, &mut report)?;
    let inputs = (against.is_some() || arguments.artifacts.paths().count() > 0).then(|| values.clone());

    // Only a launch that the interpreter has finished without a fault goes to any other backend.
    let capabilities: Vec<_> =
        [&backend].into_iter().chain(&against).map(|it| &it.device().capabilities).collect();
    let reference = (!arguments.backend.is_interpreter() || against.is_some())
        .then(|| Reference::new(options, kernel, &values, &capabilities, arguments.bound.terms()))
        .transpose()?;
    let is_withheld = reference.as_ref().is_some_and(|reference| reference.outcome.has_fault());
    let start = Instant::now();
    let outcome = launch(&*prepared, kernel, &mut values, reference.as_ref()).map_err(at_case)?;
    report.run_seconds = start.elapsed().as_secs_f64();

    let mut written = Ok(());
    if is_withheld {
        complain(&"the kernel has a fault, so it ran on the interpreter alone\n");
    } else if let Some(inputs) = inputs {
        let other = against.as_deref().zip(reference.as_ref());
        report.comparison = other
            .map(|(other, reference)| compare(other, kernel, &inputs, reference, &values, &outcome))
            .transpose()?;
        written =
            arguments.artifacts.write(&*backend, options, kernel, inputs, &mut values, &outcome.printed);
    }
    let passed = !outcome.has_fault() && !report.comparison.as_ref().is_some_and(Comparison::is_mismatch);
    (report.findings, report.printed) = ([outcome.findings, warnings].concat(), outcome.printed);
    let outputs: Vec<_> = values.outputs(kernel.get()).collect();
    let is_saved = |name: &str| arguments.save.iter().any(|(saved, _)| saved == name);
    for &(name, tensor) in &outputs {
        let runs: Vec<_> = tensor.unwritten().iter().map(|run| [run.start, run.end]).collect();
        report.unwritten.extend((!runs.is_empty()).then_some((name, runs)));
        report.outputs.extend((!is_saved(name)).then_some((name, Numbers(tensor))));
    }
    let save = |(name, path): &(String, String)| {
        values.tensor(name).map_or(Ok(()), |it| array::write(Path::new(path), name, it))
    };
    // A file that cannot be written must not cost the findings too.
    let saved = arguments.save.iter().try_for_each(save);
    if arguments.json { print_json(&report) } else { print_text(&report, &outputs, &case) }?;
    saved.and(written).map(|()| passed)
}

/// With a reference, the findings are its, and where it has a fault so are the values.
fn launch(
    prepared: &dyn Prepared,
    kernel: VerifiedKernel<'_>,
    values: &mut Values,
    reference: Option<&Reference>,
) -> Result<Outcome, Error> {
    let Some(reference) = reference else { return prepared.launch(values.launch()) };
    let mut result = reference.values.clone();
    let mut outcome = reference.outcome.clone();
    if !outcome.has_fault() {
        outcome.printed = launch_guarded(prepared, &kernel, values)?.printed;
        result.copy_bytes_from(values);
    }
    *values = result;
    Ok(outcome)
}

fn compare(
    other: &dyn Backend,
    kernel: VerifiedKernel<'_>,
    inputs: &Values,
    reference: &Reference,
    first: &Values,
    outcome: &Outcome,
) -> Result<Comparison, Error> {
    let mut second = inputs.clone();
    let printed = launch_guarded(&*other.prepare(kernel)?, &kernel, &mut second)?.printed;
    Ok(reference.compare_with(first, &outcome.printed, &second, &printed))
}

impl Arguments {
    fn choose<'a>(&self, document: &'a Document) -> Result<(VerifiedKernel<'a>, Option<&'a Case>), Error> {
        let is_wanted = |case: &&Case| {
            self.launch.as_ref().is_none_or(|name| *name == case.name)
                && self.kernel.as_ref().is_none_or(|name| *name == case.kernel)
        };
        let cases: Vec<&Case> = document.cases.iter().filter(is_wanted).collect();
        if let (Some(name), true) = (&self.launch, cases.is_empty()) {
            return Err(file_error(&self.file, format!("there is no launch named \"{name}\"")));
        }
        let kernel = match (&self.kernel, cases.first()) {
            (Some(name), _) => document.module.kernel(name),
            (_, Some(first)) if cases.iter().all(|case| case.kernel == first.kernel) => {
                document.module.kernel(&first.kernel)
            }
            _ => only_kernel(&self.file, &document.module),
        };
        Ok((kernel?, cases.first().copied()))
    }

    /// The file's own launch, with the command line over it.
    fn case(&self, kernel: VerifiedKernel<'_>, own: Option<&Case>) -> Result<Case, Error> {
        let mut case = own.cloned().unwrap_or_else(|| Case::new(&kernel.name));
        case.cubes = self.cubes.unwrap_or(case.cubes);
        case.cube_dim = self.cube_dim.unwrap_or(case.cube_dim);
        case.plane_dim = self.plane_dim.or(case.plane_dim);
        for (position, (name, text)) in self.values.iter().enumerate() {
            if self.values[..position].iter().any(|(earlier, _)| earlier == name) {
                return Err(Error::invalid(format!("`{name}` is given twice")));
            }
            case.arguments.push((name.clone(), value::data(&kernel, name, text)?));
        }
        let is_missing = |(name, _): &(&str, _)| case.arguments.iter().all(|(given, _)| given != name);
        match kernel.params().find(is_missing) {
            Some((name, param)) if own.is_none() => Err(Error::invalid(format!(
                "`{}` needs a value for its parameter `{name}`: add `{name}=VALUE`, with {}",
                kernel.name,
                value::forms(param)
            ))),
            _ => Ok(case),
        }
    }
}

/// Before the launch, which may be long.
fn check_saved(values: &Values, name: &str, path: &Path) -> Result<(), Error> {
    match values.tensor(name) {
        None => Err(Error::invalid(format!("cannot save `{name}`: it is no buffer of its own"))),
        Some(_) => array::check_name(path).and_then(|()| check_folder_of(path)),
    }
}
