//! `conform`, the child-process protocol, and the artifacts.

mod common;

use common::{EXAMPLES, Folder, Ran};
use serde_json::{Value, json};

const FAILING: &str = "sweep/sub/u8/x1/loaded";

/// Three cases, of which the fault strikes the middle one.
fn conform(folder: &Folder, fault: &str, options: &[&str]) -> Ran {
    let backend = format!("exec:python3 '{}/tests/faulty_backend.py' {fault}", env!("CARGO_MANIFEST_DIR"));
    let cases = ["sweep/add/u8/x1/loaded", FAILING, "sweep/mul/u8/x1/loaded"];
    folder.refcube_with(
        &[
            &["conform", "--json", "--threads", "1", "--timeout", "5", "--backend", &backend],
            &cases[..],
            options,
        ]
        .concat(),
    )
}

#[test]
fn the_python_example_passes_what_it_declares() {
    let ran = Folder::new("").refcube_with(&[
        "conform",
        "--json",
        "--backend",
        &format!("exec:python3 '{EXAMPLES}/backend.py'"),
    ]);
    let report = ran.json();
    assert!(ran.status == 0 && report["failed"] == 0 && report["passed"].as_u64() > Some(300), "{}", ran.err);
}

#[test]
fn a_faulty_child_costs_one_case() {
    for (fault, message) in [
        ("crashes", "ended without an answer (exit status: 7)"),
        ("hangs", "no answer within 5s"),
        ("babbles", "not one of the protocol"),
        ("skips", "that nothing wrote"),
        ("overruns", "wrote past the end of `out`"),
    ] {
        let ran = conform(&Folder::new(""), fault, &[]);
        assert_eq!(
            (ran.status, &ran.json()["passed"], &ran.json()["failed"]),
            (1, &json!(2), &json!(1)),
            "{fault}"
        );
        assert!(ran.err.contains(FAILING) && ran.err.contains(message), "{}", ran.err);
    }
}

#[test]
fn known_failures_must_fail_and_some_case_must_run() {
    let folder = Folder::new("");
    assert_eq!(
        conform(
            &folder,
            "babbles",
            &["--write-known-failures", "known.txt", "--junit", "r.xml", "--html", "r.html"]
        )
        .status,
        1
    );
    assert_eq!(conform(&folder, "babbles", &["--known-failures", "known.txt"]).status, 0);
    assert!(
        conform(&folder, "none", &["--known-failures", "known.txt"]).err.contains("it passes, but is listed")
    );
    folder.assert_refused("conform no-such-case", 1, "no case ran");
    folder.assert_refused("conform --backend exec:./absent", 3, "cannot start `./absent`");
    for file in ["r.xml", "r.html"] {
        let text = String::from_utf8(folder.read(file)).unwrap();
        assert!(
            text.contains("&lt;b&gt;&amp;faulty") && text.contains("&lt;rubbish") && !text.contains("<b>"),
            "{text}"
        );
    }
}

#[test]
fn our_own_child_passes_the_written_cases() {
    let backend = format!("exec:'{}' serve", env!("CARGO_BIN_EXE_refcube"));
    let report = Folder::new("")
        .refcube_with(&["conform", "--json", "--skip", "sweep/", "--backend", &backend])
        .json();
    assert!(report["failed"] == 0 && report["unsupported"] == 0, "{report}");
}

const SUBTRACT: &str = "kernel k(x: &[u8], out: &mut [u8]) {
    out[UNIT_POS] = x[1 - UNIT_POS] - 1;
}
launch k(cube_dim = 2) { x = [5, 7]; out = uninit(3); }";

#[test]
fn against_shows_differences_and_withholds_faulty_kernels() {
    let folder = Folder::new(SUBTRACT);
    let run = |fault: &str, units| {
        let backend =
            format!("exec:python3 '{}/tests/faulty_backend.py' {fault}", env!("CARGO_MANIFEST_DIR"));
        folder.refcube_with(&["run", "k.cube", "--cube-dim", units, "--against", &backend])
    };
    assert!(run("none", "2").out.contains("4 elements agree; 1 are unwritten"));
    let skipped = run("skips", "2");
    assert!(
        skipped.status == 1 && skipped.out.contains("`out[0]` is 205 (0xcd), expected 6 (0x6)"),
        "{}",
        skipped.out
    );
    let faulty = run("crashes", "3");
    assert!(
        faulty.status == 1
            && faulty.err.contains("interpreter alone")
            && faulty.err.contains("out-of-bounds")
    );
}

#[test]
fn artifacts_are_keyed_and_stamped() {
    let folder = Folder::new(SUBTRACT);
    assert_eq!(
        folder.refcube("run k.cube --replay r.json --determinism d.json --runs 3 --profile p.json").status,
        0
    );
    let [mut replay, determinism, profile] = ["r.json", "d.json", "p.json"]
        .map(|name| serde_json::from_slice::<Value>(&folder.read(name)).unwrap());
    assert!(
        [&replay, &determinism, &profile]
            .iter()
            .all(|it| it["device"]["vendor"] == "refcube" && it["version"] == 1)
    );
    // From `printf '\x06\x04\xcd' | sha256sum`.
    assert_eq!(
        determinism["host.download"]["out"],
        json!({"69c59c94bb3efb7d1ef50f5bc8ebcd81fc31c41a72e69178549f74313cbb2fb7": 3})
    );
    assert!(
        profile["counts"]["interp.rows"] == json!({"2": 4}) && profile["seconds"]["host.launch"].is_f64(),
        "{profile}"
    );

    folder.write("k.cube", "");
    assert!(folder.refcube("replay r.json --backend interp-plain").out.contains("4 elements agree"));
    replay["host.download"]["buffers"]["out"] = json!("BgXN");
    folder.write("r.json", replay.to_string());
    let ran = folder.refcube("replay r.json");
    assert!(ran.status == 1 && ran.out.contains("`out[1]` is 4 (0x4), expected 5 (0x5)"), "{}", ran.out);
    folder.assert_refused("replay p.json", 2, "this is a profile file");
}

#[test]
fn what_atomics_reach_is_compared_if_it_is_free_of_their_order() {
    let folder = Folder::new("kernel k(n: &mut [atomic<u32>]) { if atomic_add(n, 0, 1) == 9 { return; } }");
    assert_eq!(folder.refcube("run k.cube --cube-dim 2 n=0 --replay r.json").status, 0);
    let mut replay: Value = serde_json::from_slice(&folder.read("r.json")).unwrap();
    replay["device"]["capabilities"]["keeps_unit_order"] = json!(false);
    folder.write("r.json", replay.to_string());
    assert!(folder.refcube("replay r.json").out.contains("inconclusive"));
    assert!(folder.refcube("replay r.json --order-free").out.contains("1 elements agree"));
}

#[test]
fn stored_forms_run_and_cuda_is_printed() {
    let folder = Folder::new(SUBTRACT);
    folder.write("k.json", folder.refcube("emit k.cube --format json").out);
    assert_eq!(
        folder.refcube("run k.json --cube-dim 2 x=1,2 out=0,0 --json").json()["outputs"]["out"],
        json!([1, 0])
    );
    assert!(folder.refcube("emit k.cube").out.contains("__global__"));
}

#[test]
fn the_op_reference_is_that_of_the_table() {
    let folder = Folder::new("");
    assert!(
        include_str!("../../docs/semantics.md").ends_with(&folder.refcube("ops").out),
        "put the output of `refcube ops` there"
    );
    assert_eq!(folder.refcube("ops --json").json().as_array().map(Vec::len), Some(refcube_ir::Op::ALL.len()));
}
