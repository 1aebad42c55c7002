//! `pack N FILE` writes a [`suite::sample`] with a stride of N.

use std::collections::BTreeSet;
use std::error::Error;
use std::{env, fs};

// A dependency only so that one build gives the C library too.
use refcube_capi as _;
use refcube_conformance::suite::{self, sweep};
use refcube_ir::{ElemType, StorageType};
use refcube_targets::PackedCase;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [stride, path] = &*arguments else { return Err("usage: pack N FILE".into()) };
    let stride: std::num::NonZeroUsize = stride.parse()?;

    let atomics = ElemType::ALL
        .map(StorageType::Atomic)
        .into_iter()
        .filter(|&it| refcube_ir::Type::from(it).check().is_ok());
    let mut missing: BTreeSet<StorageType> = sweep::storage_types().into_iter().chain(atomics).collect();
    let (types, mut count, mut bytes) = (missing.len(), 0, Vec::new());
    for entry in suite::sample(suite::entries(), stride) {
        let document = entry.document(32)?;
        let (case, kernel) = (&document.cases[0], document.module.kernel(&document.cases[0].kernel)?);
        let values = case.values(&kernel, |path, _, _| {
            Err(refcube_ir::Error::invalid(format!("the suite has no file {path}")))
        })?;
        kernel.params().for_each(|(_, param)| _ = missing.remove(&param.ty.storage()));
        bytes.extend(PackedCase::new(&entry.name, kernel, values).to_bytes());
        count += 1;
    }
    if !missing.is_empty() {
        return Err(format!("no case has {missing:?}").into());
    }
    fs::write(path, bytes)?;
    println!("packed {count} cases, with all {types} storage types");
    Ok(())
}
