//! `refcube emit --format postcard`.

mod common;

use std::process::Command;

use common::Folder;

const KERNELS: &str = "
kernel tiled(out: &mut [f32]) { shared tile: [f32; 5000]; tile[UNIT_POS] = 1.5; out[UNIT_POS] = tile[UNIT_POS]; }
launch tiled(cubes = [1, 1, 1], cube_dim = [2, 1, 1]) { out = zeros(2); }
kernel private() { local own: [u32; 100]; own[0] = 1; }
";

/// Writes `k.postcard`, and gives the numbers on each line of the report.
fn emit(folder: &Folder, options: &[&str]) -> Vec<Vec<usize>> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_refcube"));
    let output = command
        .args(["emit", "k.cube", "--format", "postcard"])
        .args(options)
        .current_dir(&folder.0)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    folder.write("k.postcard", output.stdout);
    let numbers = |line: &str| line.split(' ').filter_map(|word| word.parse().ok()).collect();
    str::from_utf8(&output.stderr).unwrap().lines().map(numbers).collect()
}

#[test]
fn the_bytes_run_and_each_kernel_has_its_need() {
    let folder = Folder::new(KERNELS);
    let report = emit(&folder, &[]);
    let ran = folder.refcube("run k.postcard --kernel tiled --cube-dim 2 --json out=zeros:2");
    assert_eq!(ran.json()["outputs"]["out"], serde_json::json!([1.5, 1.5]));

    // Each is its array and a little more; checks add a bit for each byte.
    for (line, (units, array)) in report.iter().zip([(2, 5000 * 4), (64, 64 * 100 * 4)]) {
        assert!(line[0] == units && (array..array + 16_000).contains(&line[1]), "{report:?}");
        assert!(line[2] >= line[1] + array / 8, "{report:?}");
    }
    assert_eq!(report.len(), 2);
}

#[test]
fn the_need_follows_the_cube() {
    let folder = Folder::new(KERNELS);
    let report = emit(&folder, &["--kernel", "private", "--cube-dim", "32,32"]);
    assert!(report[0][0] == 1024 && report[0][1] > 1024 * 100 * 4, "{report:?}");
    folder.assert_refused("emit k.cube --format postcard --cube-dim 2000", 2, "1 to 1024 units along X");
}
