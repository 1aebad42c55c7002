//! Array files.

mod npy;
mod safetensors;

use std::path::Path;

use refcube_ir::{ElemType, Error, Tensor};

use crate::document::{file_error, has_extension};

/// What is wrong with a file, whose path goes before it.
type Cause = Box<dyn std::error::Error>;

pub fn is_array_file(path: impl AsRef<Path>) -> bool {
    ["npy", "safetensors"].iter().any(|extension| has_extension(path.as_ref(), extension))
}

/// The type in a file for elements of `elem`: the same, else f32 where that is how they lie, else raw bits.
fn stored_type<T>(elem: ElemType, types: &[(ElemType, T)]) -> &(ElemType, T) {
    let stand_in =
        if matches!(elem, ElemType::TF32 | ElemType::Flex32) { ElemType::F32 } else { elem.bits_type() };
    let find = |wanted| types.iter().find(|(known, _)| *known == wanted);
    find(elem).or(find(stand_in)).expect("every format has f32 and the unsigned integers")
}

pub fn check_name(path: &Path) -> Result<(), Error> {
    is_array_file(path)
        .then_some(())
        .ok_or_else(|| file_error(path, "an array file ends in .npy or .safetensors"))
}

/// The array for the parameter `name`, whose elements are `elem`.
pub fn read(path: &Path, name: &str, elem: ElemType) -> Result<Tensor, Error> {
    check_name(path)?;
    let read = if has_extension(path, "npy") { npy::read } else { safetensors::read };
    read(path, name, elem).map_err(|why| file_error(path, why))
}

pub fn write(path: &Path, name: &str, tensor: &Tensor) -> Result<(), Error> {
    match has_extension(path, "npy") {
        true => npy::write(path, tensor).map_err(|why| file_error(path, why)),
        false => safetensors::write(path, name, tensor).map_err(|why| file_error(path, why)),
    }
}

fn wrong_type(found: &dyn std::fmt::Display, name: &str, elem: ElemType, stored: ElemType) -> Cause {
    let how = if stored == elem { String::new() } else { format!(", which this format stores as {stored}") };
    format!("it holds {found}, but `{name}` takes {elem}{how}").into()
}
