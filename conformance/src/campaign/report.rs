//! One report of a campaign's folders.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use refcube_ir::{ElemType, Error, Op, VariableKind};
use serde_json::{Value, json};

use super::folder::{Identity, State, error_at};
use super::{Example, Shard, Tally};

/// What some or all of a campaign's shards have found. It displays as on the command line.
pub struct Report {
    /// Their sum.
    pub tally: Tally,
    /// The names of groups that are no news.
    pub known: BTreeSet<String>,
    identity: Identity,
    shards: u32,
    folders: BTreeMap<u32, PathBuf>,
}

impl Report {
    /// Each of `paths` is a shard's folder, or a folder of those. They may be running.
    pub fn of(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut report: Option<Self> = None;
        for folder in paths.iter().map(|path| shard_folders(path)).collect::<Result<Vec<_>, _>>()?.concat() {
            let State { identity, shard: Shard { index, count }, tally, .. } = State::read(&folder)?;
            let (known, folders) = Default::default();
            let report = report.get_or_insert(Self {
                tally: Tally::default(),
                known,
                identity: identity.clone(),
                shards: count,
                folders,
            });
            let of_count = (count != report.shards).then(|| format!("{count} shards, not {}", report.shards));
            if let Some(difference) = identity.difference(&report.identity).or(of_count) {
                return Err(error_at(&folder, format_args!("it is of another campaign, with {difference}")));
            }
            if let Some(twin) = report.folders.insert(index, folder.clone()) {
                return Err(error_at(
                    &folder,
                    format_args!("shard {index}/{count} is in {} too", twin.display()),
                ));
            }
            report.tally.merge(tally);
        }
        report.ok_or_else(|| Error::invalid("there is no folder to report on"))
    }

    fn path_of(&self, example: &Example) -> PathBuf {
        let index = (example.program % u64::from(self.shards)) as u32;
        example.path_in(self.folders.get(&index).map_or(Path::new(""), PathBuf::as_path))
    }

    /// The whole of it, with `programs`, `mismatches` and `seconds`.
    pub fn to_json(&self) -> Value {
        let mut json = json!(self.tally);
        for (name, group) in &self.tally.groups {
            json["groups"][name]["known"] = self.known.contains(name).into();
            for (at, example) in group.examples.iter().enumerate() {
                json["groups"][name]["examples"][at]["file"] = self.path_of(example).to_string_lossy().into();
            }
        }
        json["mismatches"] = self.tally.mismatches().into();
        json["campaign"] = json!(self.identity);
        json["shards"] = json!({"reported": self.folders.keys().collect::<Vec<_>>(), "of": self.shards});
        json
    }
}

fn shard_folders(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if State::is_in(path) {
        return Ok(vec![path.into()]);
    }
    let entries = std::fs::read_dir(path).map_err(|why| error_at(path, why))?;
    let mut folders: Vec<PathBuf> =
        entries.flatten().map(|entry| entry.path()).filter(|it| State::is_in(it)).collect();
    folders.sort();
    if folders.is_empty() { Err(error_at(path, "it holds no campaign")) } else { Ok(folders) }
}

fn write_coverage(
    f: &mut fmt::Formatter<'_>,
    what: &str,
    counts: &BTreeMap<String, u64>,
    all: &[&str],
) -> fmt::Result {
    let missing: Vec<&str> = all.iter().copied().filter(|name| !counts.contains_key(*name)).collect();
    write!(f, "{what}: {} of {}", all.len() - missing.len(), all.len())?;
    if let Some((name, count)) = counts.iter().min_by_key(|(_, count)| **count) {
        write!(f, "; the rarest is {name} ({count})")?;
    }
    match missing.len() {
        0 => writeln!(f),
        1..=12 => writeln!(f, "; never {}", missing.join(", ")),
        count => writeln!(f, "; never {} and {} more", missing[..12].join(", "), count - 12),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { devices, programs, inconclusive, ops, reach, seconds, groups, coverage } = &self.tally;
        for (name, group) in groups {
            writeln!(
                f,
                "{name}: {}{}",
                group.count,
                if self.known.contains(name) { " (known)" } else { "" }
            )?;
            let mut examples: Vec<&Example> = group.examples.iter().collect();
            examples.sort_by_key(|it| (it.ops, it.program));
            for example in examples.iter().take(3) {
                let noun = if example.ops == 1 { "op" } else { "ops" };
                writeln!(f, "  {} ({} {noun})", self.path_of(example).display(), example.ops)?;
            }
            examples
                .iter()
                .take(1)
                .flat_map(|it| it.message.lines().take(2))
                .try_for_each(|line| writeln!(f, "    {}", line.trim()))?;
        }
        let instructions =
            Op::ALL.iter().filter(|op| !matches!(op, Op::Module | Op::Kernel) && !op.is_composite());
        write_coverage(f, "ops", &coverage.ops, &instructions.map(|op| op.name()).collect::<Vec<_>>())?;
        write_coverage(
            f,
            "types",
            &coverage.types,
            &[&ElemType::ALL.map(ElemType::name)[..], &["vec", "packed", "atomic"]].concat(),
        )?;
        write_coverage(f, "variable kinds", &coverage.variable_kinds, &VariableKind::NAMES)?;
        if let Some(percent) = (100 * reach.reaching).checked_div(reach.ops) {
            writeln!(
                f,
                "{} ops a program; of {} sampled, {percent}% reach an output",
                ops / programs.max(&1),
                reach.ops
            )?;
        }
        if self.shards > 1 {
            writeln!(f, "{} of {} shards", self.folders.len(), self.shards)?;
        }
        let (devices, mismatches) =
            (Vec::from_iter(devices.iter().map(String::as_str)).join(", "), self.tally.mismatches());
        writeln!(
            f,
            "{devices}: programs {programs}, mismatches {mismatches}, inconclusive {inconclusive}, in {seconds:.1} s"
        )
    }
}
