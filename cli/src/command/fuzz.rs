//! `refcube fuzz`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use refcube_conformance::campaign::{Campaign, Limits, Report, Setup, Shard, Tally};
use refcube_conformance::generate::{Exclusion, Settings};
use refcube_ir::Error;

use crate::backend::BackendArguments;
use crate::document::file_error;
use crate::output::{print, print_json};

const DEFAULT_COUNT: u64 = 10_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many programs, over all shards and runs [default: 10000]
    #[arg(long, value_name = "N", conflicts_with = "time")]
    count: Option<u64>,
    /// How long, over all runs: `90`, `30m`, `7d`
    #[arg(long, value_name = "T", value_parser = duration)]
    time: Option<Duration>,
    /// Another seed gives other programs
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Run only every Nth program, from the Ith
    #[arg(long, value_name = "I/N", default_value_t = Shard::WHOLE)]
    shard: Shard,
    /// The campaign's folder; it resumes from there [default: a new one here, kept if it has findings]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// About how many ops a program has
    #[arg(long, value_name = "N", default_value_t = Settings::default().ops)]
    ops: u32,
    /// Leave an op, a type or an op at a type out of every program: `fma,f64,div.u8`
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    exclude: Vec<Exclusion>,
    /// Only count the mismatches of this group, and do not fail for them
    #[arg(long, value_name = "GROUP", value_delimiter = ',')]
    known: Vec<String>,
    /// Stop at the first mismatch that is not known
    #[arg(long)]
    fail_fast: bool,
    /// Run nothing: report on these shards' folders, or on those inside them
    #[arg(long, value_name = "DIR", num_args = 1.., conflicts_with_all = ["count", "time", "out", "shard", "seed"])]
    merge: Vec<PathBuf>,
    /// Print one JSON object, with `programs`, `mismatches` and `seconds`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    backend: BackendArguments,
}

fn duration(text: &str) -> Result<Duration, String> {
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|why| why.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|why| why.to_string()),
    }
}

pub fn main(arguments: &Arguments) -> Result<bool, Error> {
    let mut report = match (&arguments.out, &*arguments.merge) {
        (_, [_, ..]) => Report::of(&arguments.merge)?,
        (Some(folder), []) => run(arguments, folder.clone())?,
        (None, []) => {
            let new = tempfile::Builder::new().prefix("refcube-fuzz-").tempdir_in(".");
            let mut folder = new.map_err(|why| file_error(".".as_ref(), why))?;
            let report = run(arguments, folder.path().file_name().unwrap_or_default().into());
            folder.disable_cleanup(folder.path().join("cases").exists());
            report?
        }
    };
    report.known = arguments.known.iter().cloned().collect();
    if arguments.json { print_json(&report.to_json()) } else { print(|out| write!(out, "{report}")) }?;
    Ok(!report.tally.has_news(&report.known))
}

fn run(arguments: &Arguments, folder: PathBuf) -> Result<Report, Error> {
    let Arguments { count, time, seed, shard, ops, fail_fast, .. } = *arguments;
    let backend = arguments.backend.open()?;
    let settings = Settings { ops, excluded: arguments.exclude.clone(), ..Settings::default() };
    let setup = Setup { backend: arguments.backend.backend.clone(), seed, shard, settings };
    let limits = Limits {
        count: count.or(time.is_none().then_some(DEFAULT_COUNT)),
        time,
        stops_at_first: fail_fast,
        known: arguments.known.iter().cloned().collect(),
        threads: arguments.backend.threads,
    };
    let length = limits.count.map_or(time.unwrap_or_default().as_secs(), |count| shard.share_of(count));
    let bar = ProgressBar::new(length)
        .with_style(ProgressStyle::with_template("{bar:30} {wide_msg}").expect("the template is valid"));
    let show = |tally @ Tally { programs, seconds, groups, .. }: &Tally| {
        let (rate, mismatches) = (*programs as f64 / seconds, tally.mismatches());
        bar.set_message(format!(
            "{programs} programs, {rate:.0} a second, {mismatches} mismatches in {} groups",
            groups.len()
        ));
        bar.set_position(if time.is_some() { *seconds as u64 } else { *programs });
    };
    let ran = Campaign::open(&*backend, &setup, &folder).and_then(|campaign| campaign.run(&limits, show));
    bar.finish_and_clear();
    ran.and_then(|_| Report::of(&[folder]))
}
