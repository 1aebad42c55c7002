//! `run`, `check`, `test` and `devices`.

mod common;

use common::{EXAMPLES, Folder};
use serde_json::json;

const SCALE: &str = "kernel scale(x: &[f32], out: &mut [f32], gain: f32) {
    out[ABSOLUTE_POS] = gain / x[ABSOLUTE_POS];
}
launch scale(cube_dim = 2) { x = [1.0, 2.0]; out = uninit(3); gain = 1.0; expect out == [1.0, 0.5, _]; }
";

#[test]
fn the_example_multiplies() {
    let ran = Folder::new("").refcube_with(&["run", &format!("{EXAMPLES}/matmul.cube"), "--json"]);
    let expected: Vec<f64> = (0..1024)
        .map(|at| (0..32).map(|k| f64::from((at / 32 * 32 + k) * (32 * k + at % 32))).sum())
        .collect();
    let found: Vec<f64> = serde_json::from_value(ran.json()["outputs"]["out"].clone()).unwrap();
    // Past 2^24, each of the last few sums rounds.
    assert!(
        ran.status == 0
            && found.len() == 1024
            && found.iter().zip(expected).all(|(found, exact)| (found - exact).abs() <= 2.0)
    );
    assert_eq!(found[0], 333312.0);
}

#[test]
fn the_command_line_replaces_parts_of_the_launch() {
    let folder = Folder::new(SCALE);
    assert!(
        folder
            .refcube("run k.cube")
            .out
            .starts_with("out: f32[3] = [1.0, 0.5, _] (1 of 3 unwritten)\nscale: 1 cube of 2 units")
    );
    let report = folder
        .refcube(
            "run k.cube --cubes 2 x=0,-0,NaN,4 out=zeros:4 gain=-2 --backend interp-plain --threads 2 --json",
        )
        .json();
    assert_eq!(report["outputs"], json!({"out": ["-inf", "inf", "NaN", -0.5]}));
    assert!(
        report["findings"] == json!([])
            && report["prepare_seconds"].is_f64()
            && report["run_seconds"].is_f64()
    );
    assert_eq!(folder.refcube("run k.cube --json").json()["unwritten"], json!({"out": [[2, 3]]}));
    assert_eq!(
        folder.refcube("run k.cube --json x=alias:out out=range:2 gain=3").json()["outputs"]["out"],
        json!(["inf", 3.0])
    );
}

#[test]
fn faults_exit_with_1_and_warnings_with_0() {
    let folder = Folder::new(SCALE);
    let ran = folder.refcube("run k.cube --cube-dim 3 --checks bounds --json");
    let finding = &ran.json()["findings"][0];
    let fields =
        ["kind", "severity", "line", "unit", "variable", "index"].map(|field| finding[field].clone());
    assert_eq!((ran.status, json!(fields)), (1, json!(["out-of-bounds", "error", 2, 2, "x", 2])));
    Folder::new("kernel k() { loop {} }").assert_refused("run k.cube --fuel 1000", 1, "error[out-of-fuel]");
    Folder::new("kernel k(o: &mut [u8]) { o[0] = 1; }").assert_refused(
        "run k.cube --cube-dim 2 o=0",
        0,
        "warning[same-value-race]",
    );
}

#[test]
fn bad_usage_names_its_cause() {
    let folder = Folder::new(SCALE);
    folder.write("latin1.cube", b"\n// caf\xe9");
    folder.write("broken.cube", "kernel k() {\n  let x = ;\n}");
    for (arguments, cause) in [
        ("run absent.cube", "absent.cube"),
        ("check latin1.cube", "line 2 is not UTF-8"),
        ("check broken.cube", "broken.cube:2:11"),
        ("run k.cube --kernel other", "no kernel `other`"),
        ("run k.cube y=1", "no parameter `y`"),
        ("run k.cube gain=1 gain=2", "given twice"),
        ("run k.cube gain=one", "`one` is not a `f32`"),
        ("run k.cube gain=1,2", "takes one `f32`"),
        ("run k.cube x=ones:3", "none of `zeros`"),
        ("run k.cube x=data.csv", "or a .npy or .safetensors file"),
        ("run k.cube x=zeros:2,2", "`zeros:4x8` for a shape"),
        ("run k.cube --cubes 2x2", "expected X, X,Y or X,Y,Z"),
        ("run k.cube --against interp --rtol NaN", "a finite number"),
        ("run k.cube --against interp --atol=-1", "0 or more"),
        ("run k.cube x=zeros:99999999999999", "more than"),
        ("run k.cube --cube-dim 1025", "1 to 1024 units along X"),
        ("run k.cube --cubes 2147483648", "cubes along X"),
        ("run k.cube --plane-dim 65", "1 to 64"),
        ("run k.cube --save gain=g.npy", "no buffer"),
        ("run k.cube --save out=absent/g.npy", "no such folder"),
        ("run k.cube --trace 2", "no unit 0 of cube (0, 0, 1)"),
    ] {
        folder.assert_refused(arguments, 2, cause);
    }
    Folder::new("kernel k(n: u32) {}").assert_refused("run k.cube", 2, "add `n=VALUE`, with one number");
    Folder::new("").assert_refused("emit k.cube", 2, "there is no kernel");
    folder.assert_refused("run k.cube --backend abacus", 3, "no backend `abacus`");
    Folder::new("kernel k() {\n shared s: [u8; 300000]; }").assert_refused("run k.cube", 2, "k.cube:2");
}

#[test]
fn test_holds_a_file_to_its_expectations() {
    assert!(Folder::new(SCALE).refcube("test k.cube").out.ends_with("1 passed, 0 failed\n"));
    for (right, wrong, complaint) in [
        ("0.5, _", "0.25, _", "`out[1]` is 0.5"),
        ("0.5, _", "0.5, 0.0", "is unwritten"),
        ("cube_dim = 2", "cube_dim = 3", "out-of-bounds"),
    ] {
        let ran = Folder::new(&SCALE.replace(right, wrong)).refcube("test k.cube");
        assert!(ran.status == 1 && ran.out.contains(complaint), "{}", ran.out);
    }
    Folder::new("kernel k() {}").assert_refused("test k.cube", 2, "no `launch`");
}

#[test]
fn check_prints_text_that_runs_the_same() {
    let folder = Folder::new(SCALE);
    folder.write("printed.cube", folder.refcube("check k.cube --print").out);
    assert_eq!(folder.refcube("test printed.cube").status, 0);
    assert_eq!(folder.refcube("devices --json").json()[0]["wgsize"], 1024);
}

const SOFTMAX: &str = "kernel softmax(x: &[f32], out: &mut [f32]) {
    let mut total = 0.0;
    for i in 0..2 {
        total += exp(x[i]);
    }
    let own = exp(x[UNIT_POS]);
    out[UNIT_POS] = own / total;
}
launch softmax(cube_dim = 2) { x = [0.0, 100.0]; out = uninit(2); }
";

#[test]
fn a_wrong_number_is_traced_to_its_cause() {
    let ran = Folder::new(SOFTMAX).refcube("run k.cube --trace 1 --explain out[1] --first-nan");
    insta::assert_snapshot!(format!("{}\n{}", ran.out.rsplit_once("softmax: ").unwrap().0, ran.err));
}

#[test]
fn portable_warns_of_what_depends_on_planes_and_order() {
    let folder = Folder::new(
        "kernel k(sum: &mut [u32], last: &mut [atomic<u32>]) {
            let total = plane_sum(1);
            if ABSOLUTE_POS == 0 { sum[0] = total; }
            atomic_store(last, 0, CUBE_POS);
        }",
    );
    let findings = folder.refcube("run k.cube --cubes 2 --cube-dim 32 sum=0 last=0 --portable --json").json()
        ["findings"]
        .clone();
    let found = [0, 1].map(|at| json!([findings[at]["line"], findings[at]["message"]]));
    assert_eq!(
        json!(found),
        json!([
            [2, "the result depends on the plane size: it differs at 4, 8, 16"],
            [4, "the result depends on the order of cubes"]
        ])
    );
    assert_eq!(Folder::new(SCALE).refcube("run k.cube --portable --json").json()["findings"], json!([]));
}
