//! `refcube fuzz` and `refcube shrink`, as users run them.

mod common;

use std::process::{Command, Stdio};
use std::time::Duration;

use common::{Folder, faulty};

const REFCUBE: &str = env!("CARGO_BIN_EXE_refcube");

#[test]
fn a_clean_campaign_leaves_nothing_behind() {
    let (folder, served) = (Folder::new(""), format!("exec:'{REFCUBE}' serve --backend interp-plain"));
    for backend in ["interp-plain", &served] {
        let ran = folder.refcube_with(&["fuzz", "--backend", backend, "--count", "70", "--json"]);
        let json = ran.json();
        assert_eq!((ran.status, &json["programs"], &json["mismatches"]), (0, &70.into(), &0.into()));
        assert!(json["seconds"].as_f64() > Some(0.0) && json["coverage"]["ops"]["add"].as_u64() > Some(70));
    }
    let ran = folder.refcube("fuzz --time 0.3");
    assert!(
        ran.status == 0 && ran.out.contains("variable kinds: 1") && ran.out.contains("mismatches 0"),
        "{}",
        ran.out
    );
    assert_eq!(folder.0.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_finding_is_a_file_that_test_runs() {
    let (folder, backend) = (Folder::new(""), faulty("overruns"));
    let ran = folder.refcube_with(&[
        "fuzz",
        "--backend",
        &backend,
        "--fail-fast",
        "--ops",
        "20",
        "--threads",
        "1",
        "--json",
    ]);
    let example = &ran.json()["groups"].as_object().unwrap().values().next().unwrap()["examples"][0].clone();
    let file = example["file"].as_str().unwrap();
    assert!(ran.status == 1 && example["ops"].as_u64() <= Some(2), "{example}");
    assert_eq!(folder.refcube_with(&["test", file]).status, 0);
    assert_eq!(folder.refcube_with(&["test", file, "--backend", &backend]).status, 1);
}

#[test]
fn after_kills_nothing_is_lost_or_counted_twice() {
    let folder = Folder::new("");
    let programs = || {
        folder.refcube("fuzz --merge killed --json").out.parse::<serde_json::Value>().ok()?["programs"]
            .as_u64()
    };
    let mut done = 0;
    for _ in 0..2 {
        let mut command = Command::new(REFCUBE);
        command.args(["fuzz", "--time", "1h", "--threads", "3", "--out", "killed"]).current_dir(&folder.0);
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        while programs().unwrap_or(0) <= done {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(100));
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        done = programs().unwrap();
    }
    // Past the gaps that the threads left.
    let [resumed, whole] = ["killed", "whole"]
        .map(|name| folder.refcube(&format!("fuzz --count {} --out {name} --json", done + 1000)).json());
    for field in ["programs", "ops", "coverage", "reach"] {
        assert_eq!(resumed[field], whole[field]);
    }
}

#[test]
fn bad_campaigns_are_refused() {
    let folder = Folder::new("");
    assert_eq!(folder.refcube("fuzz --count 1 --out a").status, 0);
    folder.assert_refused("fuzz --count 1 --out a --seed 1", 2, "seed 0, not 1");
    folder.assert_refused("fuzz --out .", 2, "other files");
    folder.assert_refused("fuzz --shard 3/2", 2, "is no shard");
    folder.assert_refused("fuzz --exclude frobnicate", 2, "none of OP, TYPE");
    folder.assert_refused("fuzz --exclude u32", 3, "every program needs");
    folder.assert_refused("fuzz --ops 0", 2, "1 to 10000 ops");
    folder.assert_refused("fuzz --backend exec:nothing-of-this-name", 3, "cannot start");
    folder.assert_refused("fuzz --merge nowhere", 2, "nowhere");
    folder.write("a/campaign.json", "{\"campaign_version\": 1");
    folder.assert_refused("fuzz --out a", 2, "not a whole campaign file");
    folder.write("a/campaign.json", "{\"campaign_version\": 2}");
    folder.assert_refused("fuzz --merge a", 2, "version 2");
}

const LONG: &str = "kernel k(x: &[u32], out: &mut [u32], gain: u32) {
    shared tile: [u32; 16];
    tile[UNIT_POS] = x[ABSOLUTE_POS] * gain;
    sync_cube();
    let mut sum = 0;
    for i in 0..4 { if i != 2 { sum += count_ones(tile[(UNIT_POS + i) % 16]); } }
    out[ABSOLUTE_POS] = sum;
}
launch k(cubes = 4, cube_dim = 16) { x = random(64); out = zeros(64); gain = 3; }";

#[test]
fn shrink_keeps_what_any_command_fails_on() {
    let folder = Folder::new(LONG);
    assert_eq!(folder.refcube("shrink k.cube -- grep -q count_ones").out, "k.shrunk.cube: 1 op, from 15\n");
    let text = String::from_utf8(folder.read("k.shrunk.cube")).unwrap();
    assert!(
        text.contains("count_ones") && text.contains("cubes = [1, 1, 1], cube_dim = [1, 1, 1]"),
        "{text}"
    );
    assert_eq!(folder.refcube("test k.shrunk.cube").status, 0);
    folder.assert_refused("shrink k.cube -- grep -q count_ones", 2, "there already");
    folder.assert_refused("shrink k.cube --out a.cube -- grep -q absent {}", 2, "no failure to keep");
    folder.assert_refused("shrink k.cube --out a.cube -- nothing-of-this-name", 2, "nothing-of-this-name");
}

#[test]
fn shrink_keeps_a_fault_that_the_file_has() {
    let folder = Folder::new(&LONG.replace("sync_cube();", ""));
    assert_eq!(folder.refcube_with(&["shrink", "k.cube", "--", REFCUBE, "run"]).status, 0);
    let findings = folder.refcube("run k.shrunk.cube --json").json()["findings"].clone();
    assert!(folder.read("k.shrunk.cube").len() < LONG.len() && findings[0]["kind"] == "race", "{findings}");
}
