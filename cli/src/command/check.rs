//! `refcube check`.

use std::io::Write;
use std::path::PathBuf;

use refcube_interp::Interpreter;
use refcube_ir::{Backend, Error};

use crate::document::KernelFile;
use crate::output::{count, print};

#[derive(clap::Args)]
pub struct Arguments {
    /// `.cube` files, or modules stored as `.json` or `.postcard`
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// Print each file as the IR sees it, one op a line
    #[arg(long)]
    print: bool,
}

pub fn main(arguments: &Arguments) -> Result<bool, Error> {
    let interpreter = Interpreter::default();
    let device = interpreter.device();
    for path in &arguments.files {
        let document = KernelFile::read(path)?.parse()?;
        document.module.kernels().try_for_each(|kernel| device.check_kernel(kernel))?;
        for case in &document.cases {
            let checked =
                device.check_grid(case.cubes, case.cube_dim, case.plane_dim.unwrap_or(device.plane_dim));
            checked.map_err(|error| error.at(&document.module.sources, case.location))?;
        }
        print(|out| match arguments.print {
            true => write!(out, "{document}"),
            false => writeln!(
                out,
                "{}: ok, {}",
                path.display(),
                count(document.module.kernels.len() as u64, "kernel")
            ),
        })?;
    }
    Ok(true)
}
