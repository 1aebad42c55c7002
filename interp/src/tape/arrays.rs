//! Which arrays a tape may access without checks.

use alloc::vec;
use alloc::vec::Vec;

use super::Role;
use super::motion::Slopes;
use crate::engine::{Grid, Machine, Mask, NEAR_BYTES, Regs};
use crate::program::Space;

/// What a recording knows of each array.
pub(super) struct Arrays {
    /// See [`Lessons::is_checked`](super::Lessons::is_checked).
    pub is_checked: Vec<bool>,
    /// Whether the tape has an [`Unchecked`](super::Unchecked) access to it.
    pub has_unchecked: Vec<bool>,
    /// By region: whether nothing writes it.
    pub is_constant: Vec<bool>,
    /// Whether all memory fits in a last-level cache. Prefetching long rows then only gets in the way.
    pub are_cached: bool,
    /// By access.
    pub last_runs: Vec<Option<Run>>,
}

/// One time that an access ran.
pub struct Run {
    pub place: (Grid, Slopes, Mask),
    /// What a load gave, once it has shown that it reads the same again.
    pub saved: Regs,
}

impl Arrays {
    pub fn new(m: &Machine<'_>, mut is_checked: Vec<bool>) -> Self {
        let (tables, mut is_constant) = (&m.program.tables, vec![true; m.memory.regions.len()]);
        is_checked.resize(tables.arrays.len(), false);
        for access in tables.accesses.iter().filter(|access| access.kind.is_write()) {
            is_constant[m.memory.views[access.array].region] = false;
        }
        // Only barriers order what a tape leaves unchecked.
        let has_other_order = tables.has_fence || tables.has_sync_plane || !m.findings.is_empty();
        for ((array, view), is_checked) in tables.arrays.iter().zip(&m.memory.views).zip(&mut is_checked) {
            let is_own = matches!(array.space, Space::Shared | Space::Local);
            is_constant[view.region] &= !is_own && !matches!(array.space, Space::Fragment);
            *is_checked |= !is_own || has_other_order;
        }
        let are_cached =
            m.memory.regions.iter().map(|region| region.bytes().len()).sum::<usize>() <= 32 * NEAR_BYTES;
        let last_runs = tables.accesses.iter().map(|_| None).collect();
        Self { has_unchecked: vec![false; is_checked.len()], is_checked, is_constant, are_cached, last_runs }
    }

    /// Some access to `array` is checked, and so needs the shadow state of all.
    pub fn check(&mut self, array: usize) {
        self.is_checked[array] = true;
    }

    pub fn reset(&mut self, array: usize) {
        self.is_checked[array] |= self.has_unchecked[array];
    }

    /// After a step has run. The exact tier needs the values that were written, which a tape does not keep.
    pub fn look_at(&mut self, role: &Role, m: &Machine<'_>) {
        if let (Role::Access(target, _), Some(races)) = (role, &m.races)
            && races.is_exact(m.routes[target.id].view.region)
        {
            self.check(m.program.tables.accesses[target.id].array);
        }
    }

    /// Whether the recorded cube has shown that the unchecked accesses need no checks.
    pub fn are_proved(&self, m: &Machine<'_>) -> bool {
        let mut unchecked = self.has_unchecked.iter().zip(&self.is_checked).filter(|(has, _)| **has);
        unchecked.all(|(_, is_checked)| !is_checked && m.findings.is_empty())
    }
}
