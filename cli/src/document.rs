//! Reads kernels from files, and makes the values of their launches.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use refcube_ir::{Backend, Case, Document, Error, Module, Values, Verified, VerifiedKernel, limits};

use crate::array;

pub fn file_error(path: &Path, cause: impl Display) -> Error {
    Error::invalid(format!("{}: {cause}", path.display()))
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    std::fs::write(path, contents).map_err(|why| file_error(path, why))
}

/// Before work whose result would then have nowhere to go.
pub fn check_folder_of(path: &Path) -> Result<(), Error> {
    match path.parent() {
        Some(folder) if folder != Path::new("") && !folder.is_dir() => {
            Err(file_error(folder, "there is no such folder"))
        }
        _ => Ok(()),
    }
}

/// The kernel of a file for which none was named.
pub fn only_kernel<'a>(path: &Path, module: &'a Verified) -> Result<VerifiedKernel<'a>, Error> {
    let names: Vec<&str> = module.kernels.iter().map(|kernel| &*kernel.name).collect();
    match *names {
        [only] => module.kernel(only),
        [] => Err(file_error(path, "there is no kernel")),
        _ => Err(file_error(path, format!("choose a kernel with --kernel: {}", names.join(", ")))),
    }
}

/// A file of kernels, not yet parsed.
pub struct KernelFile {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl KernelFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        let most = limits::SOURCE_BYTES;
        File::open(path)
            .and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes))
            .map_err(|why| file_error(path, why))?;
        match bytes.len() <= most {
            true => Ok(Self { path: path.into(), bytes }),
            false => Err(file_error(path, format!("a file of kernels has at most {most} bytes"))),
        }
    }

    /// `.json` and `.postcard` are stored modules; anything else is text.
    pub fn parse(&self) -> Result<Document, Error> {
        let text = || {
            str::from_utf8(&self.bytes).map_err(|why| {
                let line = 1 + self.bytes[..why.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
                file_error(&self.path, format!("line {line} is not UTF-8; save the file as UTF-8"))
            })
        };
        let module = if has_extension(&self.path, "json") {
            Module::from_json(text()?)
        } else if has_extension(&self.path, "postcard") {
            Module::from_postcard(&self.bytes)
        } else {
            return Document::parse(&self.path.to_string_lossy(), text()?);
        };
        Ok(Document {
            module: module.map_err(|why| file_error(&self.path, why.message()))?,
            cases: Vec::new(),
        })
    }

    /// Makes the arguments of `case`. Its paths start at this file's folder.
    pub fn values(
        &self,
        backend: &dyn Backend,
        kernel: VerifiedKernel<'_>,
        case: &Case,
    ) -> Result<Values, Error> {
        let device = backend.device();
        device.check_grid(case.cubes, case.cube_dim, case.plane_dim.unwrap_or(device.plane_dim))?;
        let folder = self.path.parent().unwrap_or(Path::new(""));
        case.values(&kernel, |path, name, elem| array::read(&folder.join(path), name, elem))
    }
}
