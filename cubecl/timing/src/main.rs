//! Times first and steady launches through CubeCL's interface, on refcube with `bounds` checks and on cubecl-cpu.
//!
//! Each runtime gets the cube size and vector width that it asks for, as it would from a framework. Each uses
//! every core that it is allowed, so `taskset` sets the number of threads for both.

use std::time::Instant;

use cubecl_core::server::Handle;
use cubecl_core::{self as cubecl, prelude::*};
use refcube_cubecl::{Checks, Runtime, Settings};

/// Of the square that each buffer holds.
const SIDE: usize = 1024;
const KERNELS: [&str; 6] = ["saxpy", "polynomial", "sigmoid", "stencil", "column_sums", "matmul"];

/// `x` and `y` are squares of `SIDE` numbers, in vectors of `N`.
#[cube(launch_unchecked)]
fn kernel<N: Size>(
    x: &[Vector<f32, N>],
    y: &[Vector<f32, N>],
    out: &mut [Vector<f32, N>],
    #[comptime] which: usize,
) {
    let at = ABSOLUTE_POS;
    let row = comptime![SIDE] / x.vector_size();
    let one = Vector::new(1.0f32);
    if at < out.len() {
        let mut result = x[at];
        match which {
            0 => result = result * Vector::new(2.5f32) + y[at],
            1 => {
                for _ in 0..32 {
                    result = result * y[at] + one;
                }
            }
            2 => result = one / (one + (-result).exp()),
            3 => {
                if at >= row && at + row < x.len() {
                    result += x[at - row] + x[at + row];
                }
            }
            4 => {
                for k in 1..64usize {
                    result += x[at + k * out.len()];
                }
            }
            _ => {
                for k in 0..row {
                    let left = x[at / row * row + k];
                    #[unroll]
                    for lane in 0..N::value() {
                        result +=
                            Vector::new(left.extract(lane)) * y[(k * N::value() + lane) * row + at % row];
                    }
                }
            }
        }
        out[at] = result;
    }
}

struct Measurement {
    /// Seconds for a launch of one cube, with compilation.
    first: f64,
    /// The median seconds of the whole launch.
    steady: f64,
    output: Vec<f32>,
}

fn measure(client: &Client, which: usize) -> Measurement {
    let input = |period: usize| {
        let values: Vec<f32> = (0..SIDE * SIDE).map(|at| (at % period) as f32 / period as f32).collect();
        client.create_from_slice(f32::as_bytes(&values))
    };
    let outputs = if which < 4 { SIDE * SIDE } else { SIDE * SIDE / 64 };
    let (x, y, out) = (input(61), input(67), client.empty(4 * outputs));
    let width = client.io_optimized_vector_sizes(4).next().unwrap_or(1);
    let dim = CubeDim::new(client, outputs / width);
    let time = |cubes: u32| {
        let wait = || cubecl::future::block_on(client.sync()).unwrap();
        // SAFETY: the lengths are the handles' own, and the kernel stays inside them.
        let [x, y, out] = [&x, &y, &out].map(|it: &Handle| unsafe {
            BufferArg::from_raw_parts(it.clone(), it.size_in_used() as usize / 4)
        });
        wait();
        let start = Instant::now();
        // SAFETY: as above.
        unsafe { kernel::launch_unchecked(client, CubeCount::new_1d(cubes), dim, width, x, y, out, which) };
        wait();
        start.elapsed().as_secs_f64()
    };
    let first = time(1);
    let mut times: Vec<_> =
        (0..21).map(|_| time(((outputs / width) as u32).div_ceil(dim.num_elems()))).collect();
    times.sort_by(f64::total_cmp);
    Measurement { first, steady: times[10], output: f32::from_bytes(&client.read_one(out).unwrap()).into() }
}

fn main() {
    let ours = Settings { checks: Checks::Bounds, ..Settings::default() }.client().unwrap();
    let theirs = cubecl_cpu::CpuRuntime::client(&Default::default());
    println!("| Kernel | First, refcube | First, cubecl-cpu | Steady, refcube | Steady, cubecl-cpu |");
    let mut means = [1.0; 2];
    for (which, name) in KERNELS.into_iter().enumerate() {
        let [a, b] = [&ours, &theirs].map(|client| measure(client, which));
        let agrees = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-4 * b.abs();
        assert!(a.output.iter().zip(&b.output).all(agrees), "the runtimes disagree on {name}");
        let cells = [a.first, b.first, a.steady, b.steady].map(|seconds| format!("{:.2} ms", 1e3 * seconds));
        println!("| {name} | {} |", cells.join(" | "));
        means[0] *= (b.first / a.first).powf(1.0 / KERNELS.len() as f64);
        means[1] *= (a.steady / b.steady).powf(1.0 / KERNELS.len() as f64);
    }
    println!(
        "A first launch is {:.1} times faster, and a steady one takes {:.2} times as long.",
        means[0], means[1]
    );
}
