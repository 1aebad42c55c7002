//! Changes to a verified kernel that keep its meaning, and the analyses under them.

mod effects;
mod origins;
mod rewrite;
mod versions;

use alloc::vec::Vec;

pub use effects::{is_removable, is_speculatable};
pub use origins::Origins;
pub use rewrite::Rewrite;
pub use versions::to_versioned;

use crate::{Id, Kernel, Region, Variable};

/// Visits every use and definition, in the order of the text.
pub fn visit_variables(region: &mut Region, visit: &mut impl FnMut(&mut Variable)) {
    region.arguments.iter_mut().for_each(&mut *visit);
    for instruction in &mut region.body {
        instruction.results.iter_mut().chain(&mut instruction.operands).for_each(&mut *visit);
        instruction.regions.iter_mut().for_each(|inner| visit_variables(inner, visit));
    }
}

/// Numbers variables in order of definition, so that equal kernels have equal ids.
pub(crate) fn renumber(kernel: &mut Kernel) {
    let mut new_ids: Vec<Option<Id>> = alloc::vec![None; kernel.names.len()];
    let mut names = Vec::with_capacity(new_ids.len());
    visit_variables(&mut kernel.body, &mut |variable| {
        if let Some(id) = variable.kind.id_mut() {
            *id = *new_ids[*id as usize].get_or_insert_with(|| {
                names.push(core::mem::take(&mut kernel.names[*id as usize]));
                names.len() as Id - 1
            });
        }
    });
    kernel.names = names;
}
