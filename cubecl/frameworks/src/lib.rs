//! Test data for checking frameworks' kernels against plain loops.
//!
//! ```
//! let ones = refcube_frameworks::Array::from_fn([2, 3], |_| 1.0);
//! assert_eq!(ones[[1, 2]], 1.0);
//! ```

use std::ops::Index;

use cubecl::client::Client;
use cubecl::prelude::{CubeElement, Float, TensorBinding};
use cubecl::server::Handle;

/// The client of the CPU device, which the patch makes refcube's.
pub fn client() -> Client {
    let client = cubecl::Device::Cpu(Default::default()).client();
    assert_eq!(client.name(), "refcube");
    client
}

/// A dense array on the host.
pub struct Array<const RANK: usize> {
    shape: [usize; RANK],
    values: Vec<f64>,
}

fn strides<const RANK: usize>(shape: [usize; RANK]) -> [usize; RANK] {
    std::array::from_fn(|axis| shape[axis + 1..].iter().product())
}

impl<const RANK: usize> Array<RANK> {
    /// Each element from its coordinates.
    pub fn from_fn(shape: [usize; RANK], element: impl FnMut([usize; RANK]) -> f64) -> Self {
        let coordinates = |at: usize| std::array::from_fn(|axis| at / strides(shape)[axis] % shape[axis]);
        Self { shape, values: (0..shape.iter().product()).map(coordinates).map(element).collect() }
    }

    /// Eighths from -1 to 1. They are exact in f16, and so are their products and short sums in f32.
    pub fn eighths(shape: [usize; RANK], seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::from_fn(shape, |_| f64::from(random.i8(-8..=8)) / 8.0)
    }

    /// A copy on the device, with elements of type `F`.
    pub fn upload<F: Float + CubeElement>(&self) -> TensorBinding {
        let values: Vec<F> = self.values.iter().map(|&value| F::new(value as f32)).collect();
        self.binding(client().create_from_slice(F::as_bytes(&values)))
    }

    fn binding(&self, handle: Handle) -> TensorBinding {
        // SAFETY: each caller makes `handle` as large as the shape.
        unsafe { TensorBinding::from_raw_parts(handle, strides(self.shape).into(), self.shape.into()) }
    }

    /// Panics unless `launch` fills an unwritten tensor with these values as `F`, to within `tolerance`.
    #[track_caller]
    pub fn assert_written_by<F: Float + CubeElement>(
        &self,
        tolerance: f64,
        launch: impl FnOnce(TensorBinding),
    ) {
        let output = client().empty(self.values.len() * size_of::<F>());
        launch(self.binding(output.clone()));
        let bytes = client().read_one(output).unwrap();
        for (at, (actual, &expected)) in F::from_bytes(&bytes).iter().zip(&self.values).enumerate() {
            let [actual, expected] = [*actual, F::new(expected as f32)].map(|it| it.to_f64().unwrap());
            assert!((actual - expected).abs() <= tolerance, "element {at} is {actual}, not {expected}");
        }
    }
}

impl<const RANK: usize> Index<[usize; RANK]> for Array<RANK> {
    type Output = f64;

    fn index(&self, coordinates: [usize; RANK]) -> &f64 {
        &self.values
            [coordinates.iter().zip(strides(self.shape)).map(|(at, stride)| at * stride).sum::<usize>()]
    }
}
