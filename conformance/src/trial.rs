//! Runs programs on a backend, and holds it to the interpreter.

use std::fmt;

use refcube_interp::Options;
use refcube_ir::{Backend, Error, ErrorKind, Outcome, Values};

use crate::Program;
use crate::agreement::{Reference, Terms, derived_ulps};
use crate::guard::Bands;

/// How a backend failed on a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// An output differs, or what was printed.
    Wrong,
    /// It crashed, hung, gave an error or wrote where it must not.
    Broken,
    /// It refused what it declares.
    Refused,
    /// It reported a fault that the program does not have.
    Alarm,
    /// Not the backend's fault but refcube's: the interpreter rejects a program that must be right.
    Reference,
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// How a program went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Everything that could be compared is the same.
    Agreed,
    /// Nothing could be compared, for this reason.
    Inconclusive(String),
    /// With what was wrong.
    Failed(Symptom, String),
}

impl Fate {
    /// How it failed, if it did.
    pub fn symptom(&self) -> Option<Symptom> {
        if let Self::Failed(symptom, _) = self { Some(*symptom) } else { None }
    }
}

/// Runs any program. It is left out of the comparison wherever the order of atomics could show.
pub fn try_one(backend: &dyn Backend, options: Options, program: &Program) -> Fate {
    try_all(backend, options, &[program], false).remove(0)
}

/// Runs programs as one batch. `is_order_free` vouches that no order of atomics changes what any of them gives.
pub fn try_all(
    backend: &dyn Backend,
    options: Options,
    programs: &[&Program],
    is_order_free: bool,
) -> Vec<Fate> {
    let capabilities = &backend.device().capabilities;
    let prepare = |program: &&Program| {
        let terms =
            Terms { tolerance: None, ulps: derived_ulps(&program.kernel(), capabilities), is_order_free };
        let prepared = program.values().and_then(|values| {
            backend.device().check_kernel(program.kernel())?;
            let reference = Reference::new(options, program.kernel(), &values, &[capabilities], terms)?;
            Ok((Bands::around(&values), values, reference))
        });
        match prepared {
            Ok((.., reference)) if reference.outcome.has_fault() => {
                Err(Fate::Failed(Symptom::Reference, reference.outcome.findings[0].to_string()))
            }
            other => other.map_err(|why| Fate::Inconclusive(why.message().into())),
        }
    };
    let mut trials: Vec<_> = programs.iter().map(prepare).collect();
    let jobs = programs.iter().zip(&mut trials).filter_map(|(program, trial)| {
        trial.as_mut().ok().map(|(bands, values, _)| (program.kernel(), bands.launch(values)))
    });
    let mut outcomes = backend.run_all(jobs.collect()).into_iter();

    let judge = |(program, trial): (&&Program, Result<(Bands, Values, Reference), Fate>)| {
        let (bands, mut values, reference) = trial?;
        let outcome = outcomes.next().unwrap_or_else(|| Err(Error::failed("the backend skipped a launch")));
        let outcome =
            outcome.and_then(|outcome| bands.take_back(&program.kernel(), &mut values).map(|()| outcome));
        Ok(fate(&reference, &values, outcome))
    };
    programs
        .iter()
        .zip(trials)
        .map(judge)
        .map(|fate: Result<_, Fate>| fate.unwrap_or_else(|early| early))
        .collect()
}

fn fate(reference: &Reference, values: &Values, outcome: Result<Outcome, Error>) -> Fate {
    match outcome {
        Err(why) if why.kind() == ErrorKind::Unsupported => {
            Fate::Failed(Symptom::Refused, why.message().into())
        }
        Err(why) => Fate::Failed(Symptom::Broken, why.message().into()),
        Ok(outcome) if outcome.has_fault() => Fate::Failed(Symptom::Alarm, outcome.findings[0].to_string()),
        Ok(outcome) => match reference.compare(values, &outcome.printed) {
            comparison if comparison.is_mismatch() => Fate::Failed(Symptom::Wrong, comparison.to_string()),
            comparison => comparison.inconclusive.map_or(Fate::Agreed, Fate::Inconclusive),
        },
    }
}
