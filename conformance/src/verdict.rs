//! Runs one case on a backend, and says how it went.

use refcube_interp::Options;
use refcube_ir::op::Effect;
use refcube_ir::{Backend, Case, Error, ErrorKind, Expectation, Op, Outcome, Values, VerifiedKernel};

use crate::agreement::{Reference, Terms, derived_ulps};
use crate::launch_guarded;
use crate::suite::Entry;

/// How a case went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The backend gave the right answer.
    Passed,
    /// With what was wrong.
    Failed(String),
    /// The backend does not declare what the case needs. It is never a pass.
    Unsupported(String),
}

/// Runs a case of the suite.
pub fn judge(backend: &dyn Backend, entry: &Entry) -> Verdict {
    let judged = || {
        let mut document = entry.document(backend.device().plane_dim)?;
        let is_solitary = entry.subject.is_some_and(|(op, _)| {
            op != Op::MatrixMma && !matches!(op.info().effect, Effect::Plane | Effect::Sync)
        });
        let Case { cubes, cube_dim, .. } = &mut document.cases[0];
        // A device whose cubes are small gets one for each unit.
        if is_solitary && u64::from(cube_dim[0]) > backend.device().wgsize {
            std::mem::swap(cubes, cube_dim);
        }
        let (case, kernel) = (&document.cases[0], document.module.kernel(&document.cases[0].kernel)?);
        let values =
            case.values(&kernel, |path, _, _| Err(Error::invalid(format!("the suite has no file {path}"))))?;
        // A swept case's outputs are one op's results, so that op's bound is theirs.
        let ulps = entry.subject.and_then(|(op, ty)| backend.device().capabilities.ulps(op, ty.elem_type()));
        judge_case(backend, Options::default(), kernel, case, values, ulps)
    };
    judged().unwrap_or_else(|error| Verdict::Failed(error.to_string()))
}

/// Holds the interpreter to the expectations of `case`, and `backend` to the interpreter. An error is the
/// case's own, not the backend's.
pub fn judge_case(
    backend: &dyn Backend,
    options: Options,
    kernel: VerifiedKernel<'_>,
    case: &Case,
    mut values: Values,
    ulps: Option<u32>,
) -> Result<Verdict, Error> {
    let device = backend.device();
    let plane_dim = *values.plane_dim.get_or_insert(device.plane_dim);
    if let Err(refusal) =
        device.check_kernel(kernel).and_then(|()| device.check_grid(values.cubes, values.cube_dim, plane_dim))
    {
        return Ok(Verdict::Unsupported(refusal.message().into()));
    }
    let tolerance = case
        .expectations
        .iter()
        .find_map(|it| if let Expectation::Buffer { tolerance, .. } = it { *tolerance } else { None });
    let ulps = ulps.or_else(|| derived_ulps(&kernel, &device.capabilities));
    let terms = Terms { tolerance, ulps, is_order_free: true };
    let reference = match Reference::new(options, kernel, &values, &[&device.capabilities], terms) {
        Err(refusal) if refusal.kind() == ErrorKind::Unsupported => {
            return Ok(Verdict::Unsupported(refusal.message().into()));
        }
        other => other?,
    };
    let mismatches = case.mismatches(&reference.values, &reference.outcome);
    if !mismatches.is_empty() {
        return Ok(Verdict::Failed(mismatches.join("\n")));
    }
    if reference.outcome.has_fault() && !device.capabilities.reports_findings {
        return Ok(Verdict::Unsupported(
            "the kernel has a fault, and the backend reports no findings".into(),
        ));
    }
    Ok(run(backend, kernel, values, &reference).unwrap_or_else(|error| match error.kind() {
        ErrorKind::Unsupported => {
            Verdict::Failed(format!("it refused what it declares: {}", error.message()))
        }
        _ => Verdict::Failed(error.message().into()),
    }))
}

fn run(
    backend: &dyn Backend,
    kernel: VerifiedKernel<'_>,
    mut values: Values,
    reference: &Reference,
) -> Result<Verdict, Error> {
    let prepared = backend.prepare(kernel)?;
    if reference.outcome.has_fault() {
        let places = |outcome: &Outcome| {
            outcome
                .findings
                .iter()
                .map(|it| format!("{} at line {}", it.kind.name(), it.at.spot.line))
                .collect::<Vec<_>>()
        };
        let (found, expected) = (places(&prepared.launch(values.launch())?), places(&reference.outcome));
        return Ok(if found == expected {
            Verdict::Passed
        } else {
            Verdict::Failed(format!("it found {found:?}, expected {expected:?}"))
        });
    }
    let before = reference.compare(&values, "");
    let outcome = launch_guarded(&*prepared, &kernel, &mut values)?;
    if let Some(finding) = outcome.findings.iter().find(|_| outcome.has_fault()) {
        return Ok(Verdict::Failed(format!("a false alarm: {finding}")));
    }
    Ok(match reference.compare(&values, &outcome.printed) {
        after if after.is_mismatch() => Verdict::Failed(after.to_string()),
        // Doing nothing would have passed too.
        after if !before.is_mismatch() && (after.inconclusive.is_some() || reference.has_doubts()) => {
            Verdict::Unsupported(
                after.inconclusive.unwrap_or("the backend declares no bound on any result".into()),
            )
        }
        _ => Verdict::Passed,
    })
}
