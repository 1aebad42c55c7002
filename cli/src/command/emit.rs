//! `refcube emit`.

use std::io::Write;
use std::path::PathBuf;

use refcube_interp::{Checks, Interpreter, Options};
use refcube_ir::{Case, Document, Error, Launch, VerifiedKernel};

use crate::document::{KernelFile, only_kernel};
use crate::output::{complain, count, print};
use crate::value;

/// The cube whose memory is reported where nothing names one.
const UNLAUNCHED: [u32; 3] = [64, 1, 1];

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Cuda,
    Json,
    Postcard,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A `.cube` file, or a module stored as `.json` or `.postcard`
    file: PathBuf,

    /// Which kernel. CUDA takes one; a stored form has all unless one is named
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,

    #[arg(long, value_enum, default_value_t = Format::Cuda)]
    format: Format,

    /// For postcard, report the memory for cubes of these units [default: those of the file's launches, else 64]
    #[arg(long, value_name = "X,Y,Z", value_parser = value::dims)]
    cube_dim: Option<[u32; 3]>,
}

pub fn main(arguments: &Arguments) -> Result<bool, Error> {
    let Document { mut module, cases } = KernelFile::read(&arguments.file)?.parse()?;
    if let Some(name) = &arguments.kernel {
        module = module.kernel(name)?.isolate();
    }
    let bytes = match arguments.format {
        Format::Cuda => refcube_gpu::emit(only_kernel(&arguments.file, &module)?).source.into_bytes(),
        Format::Json => (module.to_json() + "\n").into_bytes(),
        Format::Postcard => {
            module.kernels().try_for_each(|kernel| report_memory(kernel, &cases, arguments.cube_dim))?;
            module.to_postcard()
        }
    };
    print(|out| out.write_all(&bytes)).map(|()| true)
}

/// Says on standard error what heap each of the kernel's launches needs.
fn report_memory(
    kernel: VerifiedKernel<'_>,
    cases: &[Case],
    cube_dim: Option<[u32; 3]>,
) -> Result<(), Error> {
    let mut cases: Vec<Case> = cases.iter().filter(|case| case.kernel == kernel.name).cloned().collect();
    if cases.is_empty() {
        cases.push(Case { cube_dim: UNLAUNCHED, ..Case::new(&kernel.name) });
    }
    let [bounds, all] = [Checks::Bounds, Checks::All]
        .map(|checks| Interpreter::new(Options { checks, ..Options::default() }).load(kernel));
    let mut lines = Vec::new();
    for case in cases {
        let launch = Launch {
            plane_dim: case.plane_dim,
            ..Launch::new(case.cubes, cube_dim.unwrap_or(case.cube_dim))
        };
        let line = match (&bounds, &all) {
            (Ok(bounds), Ok(all)) => {
                let (bounds, all) = (bounds.memory_needed(&launch)?, all.memory_needed(&launch)?);
                let units = count(launch.cube_dim.iter().product::<u32>(), "unit");
                format!("in cubes of {units} needs {bounds} bytes of heap, or at least {all} with checks")
            }
            // Another backend may still take it.
            (Err(refusal), _) | (_, Err(refusal)) => {
                format!("cannot run on the interpreter: {}", refusal.message())
            }
        };
        if !lines.contains(&line) {
            complain(&format_args!("`{}` {line}", kernel.name));
            lines.push(line);
        }
    }
    Ok(())
}
