//! Each setting, in Rust and in the environment.

use std::process::Command;
use std::sync::Arc;

use cubecl_core::{self as cubecl, prelude::*};
use refcube_cubecl::{Checks, OtherBackend, RefcubeRuntime, Runtime, Save, Settings};
use refcube_interp::Interpreter;
use refcube_ir::{
    Backend, DeviceInfo, Document, Error, FindingKind, Launch, Outcome, Prepared, Values, VerifiedKernel,
};

use crate::findings::{double, reverse};
use crate::{argument, assert_fails, numbers, one, read};

#[cube(launch)]
fn count_plane(out: &mut [u32]) {
    out[0] = plane_sum(1u32);
}

fn plane_size(client: &Client) -> u32 {
    let out = client.empty(4);
    count_plane::launch(client, one(), CubeDim::new_1d(64), argument(&out));
    read(client, out)[0]
}

fn race(client: &Client) -> cubecl::server::Handle {
    let data = numbers(client, 64);
    reverse::launch(client, one(), CubeDim::new_1d(64), argument(&data), false);
    data
}

#[test]
fn planes_have_the_chosen_size() {
    for plane_dim in [1, 8, 64] {
        let client = Settings { plane_dim, ..Settings::default() }.client().unwrap();
        assert_eq!([plane_size(&client), client.properties().hardware.plane_size_max], [plane_dim; 2]);
    }
}

#[test]
fn a_finding_is_allowed_only_for_its_kernel_and_kind() {
    for (allow, passes) in
        [("reverse:race", true), (":race", true), ("other:race", false), ("reverse:misaligned", false)]
    {
        let client =
            Settings { allow: vec![allow.parse().unwrap()], ..Settings::default() }.client().unwrap();
        assert_eq!(client.read_one(race(&client)).is_ok(), passes, "{allow}");
    }
    let client = Settings { checks: Checks::Bounds, ..Settings::default() }.client().unwrap();
    assert!(client.read_one(race(&client)).is_ok());
}

/// Runs the one launch that `launches` leaves in a file again.
fn replay(kernel: &str, launches: impl FnOnce(&Client)) -> (Values, Outcome) {
    let directory = tempfile::tempdir().unwrap();
    let save = Some(Save { directory: directory.path().join("new"), kernel: kernel.into(), launches: 1 });
    launches(&Settings { save, ..Settings::default() }.client().unwrap());
    let files: Vec<_> = directory.path().join("new").read_dir().unwrap().collect();
    let [Ok(file)] = &files[..] else { panic!("{files:?}") };
    let document = Document::parse("saved.cube", &std::fs::read_to_string(file.path()).unwrap()).unwrap();
    let kernel = document.module.kernel(&document.cases[0].kernel).unwrap();
    let mut values = document.cases[0].values(&kernel, |_, _, _| unreachable!("it names no file")).unwrap();
    let outcome = Interpreter::default().run(kernel, values.launch()).unwrap();
    (values, outcome)
}

#[test]
fn the_first_launch_of_a_chosen_kernel_is_saved() {
    let launches = |client: &Client| {
        assert_fails(client, race(client), &["race"]);
        assert_eq!([plane_size(client), plane_size(client)], [32; 2]);
    };
    assert_eq!(replay("reverse", launches).1.findings[0].kind, FindingKind::Race);
    let (values, _) = replay("count_plane", launches);
    assert_eq!(values.tensor("buffer_0").unwrap().as_slice(), Some(&[32u32][..]));
}

#[test]
fn a_saved_launch_keeps_which_elements_are_unwritten() {
    let (_, outcome) = replay("double", |client| {
        let (input, out) = (client.empty(12), client.empty(12));
        count_plane::launch(client, one(), CubeDim::new_single(), argument(&input));
        double::launch(client, one(), CubeDim::new_1d(3), argument(&input), argument(&out));
        assert_fails(client, out, &["error[undefined-value]"]);
    });
    let found: Vec<_> = outcome.findings.iter().map(|it| (it.kind, it.at.index, it.count)).collect();
    assert_eq!(found, [(FindingKind::UndefinedValue, Some(1), 2)]);
}

#[test]
fn a_directory_that_cannot_be_made_fails_the_launch() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let save = Save { directory: file.path().into(), kernel: String::new(), launches: 1 };
    let client = Settings { save: Some(save), ..Settings::default() }.client().unwrap();
    assert_fails(&client, race(&client), &["cannot write"]);
}

/// Runs kernels with planes of 4, whatever the launch says, so that its results are not the interpreter's.
struct SmallPlanes<T>(T);

impl Backend for SmallPlanes<Interpreter> {
    fn device(&self) -> &DeviceInfo {
        self.0.device()
    }

    fn prepare(&self, kernel: VerifiedKernel<'_>) -> Result<Box<dyn Prepared>, Error> {
        Ok(Box::new(SmallPlanes(self.0.prepare(kernel)?)))
    }
}

impl Prepared for SmallPlanes<Box<dyn Prepared>> {
    fn launch(&self, launch: Launch<'_>) -> Result<Outcome, Error> {
        let outcome = self.0.launch(Launch { plane_dim: Some(4), ..launch })?;
        assert!(!outcome.has_fault(), "a launch with a fault reached the backend");
        Ok(outcome)
    }
}

#[test]
fn another_backend_gives_the_results_of_launches_without_faults() {
    let backend = Some(OtherBackend(Arc::new(SmallPlanes(Interpreter::default()))));
    let client = Settings { backend, ..Settings::default() }.client().unwrap();
    assert_fails(&client, race(&client), &["error[race]"]);
    assert_eq!(plane_size(&client), 4);
}

#[test]
#[ignore = "`the_environment_sets_the_default_device` runs it"]
fn twice_with_planes_of_16() {
    let client = RefcubeRuntime::client(&Default::default());
    assert_eq!([plane_size(&client), plane_size(&client)], [16; 2]);
}

#[test]
fn the_environment_sets_the_default_device() {
    let run = |name: &str, value: &str| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--ignored", "twice_with_planes_of_16"])
            .env("REFCUBE_PLANE_DIM", "16")
            .env(name, value);
        let output = command.output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let warnings =
        |(passed, log): (bool, String)| passed.then(|| log.matches("warning[same-value-race]").count());
    assert_eq!(warnings(run("REFCUBE_CHECKS", "all")), Some(1));
    assert_eq!(warnings(run("REFCUBE_CHECKS", "bounds")), Some(0));
    assert_eq!(warnings(run("REFCUBE_ALLOW", "other:race,count_plane:same-value-race")), Some(0));
    for (name, value, reason) in [
        ("REFCUBE_PLANE_DIM", "many", "REFCUBE_PLANE_DIM cannot be \"many\""),
        ("REFCUBE_PLANE_DIM", "48", "a power of two up to 64, not 48"),
        ("REFCUBE_CHECKS", "some", "it is `all` or `bounds`"),
        ("REFCUBE_ALLOW", "sum:races", "there is no kind `races`"),
        ("REFCUBE_ALLOW", ":deadlock", "cannot be allowed"),
        ("REFCUBE_BACKEND", "./no-such-program", "REFCUBE_BACKEND cannot be"),
        ("REFCUBE_THREADS", "0", "REFCUBE_THREADS cannot be"),
        ("REFCUBE_FUEL", "1", "out-of-fuel"),
    ] {
        let (passed, log) = run(name, value);
        assert!(!passed && log.contains(reason), "{name}={value}:\n{log}");
    }
}
