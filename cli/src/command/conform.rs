//! `refcube conform`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use refcube_conformance::recorded::Recording;
use refcube_conformance::report::{Report, parse_known_failures};
use refcube_conformance::suite::{self, Entry};
use refcube_ir::{Backend, Error};
use serde_json::json;

use crate::backend::BackendArguments;
use crate::document::{check_folder_of, file_error, write_file};
use crate::output::{complain, count, print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// Run only the cases whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,

    /// Leave out the cases whose names contain this
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,

    /// Print the names of the cases, and run none
    #[arg(long)]
    list: bool,

    /// Print each case as a `.cube` file, and run none
    #[arg(long, conflicts_with = "list")]
    print: bool,

    /// Print one JSON object, with `passed`, `failed` and `unsupported`
    #[arg(long)]
    json: bool,

    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Write a report with a grid of ops by types
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Cases that may fail, one a line. The run fails if one of them passes
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,

    /// Write this run's failures as such a file
    #[arg(long, value_name = "FILE")]
    write_known_failures: Option<PathBuf>,

    /// Keep the backend's answers, for `--backend recorded:FILE`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    #[command(flatten)]
    backend: BackendArguments,
}

pub fn main(arguments: &Arguments) -> Result<bool, Error> {
    let matches =
        |entry: &Entry, filters: &[String]| filters.iter().any(|filter| entry.name.contains(filter));
    let mut entries = suite::entries();
    entries.retain(|entry| {
        (arguments.filters.is_empty() || matches(entry, &arguments.filters))
            && !matches(entry, &arguments.skip)
    });
    if arguments.list {
        return print(|out| entries.iter().try_for_each(|entry| writeln!(out, "{}", entry.name)))
            .map(|()| true);
    }
    let backend = arguments.backend.open()?;
    if arguments.print {
        // One name may start with another, and two cases do not make one file.
        if entries.iter().any(|entry| arguments.filters == [&*entry.name]) {
            entries.retain(|entry| arguments.filters == [&*entry.name]);
        }
        let show = |entry: &Entry| {
            entry
                .document(backend.device().plane_dim)
                .and_then(|it| print(|out| writeln!(out, "// {}\n{it}", entry.name)))
        };
        return entries.iter().try_for_each(show).map(|()| true);
    }
    let read = |path: &PathBuf| std::fs::read_to_string(path).map_err(|why| file_error(path, why));
    let known = arguments.known_failures.as_ref().map(read).transpose()?.unwrap_or_default();
    type Render = fn(&Report) -> String;
    let files: [(_, Render); 3] = [
        (&arguments.junit, Report::to_junit),
        (&arguments.html, Report::to_html),
        (&arguments.write_known_failures, Report::known_failures),
    ];
    files
        .iter()
        .map(|(path, _)| *path)
        .chain([&arguments.record])
        .flatten()
        .try_for_each(|path| check_folder_of(path))?;

    let start = Instant::now();
    let report = match &arguments.record {
        Some(path) => {
            let recording = Recording::of(backend);
            run(arguments, &recording, entries)
                .and_then(|report| write_file(path, recording.to_bytes()).map(|()| report))?
        }
        None => run(arguments, &*backend, entries)?,
    };
    let complaints = report.complaints(&parse_known_failures(&known));
    print_report(arguments, &report, &complaints, start.elapsed().as_secs_f64())?;
    files
        .iter()
        .try_for_each(|(path, render)| path.iter().try_for_each(|path| write_file(path, render(&report))))?;
    Ok(complaints.is_empty())
}

fn run(arguments: &Arguments, backend: &dyn Backend, entries: Vec<Entry>) -> Result<Report, Error> {
    let threads =
        rayon::ThreadPoolBuilder::new().num_threads(arguments.backend.threads.map_or(0, usize::from)).build();
    let threads = threads.map_err(|why| Error::invalid(format!("cannot start the threads: {why}")))?;
    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} {eta} {wide_msg}").expect("the template is valid");
    let bar = ProgressBar::new(entries.len() as u64).with_style(style);
    let report = threads.install(|| {
        Report::run(backend, entries, |ran| {
            bar.set_message(ran.entry.name.clone());
            bar.inc(1);
        })
    });
    bar.finish_and_clear();
    Ok(report)
}

fn print_report(
    arguments: &Arguments,
    report: &Report,
    complaints: &[String],
    seconds: f64,
) -> Result<(), Error> {
    let (failures, reasons): (BTreeMap<_, _>, _) = (report.failures().collect(), report.unsupported());
    if !arguments.json {
        print_reasons(&reasons)?;
    }
    // After the reasons, which would push them off the screen.
    complaints.iter().for_each(|complaint| complain(&format_args!("FAILED {complaint}")));
    if arguments.json {
        let unsupported: usize = reasons.values().map(Vec::len).sum();
        return print_json(&json!({
            "passed": report.passed(), "failed": failures.len(), "unsupported": unsupported, "seconds": seconds,
            "failures": failures, "reasons": reasons,
        }));
    }
    print(|out| writeln!(out, "{}: {} in {seconds:.1} s", report.device.name, report.summary()))
}

/// Those that leave out the most cases.
fn print_reasons(reasons: &BTreeMap<&str, Vec<&str>>) -> Result<(), Error> {
    const SHOWN: usize = 10;
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|(_, names)| Reverse(names.len()));
    print(|out| {
        for (why, names) in reasons.iter().take(SHOWN) {
            let others =
                if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { String::new() };
            writeln!(out, "unsupported: {why}: {}{others}", names[0])?;
        }
        match reasons.len().saturating_sub(SHOWN) as u64 {
            0 => Ok(()),
            rest => {
                writeln!(out, "unsupported: {}, which --html and --json list", count(rest, "more reason"))
            }
        }
    })
}
