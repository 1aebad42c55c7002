//! What a campaign has run and found. Its size does not grow with the number of programs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use refcube_ir::{StorageType, Variable};
use serde::{Deserialize, Serialize};

use crate::Program;
use crate::generate::Reach;
use crate::program::is_written;
use crate::trial::Fate;

/// The examples that are kept of each group.
const MOST_EXAMPLES: usize = 3;
/// Past this many groups, a mismatch that fits none of them is counted in [`OTHERS`].
const MOST_GROUPS: usize = 200;
const OTHERS: &str = "others";

/// Counts and findings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The names of the devices that have run programs.
    pub devices: BTreeSet<String>,
    /// Those that have run.
    pub programs: u64,
    /// Those of them in which nothing could be compared.
    pub inconclusive: u64,
    /// In all of them.
    pub ops: u64,
    /// Of a sample of them.
    pub reach: Reach,
    /// Spent running; over several shards, their sum.
    pub seconds: f64,
    /// The mismatches, by name: a symptom, and the ops that it takes, such as `wrong+max.f32+min.f32`.
    pub groups: BTreeMap<String, Group>,
    /// Of the programs that were compared.
    pub coverage: Coverage,
}

/// Mismatches that shrink to the same ops.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// How many programs.
    pub count: u64,
    /// The first few.
    pub examples: Vec<Example>,
}

/// A shrunk mismatch that has a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// The number of the program that it came from.
    pub program: u64,
    /// How many it has now.
    pub ops: usize,
    /// What was wrong.
    pub message: String,
}

impl Example {
    /// Its `.cube` file, given its campaign's folder.
    pub fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join("cases").join(format!("{}.cube", self.program))
    }
}

/// How many times each op has been used, and each type and kind of operand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// By the op's name.
    pub ops: BTreeMap<String, u64>,
    /// Element types, and `vec`, `packed` and `atomic`.
    pub types: BTreeMap<String, u64>,
    /// By the name of the [`VariableKind`](refcube_ir::VariableKind).
    pub variable_kinds: BTreeMap<String, u64>,
}

fn add(counts: &mut BTreeMap<String, u64>, name: &str, times: u64) {
    match counts.get_mut(name) {
        Some(count) => *count += times,
        None => _ = counts.insert(name.into(), times),
    }
}

fn add_all(counts: &mut BTreeMap<String, u64>, mut names: Vec<&'static str>) {
    names.sort_unstable_by_key(|name| name.as_ptr());
    names.chunk_by(|a, b| a == b).for_each(|run| add(counts, run[0], run.len() as u64));
}

impl Coverage {
    fn count(&mut self, program: &Program) {
        let (mut ops, mut variables) = (Vec::new(), Vec::<&Variable>::new());
        program.kernel().get().body.walk(&mut |instruction| {
            ops.extend(is_written(instruction).then(|| instruction.op.name()));
            variables.extend(&instruction.operands);
        });
        let types = variables.iter().flat_map(|Variable { ty, .. }| {
            let form = match ty.storage() {
                StorageType::Scalar(_) => None,
                StorageType::Packed(..) => Some("packed"),
                StorageType::Atomic(_) => Some("atomic"),
            };
            [Some(ty.elem().name()), form, (ty.width() > 1).then_some("vec")].into_iter().flatten()
        });
        add_all(&mut self.types, types.collect());
        add_all(&mut self.variable_kinds, variables.iter().map(|it| it.kind.name()).collect());
        add_all(&mut self.ops, ops);
    }
}

impl Tally {
    /// In all groups.
    pub fn mismatches(&self) -> u64 {
        self.groups.values().map(|group| group.count).sum()
    }

    /// Whether there is a mismatch outside the `known` groups.
    pub fn has_news(&self, known: &BTreeSet<String>) -> bool {
        self.groups.keys().any(|name| !known.contains(name))
    }

    pub(super) fn count(&mut self, program: &Program, fate: &Fate) {
        (self.programs, self.ops) = (self.programs + 1, self.ops + program.ops() as u64);
        if matches!(fate, Fate::Inconclusive(_)) {
            self.inconclusive += 1
        } else {
            self.coverage.count(program)
        }
    }

    /// The group in which a mismatch of this name is counted.
    fn home_of<'a>(&self, name: &'a str) -> &'a str {
        if self.groups.len() < MOST_GROUPS || self.groups.contains_key(name) { name } else { OTHERS }
    }

    pub(super) fn has_enough_of(&self, name: &str) -> bool {
        self.groups.get(self.home_of(name)).is_some_and(|group| group.examples.len() >= MOST_EXAMPLES)
    }

    pub(super) fn add_mismatch(&mut self, name: &str, example: Option<Example>) {
        let group = self.groups.entry(self.home_of(name).into()).or_default();
        group.count += 1;
        group.examples.extend(example);
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.devices.extend(other.devices);
        self.programs += other.programs;
        self.inconclusive += other.inconclusive;
        self.ops += other.ops;
        self.reach += other.reach;
        self.seconds += other.seconds;
        for (name, group) in other.groups {
            let own = self.groups.entry(name).or_default();
            own.count += group.count;
            own.examples.extend(group.examples);
        }
        let (own, Coverage { ops, types, variable_kinds }) = (&mut self.coverage, other.coverage);
        for (own, other) in
            [(&mut own.ops, ops), (&mut own.types, types), (&mut own.variable_kinds, variable_kinds)]
        {
            other.into_iter().for_each(|(name, times)| add(own, &name, times));
        }
    }
}
