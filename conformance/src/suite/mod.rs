//! The cases: those written by hand, and a sweep that the op table drives.

pub mod edges;
pub(crate) mod matrices;
pub mod sweep;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use refcube_ir::{Document, Error, Op, StorageType};

use self::sweep::Instance;

const WRITTEN: [(&str, &str); 12] = [
    ("barriers", include_str!("../../cases/barriers.cube")),
    ("control", include_str!("../../cases/control.cube")),
    ("matrices", include_str!("../../cases/matrices.cube")),
    ("numbers", include_str!("../../cases/numbers.cube")),
    ("planes", include_str!("../../cases/planes.cube")),
    ("registers", include_str!("../../cases/registers.cube")),
    ("reports", include_str!("../../cases/reports.cube")),
    ("storage", include_str!("../../cases/storage.cube")),
    ("synchronisation", include_str!("../../cases/synchronisation.cube")),
    ("tensor_maps", include_str!("../../cases/tensor_maps.cube")),
    ("undefined", include_str!("../../cases/undefined.cube")),
    ("variables", include_str!("../../cases/variables.cube")),
];

/// One case of the suite. It is built only when it runs.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Stable, such as `numbers/division` or `sweep/add/f16/x4/loaded`.
    pub name: String,
    /// The op and type that a swept case is about.
    pub subject: Option<(Op, StorageType)>,
    recipe: Recipe,
}

#[derive(Clone, Debug)]
enum Recipe {
    Written(Arc<Document>, usize),
    Swept(Instance),
    Product(matrices::Product),
}

impl Entry {
    /// The kernel and its one launch, for a device with planes of `plane_dim`.
    pub fn document(&self, plane_dim: u32) -> Result<Document, Error> {
        match &self.recipe {
            Recipe::Written(document, case) => {
                let case = document.cases[*case].clone();
                Ok(Document { module: document.module.kernel(&case.kernel)?.isolate(), cases: vec![case] })
            }
            Recipe::Swept(instance) => instance.document(plane_dim),
            Recipe::Product(product) => product.document(plane_dim),
        }
    }
}

/// Those of `entries` that are not swept, the first for each op at each type, and one in `stride` of the rest.
pub fn sample(entries: Vec<Entry>, stride: NonZeroUsize) -> impl Iterator<Item = Entry> {
    let mut subjects = BTreeSet::new();
    entries.into_iter().enumerate().filter_map(move |(position, entry)| {
        let is_first = entry.subject.is_none_or(|subject| subjects.insert(subject));
        (is_first || position % stride == 0).then_some(entry)
    })
}

/// Every case, in a stable order.
pub fn entries() -> Vec<Entry> {
    let mut entries = Vec::new();
    for (file, text) in WRITTEN {
        let document =
            Arc::new(Document::parse(&format!("{file}.cube"), text).expect("the written cases parse"));
        for (position, case) in document.cases.iter().enumerate() {
            let name = format!("{file}/{}/{}", case.kernel, case.name).trim_end_matches('/').into();
            entries.push(Entry { name, subject: None, recipe: Recipe::Written(document.clone(), position) });
        }
    }
    entries.extend(sweep::instances().into_iter().map(|instance| Entry {
        name: instance.name(),
        subject: Some((instance.op, instance.t.storage())),
        recipe: Recipe::Swept(instance),
    }));
    entries.extend(matrices::products().into_iter().map(|product| Entry {
        name: product.name(),
        subject: Some((product.op, product.types[0].into())),
        recipe: Recipe::Product(product),
    }));
    entries
}
