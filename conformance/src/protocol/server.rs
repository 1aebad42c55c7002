//! The child's side.

use std::io::{self, BufRead, Write};

use refcube_ir::{Backend, Error, ErrorKind};

use super::VERSION;
use super::encoding::write_line;
use super::wire::{Answer, Job, Request};

/// Answers each line of `input` until it ends. A backend that could not be opened says why to every request.
pub fn serve(
    backend: Result<&dyn Backend, Error>,
    input: impl BufRead,
    mut output: impl Write,
) -> io::Result<()> {
    for line in input.lines() {
        let request =
            serde_json::from_str(&line?).map_err(|why| Error::invalid(format!("not a request: {why}")));
        write_line(
            &mut output,
            &backend.clone().and_then(|backend| answer(backend, request?)).unwrap_or_else(refusal),
        )?;
    }
    Ok(())
}

fn refusal(error: Error) -> Answer {
    match error.kind() {
        ErrorKind::Unsupported => Answer::Unsupported(error.message().into()),
        _ => Answer::Error(error.message().into()),
    }
}

fn answer(backend: &dyn Backend, request: Request) -> Result<Answer, Error> {
    match request {
        Request { protocol: VERSION, launch: Some(job), .. } => run(backend, job),
        Request { protocol: VERSION, launches, .. } if !launches.is_empty() => run_all(backend, launches),
        _ => Ok(Answer::Description {
            protocol: VERSION,
            device: backend.device().clone(),
            takes_batches: true,
        }),
    }
}

fn run(backend: &dyn Backend, mut job: Job) -> Result<Answer, Error> {
    let (module, mut unwritten) = (job.module()?, job.unwritten());
    let prepared = backend.prepare(module.kernel(&module.kernels[0].name)?)?;
    let outcome = prepared.launch(job.launch(&mut unwritten))?;
    let mut results = job.results(&unwritten, outcome);
    results.native_operations = prepared.native_operations();
    Ok(Answer::Done(results))
}

fn run_all(backend: &dyn Backend, mut jobs: Vec<Job>) -> Result<Answer, Error> {
    let modules = jobs.iter().map(Job::module).collect::<Result<Vec<_>, _>>()?;
    let mut unwritten: Vec<_> = jobs.iter().map(Job::unwritten).collect();
    let launches = jobs.iter_mut().zip(&mut unwritten).map(|(job, unwritten)| job.launch(unwritten));
    let outcomes =
        backend.run_all(modules.iter().flat_map(|module| module.kernels()).zip(launches).collect());
    let answers = jobs.into_iter().zip(&unwritten).zip(outcomes).map(|((job, unwritten), outcome)| {
        outcome.map_or_else(refusal, |outcome| Answer::Done(job.results(unwritten, outcome)))
    });
    Ok(Answer::Batch(answers.collect()))
}
