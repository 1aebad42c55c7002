//! The interface of anything that runs kernels.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use crate::{DeviceInfo, Error, Finding, Launch, Location, OwnedNativeOperationId, Severity, VerifiedKernel};

/// A device, and the compiler or interpreter in front of it.
pub trait Backend: Sync {
    /// What the device is and what it can take.
    fn device(&self) -> &DeviceInfo;

    /// Does all the work that launches of `kernel` have in common.
    fn prepare(&self, kernel: VerifiedKernel<'_>) -> Result<Box<dyn Prepared>, Error>;

    /// Prepares `kernel` and launches it once.
    fn run(&self, kernel: VerifiedKernel<'_>, launch: Launch<'_>) -> Result<Outcome, Error> {
        self.prepare(kernel)?.launch(launch)
    }

    /// As [`Self::run`] for each of `jobs`, in order. A compiler may take them all at once, which is faster.
    fn run_all(&self, jobs: Vec<(VerifiedKernel<'_>, Launch<'_>)>) -> Vec<Result<Outcome, Error>> {
        jobs.into_iter().map(|(kernel, launch)| self.run(kernel, launch)).collect()
    }
}

/// A kernel that is ready to launch, any number of times and from any thread.
pub trait Prepared: Send + Sync {
    /// Runs the kernel to its end. An error means that it did not start; its faults are in the outcome.
    fn launch(&self, launch: Launch<'_>) -> Result<Outcome, Error>;

    /// The native work that the ops at each place in the source have become.
    fn native_operations(&self) -> Vec<(Location, OwnedNativeOperationId)> {
        Vec::new()
    }
}

/// How long a backend spent on a transfer, a compilation or a launch.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Timing {
    /// What it did.
    pub id: OwnedNativeOperationId,
    /// By the wall clock.
    pub seconds: f64,
}

/// What a launch gives besides its buffers.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use = "a launch that found faults still returns `Ok`"]
pub struct Outcome {
    /// One for each faulty place, in the order of the source.
    pub findings: Vec<Finding>,
    /// What `printf` wrote.
    pub printed: String,
    /// Those that only the backend can measure.
    pub timings: Vec<Timing>,
}

impl Outcome {
    /// Whether some finding is an error.
    pub fn has_fault(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }
}
