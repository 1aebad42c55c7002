//! Fuzzing campaigns: numbered programs on one backend, with their progress and findings in a folder.
//!
//! ```
//! use refcube_conformance::campaign::{Campaign, Limits, Setup};
//!
//! let (backend, folder) = (refcube_interp::Interpreter::default(), tempfile::tempdir().unwrap());
//! let campaign = Campaign::open(&backend, &Setup::new("interp"), folder.path())?;
//! let tally = campaign.run(&Limits { count: Some(50), ..Limits::default() }, |_| {})?;
//! assert_eq!((tally.programs, tally.mismatches()), (50, 0));
//! # Ok::<(), refcube_ir::Error>(())
//! ```
//!
//! A program's number settles it, whichever shard, thread or run takes it. The folder says which numbers are done
//! and what came of them in one file that is replaced whole, so a kill loses only work that is then done again.

mod folder;
mod progress;
mod report;
mod tally;
mod triage;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use folder::Shard;
use refcube_interp::Options;
use refcube_ir::{Backend, Error};
pub use report::Report;
use sha2::{Digest, Sha256};
pub use tally::{Coverage, Example, Group, Tally};

use self::folder::{Folder, Identity, State};
use self::triage::Triage;
use crate::Program;
use crate::agreement::same_results;
use crate::generate::{self, Generator, Settings};
use crate::trial::{Fate, Symptom, try_all};

/// The programs that go to a backend at once.
const BATCH: u64 = 32;
/// One program in this many is rewritten before it runs.
const MUTANT_ODDS: u64 = 5;
/// Measuring one program's reach takes a run for each of its ops.
const REACH_ODDS: u64 = 997;
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// What settles a campaign's programs. A folder takes only the setup that it began with.
#[derive(Clone, Debug)]
pub struct Setup {
    /// What the user calls the backend.
    pub backend: String,
    /// Campaigns with different seeds have different programs.
    pub seed: u64,
    /// This one's share of them.
    pub shard: Shard,
    /// What they are like.
    pub settings: Settings,
}

impl Setup {
    /// The defaults.
    pub fn new(backend: &str) -> Self {
        Self { backend: backend.into(), seed: 0, shard: Shard::WHOLE, settings: Settings::default() }
    }
}

/// How far to go, counting earlier runs in the same folder. These may differ from run to run.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// The programs of all shards together.
    pub count: Option<u64>,
    /// For this shard.
    pub time: Option<Duration>,
    /// Whether to stop once there is a mismatch that is not known.
    pub stops_at_first: bool,
    /// The names of groups that are only counted.
    pub known: BTreeSet<String>,
    /// One for each core if absent.
    pub threads: Option<NonZeroUsize>,
}

/// A campaign whose folder this process holds.
pub struct Campaign<'a> {
    backend: &'a dyn Backend,
    generator: Generator,
    first_seed: u64,
    shard: Shard,
    folder: Folder,
    shared: Mutex<Shared>,
}

struct Shared {
    state: State,
    /// No position below this is left to claim.
    claimed: u64,
    /// The seconds that the state has, and when it had them.
    clock: (f64, Instant),
    saved: Instant,
    error: Option<Error>,
}

impl<'a> Campaign<'a> {
    /// Starts a campaign in `folder`, or takes up the one that is there.
    pub fn open(backend: &'a dyn Backend, setup: &Setup, folder: &Path) -> Result<Self, Error> {
        let generator = Generator::new(backend.device(), setup.settings.clone())?;
        // It changes with the generator and with what the device declares, whatever their versions say.
        let sample = (0..32)
            .fold(Sha256::new(), |digest, seed| digest.chain_update(generator.from_seed(seed).to_string()));
        let identity = Identity {
            generator_version: generate::VERSION,
            sample_digest: base16ct::lower::encode_string(&sample.finalize()[..8]),
            backend: setup.backend.clone(),
            seed: setup.seed,
            ops: setup.settings.ops,
            excluded: setup.settings.excluded.iter().map(ToString::to_string).collect(),
        };
        triage::check_health(backend)?;
        let (folder, mut state) = Folder::open(folder, identity, setup.shard)?;
        state.tally.devices.insert(backend.device().name.clone());
        let (now, first_seed) = (Instant::now(), fastrand::Rng::with_seed(setup.seed).u64(..));
        let shared = Shared { clock: (state.tally.seconds, now), state, claimed: 0, saved: now, error: None };
        Ok(Self { backend, generator, first_seed, shard: setup.shard, folder, shared: Mutex::new(shared) })
    }

    /// Runs to the first of the limits, and tells `progress` as it goes. The error is of kind `Unsupported` if the
    /// backend has come to fail a kernel that any backend runs.
    pub fn run(self, limits: &Limits, progress: impl Fn(&Tally) + Sync) -> Result<Tally, Error> {
        let threads = limits.threads.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
        let end = limits.count.map_or(u64::MAX, |count| self.shard.share_of(count));
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| {
                    while let Some(batch) = self.claim(end, limits) {
                        if let Err(error) = self.run_batch(batch, limits, &progress) {
                            self.lock().error.get_or_insert(error);
                        }
                    }
                });
            }
        });
        let Shared { state, error, .. } = self.shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.folder.save(&state)?;
        error.map_or(Ok(state.tally), Err)
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn claim(&self, end: u64, limits: &Limits) -> Option<Range<u64>> {
        let mut shared = self.lock();
        let gap = shared.state.done.first_gap(shared.claimed);
        let batch = gap.start..gap.end.min(end).min(gap.start.saturating_add(BATCH));
        shared.claimed = batch.end.max(shared.claimed);
        (!batch.is_empty() && !shared.is_over(limits)).then_some(batch)
    }

    /// The program to run, and if that is a mutant which gives another result, the one that it came from.
    fn program(&self, number: u64) -> (Program, Option<Program>) {
        let seed = self.first_seed.wrapping_add(number);
        let original = self.generator.from_seed(seed);
        let mutant = (number % MUTANT_ODDS == MUTANT_ODDS - 1)
            .then(|| self.generator.mutant(&original, seed))
            .flatten();
        let Some(mutant) = mutant else { return (original, None) };
        let is_same = match [&original, &mutant].map(|it| it.interpret(Options::default())) {
            [Ok(before), Ok(after)] => same_results(&before, &after),
            _ => false,
        };
        (mutant, (!is_same).then_some(original))
    }

    fn run_batch(&self, batch: Range<u64>, limits: &Limits, progress: &dyn Fn(&Tally)) -> Result<(), Error> {
        let made: Vec<_> = batch.clone().map(|position| self.program(self.shard.number(position))).collect();
        let programs: Vec<&Program> = made.iter().map(|(program, _)| program).collect();
        let fates = try_all(self.backend, Options::default(), &programs, true);
        let (mut tally, mut first) = (Tally::default(), batch.start);
        for ((position, (program, original)), fate) in batch.clone().zip(&made).zip(fates) {
            let (number, mut case) = (self.shard.number(position), None);
            let fate = original.as_ref().map_or(fate, |original| {
                Fate::Failed(
                    Symptom::Reference,
                    format!("rewrites changed the result of:\n{}", original.kernel()),
                )
            });
            if let Fate::Failed(symptom, message) = &fate {
                // A failure takes long to look into, so what came before it is settled first.
                self.commit(first..position, std::mem::take(&mut tally), None, progress)?;
                first = position;
                let is_settled =
                    |name: &str| limits.known.contains(name) || self.lock().state.tally.has_enough_of(name);
                if self.lock().is_over(limits) {
                    return Ok(());
                }
                let triage = Triage { backend: self.backend, is_settled: &is_settled };
                case = Some(triage.look_into(number, program, *symptom, message)?);
            }
            tally.count(program, &fate);
            if number.is_multiple_of(REACH_ODDS) {
                tally.reach += generate::reach(program)?;
            }
            if case.is_some() || position + 1 == batch.end {
                self.commit(first..position + 1, std::mem::take(&mut tally), case, progress)?;
                first = position + 1;
            }
        }
        Ok(())
    }

    fn commit(
        &self,
        done: Range<u64>,
        tally: Tally,
        case: Option<triage::Case>,
        progress: &dyn Fn(&Tally),
    ) -> Result<(), Error> {
        let mut shared = self.lock();
        let Shared { state, clock, saved, .. } = &mut *shared;
        let kept = case
            .as_ref()
            .and_then(|case| case.example.as_ref().filter(|_| !state.tally.has_enough_of(&case.group)));
        if let Some((example, text)) = kept {
            self.folder.write_case(example, text)?;
        }
        let is_due = kept.is_some() || saved.elapsed() >= SAVE_EVERY;
        if let Some(case) = &case {
            state.tally.add_mismatch(&case.group, kept.map(|(example, _)| example.clone()));
        }
        state.done.insert(done);
        state.tally.merge(tally);
        state.tally.seconds = clock.0 + clock.1.elapsed().as_secs_f64();
        if is_due {
            self.folder.save(state)?;
            *saved = Instant::now();
        }
        progress(&state.tally);
        Ok(())
    }
}

impl Shared {
    fn is_over(&self, limits: &Limits) -> bool {
        self.error.is_some()
            || limits
                .time
                .is_some_and(|time| self.clock.0 + self.clock.1.elapsed().as_secs_f64() >= time.as_secs_f64())
            || (limits.stops_at_first && self.state.tally.has_news(&limits.known))
    }
}
