//! Campaigns: resuming, shards, groups, and backends that are flaky or break down.

mod sabotage;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use refcube_conformance::campaign::{Campaign, Limits, Report, Setup, Tally};
use refcube_interp::Interpreter;
use refcube_ir::{Backend, DeviceInfo, ElemType, Error, ErrorKind, Op, Prepared, VerifiedKernel};
use sabotage::Saboteur;
use tempfile::tempdir;

/// `count_ones` of a u32 counts the zeros.
fn faulty() -> Saboteur {
    Saboteur::new(|site| {
        let [x] = site.is(Op::CountOnes, |ty| ty.elem() == ElemType::U32)?;
        let inverted = site.op(Op::Not, &[x]);
        site.set(0, inverted)
    })
}

const GROUP: &str = "wrong+count_ones.u32";

fn run(backend: &dyn Backend, setup: &Setup, folder: &Path, count: u64) -> Result<Tally, Error> {
    Campaign::open(backend, setup, folder)?.run(&Limits { count: Some(count), ..Limits::default() }, |_| {})
}

/// What does not depend on timing.
fn counts(tally: Tally) -> (BTreeMap<String, u64>, Tally) {
    let groups = tally.groups.iter().map(|(name, group)| (name.clone(), group.count)).collect();
    (groups, Tally { seconds: 0.0, groups: BTreeMap::new(), ..tally })
}

#[test]
fn resumed_or_in_shards_it_counts_the_same_and_keeps_few_examples() {
    let (backend, setup, root) = (faulty(), Setup::new("faulty"), tempdir().unwrap());
    let whole = run(&backend, &setup, &root.path().join("whole"), 130).unwrap();
    let group = &whole.groups[GROUP];
    assert!(whole.programs == 130 && group.count > 10 && group.examples.len() == 3, "{:?}", whole.groups);
    assert_eq!(whole.groups.len(), 1);
    assert_eq!(root.path().join("whole/cases").read_dir().unwrap().count(), 3);

    let resumed =
        [37, 37, 130].map(|count| run(&backend, &setup, &root.path().join("resumed"), count).unwrap());
    assert_eq!(counts(resumed[2].clone()), counts(whole.clone()));

    for shard in ["1/3", "2/3", "3/3"] {
        let folder = root.path().join("shards").join(&shard[..1]);
        run(&backend, &Setup { shard: shard.parse().unwrap(), ..setup.clone() }, &folder, 130).unwrap();
    }
    let merged = Report::of(&[root.path().join("shards")]).unwrap();
    let files = merged.to_json()["groups"][GROUP]["examples"].as_array().unwrap().clone();
    assert!(files.iter().all(|example| Path::new(example["file"].as_str().unwrap()).is_file()));
    assert_eq!(counts(merged.tally), counts(whole));

    let refusal =
        |folders: [&str; 2]| Report::of(&folders.map(|it| root.path().join(it))).err().unwrap().to_string();
    assert!(refusal(["whole", "resumed"]).contains("shard 0/1 is in"));
    assert!(refusal(["whole", "shards"]).contains("3 shards, not 1"));
}

#[test]
fn a_known_group_is_only_counted_and_an_excluded_op_is_gone() {
    let (backend, mut setup, root) = (faulty(), Setup::new("faulty"), tempdir().unwrap());
    let limits =
        Limits { count: Some(40), stops_at_first: true, known: [GROUP.into()].into(), ..Limits::default() };
    let tally =
        Campaign::open(&backend, &setup, &root.path().join("a")).unwrap().run(&limits, |_| {}).unwrap();
    assert!(
        tally.programs == 40 && tally.groups[GROUP].examples.is_empty() && !tally.has_news(&limits.known)
    );
    setup.settings.excluded.push("count_ones.u32".parse().unwrap());
    assert_eq!(run(&backend, &setup, &root.path().join("b"), 100).unwrap().mismatches(), 0);
}

#[test]
fn a_folder_takes_one_campaign_and_one_process() {
    let (backend, setup, folder) = (Interpreter::default(), Setup::new("interp"), tempdir().unwrap());
    let refusal =
        |backend: &dyn Backend, setup: &Setup| run(backend, setup, folder.path(), 1).unwrap_err().to_string();
    let open = Campaign::open(&backend, &setup, folder.path()).unwrap();
    assert!(refusal(&backend, &setup).contains("another process"));
    drop(open);
    assert!(refusal(&backend, &Setup { seed: 9, ..setup.clone() }).contains("seed 0, not 9"));
    assert!(refusal(&backend, &Setup::new("cuda")).contains("backend interp, not cuda"));
    assert!(
        refusal(&backend, &Setup { shard: "1/2".parse().unwrap(), ..setup.clone() })
            .contains("shard 0/1, not 1/2")
    );
    let mut poorer = Moody::new(|_| Mood::Right);
    poorer.device.types.retain(|&elem| elem != ElemType::F32);
    assert!(refusal(&poorer, &setup).contains("what the device declares"));
    std::fs::remove_file(folder.path().join("campaign.json")).unwrap();
    std::fs::write(folder.path().join("thesis.tex"), "").unwrap();
    assert!(refusal(&backend, &setup).contains("other files"));
}

enum Mood {
    Right,
    Wrong,
    Dead,
}

/// What it does depends on how many kernels it has been given.
struct Moody {
    device: DeviceInfo,
    mood: fn(u32) -> Mood,
    calls: AtomicU32,
}

impl Moody {
    fn new(mood: fn(u32) -> Mood) -> Self {
        Self { device: faulty().device().clone(), mood, calls: AtomicU32::new(0) }
    }
}

impl Backend for Moody {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn prepare(&self, kernel: VerifiedKernel<'_>) -> Result<Box<dyn Prepared>, Error> {
        match (self.mood)(self.calls.fetch_add(1, Ordering::Relaxed)) {
            Mood::Right => Interpreter::default().prepare(kernel),
            Mood::Wrong => faulty().prepare(kernel),
            Mood::Dead => Err(Error::failed("the device fell off the bus")),
        }
    }
}

#[test]
fn a_mismatch_that_comes_and_goes_is_labelled_flaky() {
    let (backend, folder) =
        (Moody::new(|calls| if calls % 2 == 0 { Mood::Wrong } else { Mood::Right }), tempdir().unwrap());
    // Another thread's calls could take every turn at which the backend is wrong.
    let limits = Limits { count: Some(100), threads: Some(NonZeroUsize::MIN), ..Limits::default() };
    let tally =
        Campaign::open(&backend, &Setup::new("moody"), folder.path()).unwrap().run(&limits, |_| {}).unwrap();
    assert_eq!(Vec::from_iter(tally.groups.keys()), [&format!("flaky-{GROUP}")]);
}

#[test]
fn a_backend_that_breaks_down_stops_the_campaign_and_costs_no_program() {
    let (setup, folder) = (Setup::new("moody"), tempdir().unwrap());
    let dying = Moody::new(|calls| if calls < 50 { Mood::Right } else { Mood::Dead });
    let error = run(&dying, &setup, folder.path(), 100).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unsupported && error.message().contains("fell off the bus"),
        "{error}"
    );
    let tally = run(&Moody::new(|_| Mood::Right), &setup, folder.path(), 100).unwrap();
    assert_eq!((tally.programs, tally.mismatches()), (100, 0));
}
