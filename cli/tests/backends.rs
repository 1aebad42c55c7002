//! `conform`, the child-process protocol, and the artifacts.

mod common;

use common::{EXAMPLES, Folder, Ran, faulty};
use serde_json::{Value, json};

const FAILING: &str = "sweep/sub/u8/x1/loaded";

/// Three cases, of which the fault strikes the middle one.
fn conform(folder: &Folder, fault: &str, options: &[&str]) -> Ran {
    let backend = faulty(fault);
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
    let (folder, backend) = (Folder::new(""), format!("exec:python3 '{EXAMPLES}/backend.py'"));
    let ran = folder.refcube_with(&["conform", "--json", "--backend", &backend]);
    let report = ran.json();
    assert!(ran.status == 0 && report["failed"] == 0 && report["passed"].as_u64() > Some(300), "{}", ran.err);
    let ran = folder.refcube_with(&["fuzz", "--json", "--count", "30", "--fail-fast", "--backend", &backend]);
    assert!(
        ran.status == 0 && ran.json()["coverage"]["variable_kinds"]["ConstantArray"].is_u64(),
        "{}",
        ran.out
    );
}

#[test]
fn the_report_tells_unsupported_from_passed_and_links_to_failures() {
    let folder = Folder::new("");
    let options = [
        "conform",
        "sweep/add/u8/",
        "sweep/sub/u8/",
        "sweep/exp/f32/",
        "sweep/mul/u8/x1",
        "--html",
        "r.html",
    ];
    assert_eq!(folder.refcube_with(&[&options[..], &["--backend", &faulty("skips")]].concat()).status, 1);
    let page = String::from_utf8(folder.read("r.html")).unwrap();
    for part in [
        "<th>add<td class=partly>2/6<td>\n",
        "<th>mul<td class=passed>2/2<td>\n",
        "<th>exp<td><td class=unsupported>0/6\n",
        &format!("<th>sub<td class=failed><a href=\"#{FAILING}\">0/6</a>"),
        &format!("<details id=\"{FAILING}\">"),
    ] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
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
fn a_printed_case_is_a_file_that_test_runs() {
    let (folder, backend) = (Folder::new(""), faulty("skips"));
    folder
        .write("own.cube", folder.refcube_with(&["conform", "--print", FAILING, "--backend", &backend]).out);
    folder.write("wide.cube", folder.refcube("conform --print synchronisation/spin_lock").out);
    assert!(folder.refcube("test own.cube wide.cube").out.ends_with("2 passed, 0 failed\n"));
    let ran = folder.refcube_with(&["test", "wide.cube", "own.cube", "--backend", &backend]);
    assert!(ran.out.ends_with("0 passed, 1 failed, 1 unsupported\n"), "{}{}", ran.out, ran.err);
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
        folder.refcube_with(&["run", "k.cube", "--cube-dim", units, "--against", &faulty(fault)])
    };
    assert!(run("none", "2").out.contains("2 elements agree; 1 are left out"));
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
    assert!(folder.refcube("replay r.json --backend interp-plain").out.contains("2 elements agree"));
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
    folder.write("k.JSON", folder.refcube("emit k.cube --format json").out);
    assert_eq!(
        folder.refcube("run k.JSON --cube-dim 2 x=1,2 out=0,0 --json").json()["outputs"]["out"],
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
