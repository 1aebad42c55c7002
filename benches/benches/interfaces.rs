//! What each interface adds to a tiny and a huge copy, on one thread with all checks. Run `cargo build --release` first.

use std::error::Error;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use refcube_conformance::protocol::ChildBackend;
use refcube_interp::{Interpreter, Options};
use refcube_ir::{Backend, Launch};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const COPY: &str = "kernel copy(x: &[f32], out: &mut [f32]) { out[ABSOLUTE_POS] = x[ABSOLUTE_POS]; }";
const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const RELEASE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../release");
const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/interfaces");

/// Cubes, and units in each.
const GRIDS: [Grid; 2] = [[1, 32], [1 << 16, 256]];
type Grid = [u32; 2];

/// For `refcube run`, where `N` is the number of elements. The second writes what the later ones read.
const COMMANDS: [&str; 7] = [
    "x=zeros:N",
    "x=random:N --save x=x.npy",
    "x=random:N",
    "x=x.npy",
    "x=x.npy --save out=out.npy",
    "x=x.npy --against interp",
    "x=x.npy --json",
];

/// The least seconds of at least three tries, and of a fifth of a second's.
fn best(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let (first, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || first.elapsed() < Duration::from_millis(200) {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64());
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}

fn succeed(command: &mut Command) -> Result<String> {
    let output = command.current_dir(FOLDER).stderr(Stdio::inherit()).output();
    match output.map_err(|why| format!("{command:?}: {why}"))? {
        output if output.status.success() => Ok(String::from_utf8(output.stdout)?),
        output => Err(format!("{command:?}: {}", output.status).into()),
    }
}

fn prepared_launch(backend: &dyn Backend, [cubes, units]: Grid) -> Result<f64> {
    let copy = backend.prepare(refcube_ir::parse(COPY)?.kernel("copy")?)?;
    let x: Vec<f32> = (0..cubes * units).map(|at| at as f32).collect();
    let mut out = vec![0.0f32; x.len()];
    let seconds = best(|| {
        let launch = Launch::new([cubes, 1, 1], [units, 1, 1]).input("x", &x).output("out", &mut out);
        Ok(copy.launch(launch).map(drop)?)
    })?;
    assert!(out == x);
    Ok(seconds)
}

fn from_c([cubes, units]: Grid) -> Result<f64> {
    let arguments = [COPY.into(), cubes.to_string(), units.to_string()];
    Ok(succeed(Command::new(Path::new(FOLDER).join("from-c")).args(arguments))?.trim().parse()?)
}

fn whole_command(arguments: &str, [cubes, units]: Grid) -> Result<f64> {
    let all = format!("run copy.cube --threads 1 --cubes {cubes} --cube-dim {units} out=zeros:N {arguments}");
    let mut command = Command::new(Path::new(RELEASE).join("refcube"));
    command.args(all.replace('N', &(cubes * units).to_string()).split(' ')).stdout(Stdio::null());
    best(|| succeed(&mut command).map(drop))
}

fn main() -> Result<()> {
    std::fs::create_dir_all(FOLDER)?;
    std::fs::write(Path::new(FOLDER).join("copy.cube"), COPY)?;
    let files = [format!("{CHECKOUT}/benches/interfaces.c"), format!("{RELEASE}/librefcube_capi.a")];
    let include = format!("-I{CHECKOUT}/capi/include");
    succeed(Command::new("cc").args(files).args([&include, "-O2", "-lm", "-o", "from-c"]))?;
    let interpreter = Interpreter::new(Options { threads: NonZeroUsize::new(1), ..Options::default() });
    let serve = [&format!("{RELEASE}/refcube"), "serve", "--threads", "1"].map(String::from);
    let child = ChildBackend::new(serve.into(), Duration::from_secs(60))?;

    let column = |grid| -> Result<Vec<f64>> {
        let launches = [prepared_launch(&interpreter, grid), from_c(grid), prepared_launch(&child, grid)];
        launches.into_iter().chain(COMMANDS.map(|arguments| whole_command(arguments, grid))).collect()
    };
    let (tiny, huge) = (column(GRIDS[0])?, column(GRIDS[1])?);
    let names = ["Library", "C", "Child protocol"].map(String::from);
    let names = names.into_iter().chain(COMMANDS.map(|arguments| format!("`refcube run {arguments}`")));
    println!("| Interface | 32 elements, µs | 2^24 elements, ms | Over the library |\n|---|--:|--:|--:|");
    for (at, name) in names.enumerate() {
        println!("| {name} | {:.1} | {:.0} | {:.1} |", 1e6 * tiny[at], 1e3 * huge[at], huge[at] / huge[0]);
    }
    Ok(std::fs::remove_dir_all(FOLDER)?)
}
