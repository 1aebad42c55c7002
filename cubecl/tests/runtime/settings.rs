//! Each setting, in Rust and in the environment.

use std::process::Command;

use cubecl_core::{self as cubecl, prelude::*};
use refcube_conformance::artifact::{Artifact, Replay};
use refcube_cubecl::{Checks, RefcubeRuntime, Runtime, Save, Settings};
use refcube_interp::Interpreter;
use refcube_ir::{Document, FindingKind};

use crate::findings::reverse;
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

#[test]
fn saved_launches_replay() {
    let directory = tempfile::tempdir().unwrap();
    let saved = |kernel: &str| {
        let save = Save { directory: directory.path().join(kernel), kernel: kernel.into(), launches: 1 };
        let client = Settings { save: Some(save.clone()), ..Settings::default() }.client().unwrap();
        assert_fails(&client, race(&client), &["race"]);
        assert_eq!([plane_size(&client), plane_size(&client)], [32; 2]);
        let mut files: Vec<_> =
            save.directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        files.sort();
        let [text, json] = &files[..] else { panic!("{files:?}") };
        let [text, json] = [text, json].map(|path| std::fs::read_to_string(path).unwrap());
        assert_eq!(Document::parse("saved.cube", &text).unwrap().cases[0].cube_dim, [64, 1, 1]);
        let replay = Artifact::<Replay>::from_json(&json).unwrap();
        replay.run(&Interpreter::default(), Default::default(), Default::default()).unwrap()
    };
    assert_eq!(saved("reverse").0.findings[0].kind, FindingKind::Race);
    assert!(!saved("count_plane").1.unwrap().is_mismatch());
}

#[test]
fn a_directory_that_cannot_be_made_fails_the_launch() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let save = Save { directory: file.path().into(), kernel: String::new(), launches: 1 };
    let client = Settings { save: Some(save), ..Settings::default() }.client().unwrap();
    assert_fails(&client, race(&client), &["cannot write"]);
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
        ("REFCUBE_FUEL", "1", "out-of-fuel"),
    ] {
        let (passed, log) = run(name, value);
        assert!(!passed && log.contains(reason), "{name}={value}:\n{log}");
    }
}
