//! cubek's kernels against plain loops, each on a shape that fills its tiles and on one that does not.

use cubecl::config::autotune::AutotuneLevel;
use cubecl::prelude::{Scalar, TensorBinding};
use cubek_matmul::definition::{MatmulElems, MatmulGlobalElems};
use cubek_std::InputBinding;
use half::f16;
use refcube_frameworks::{Array, client};

/// A module for each strategy, with a test for each shape.
macro_rules! cases {
    ($check:ident, $aligned:expr, $ragged:expr; $($name:ident: $strategy:expr,)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn aligned() {
                $check($strategy, $aligned);
            }

            #[test]
            fn ragged() {
                $check($strategy, $ragged);
            }
        }
    )*};
}

fn halves<const RANK: usize>(array: &Array<RANK>) -> InputBinding {
    InputBinding::Normal(array.upload::<f16>(), f16::elem_type_native())
}

fn all_halves() -> MatmulElems {
    let half = f16::elem_type_native();
    MatmulElems::from_globals(&MatmulGlobalElems { lhs: half, rhs: half, out: half })
}

mod matmul {
    use cubek_matmul::multi_level::Strategy::{self, *};

    use super::*;

    fn check(strategy: Strategy, [m, n, k]: [usize; 3]) {
        let (a, b) = (Array::eighths([1, m, k], 1), Array::eighths([1, k, n], 2));
        let product =
            Array::from_fn([1, m, n], |[_, i, j]| (0..k).map(|l| a[[0, i, l]] * b[[0, l, j]]).sum());
        product.assert_written_by::<f16>(0.0, |out| {
            let (a, b) = (halves(&a), halves(&b));
            cubek_matmul::launch::launch_ref(&strategy.into(), &client(), a, b, out, &mut all_halves())
                .unwrap();
        });
    }

    cases! { check, [64, 64, 64], [37, 29, 43];
        unit: SimpleUnit(Default::default()),
        double_unit: DoubleUnit(Default::default()),
        tensor_core: SimpleCyclicCmma(Default::default()),
        manual_tensor_core: DoubleCyclicMma(Default::default()),
    }

    // Asynchronous copies need rows of whole 16 bytes.
    cases! { check, [64, 64, 64], [37, 40, 56];
        tensor_map: SimpleTmaCmma(Default::default()),
        specialised: SpecializedCyclicCmma(Default::default()),
        specialised_tensor_map: SpecializedTmaMma(Default::default()),
    }
}

mod reduce {
    use cubek_reduce::components::instructions::ReduceOperationConfig::{Max, Sum};
    use cubek_reduce::launch::RoutineStrategy::{self, *};
    use cubek_reduce::launch::VectorizationStrategy;
    use cubek_reduce::routines::BlueprintStrategy::Inferred;
    use cubek_reduce::routines::{cube::CubeStrategy, plane::PlaneStrategy, unit::UnitStrategy};
    use cubek_reduce::{ReduceDtypes, ReduceStrategy};

    use super::*;

    fn check(routine: RoutineStrategy, [rows, columns]: [usize; 2]) {
        let (x, single) = (Array::eighths([rows, columns], 3), f32::elem_type_native());
        let reduce = |axis, operation, out: TensorBinding| {
            let vectorization = VectorizationStrategy { parallel_output_vectorization: false };
            let strategy = ReduceStrategy {
                autotune_level: AutotuneLevel::Full,
                routine: routine.clone(),
                vectorization,
            };
            let types = ReduceDtypes { input: single, output: single, accumulation: single };
            cubek_reduce::reduce(&client(), x.upload::<f32>(), out, axis, strategy, operation, types)
                .unwrap();
        };
        Array::from_fn([rows, 1], |[i, _]| (0..columns).map(|j| x[[i, j]]).sum())
            .assert_written_by::<f32>(0.0, |out| reduce(1, Sum, out));
        Array::from_fn([1, columns], |[_, j]| (0..rows).map(|i| x[[i, j]]).fold(f64::MIN, f64::max))
            .assert_written_by::<f32>(0.0, |out| reduce(0, Max, out));
    }

    cases! { check, [8, 256], [7, 203];
        unit: Unit(Inferred(UnitStrategy)),
        plane: Plane(Inferred(PlaneStrategy { independent: true })),
        cube: Cube(Inferred(CubeStrategy { use_planes: true })),
    }
}

mod convolution {
    use cubek_convolution::ConvAlgorithm::{self, *};
    use cubek_convolution::{AcceleratedTileKind, ConvolutionArgs, ConvolutionInputs, Strategy};

    use super::*;

    /// A window of 3 by 3, with a padding of 1.
    fn check(algorithm: ConvAlgorithm, [height, width, channels, filters]: [usize; 4]) {
        let (x, weight) =
            (Array::eighths([2, height, width, channels], 4), Array::eighths([filters, 3, 3, channels], 5));
        let expected = Array::from_fn([2, height, width, filters], |[image, row, column, filter]| {
            let term = |at: usize| {
                let (down, across, channel) = (at % 3, at / 3 % 3, at / 9);
                let (y, z) = ((row + down).checked_sub(1)?, (column + across).checked_sub(1)?);
                (y < height && z < width)
                    .then(|| x[[image, y, z, channel]] * weight[[filter, down, across, channel]])
            };
            (0..9 * channels).filter_map(term).sum()
        });
        expected.assert_written_by::<f16>(0.0, |out| {
            let strategy = Strategy::Inferred { algorithm, tile_kind: AcceleratedTileKind::Cmma };
            let inputs =
                ConvolutionInputs::Forward { input: halves(&x), weight: halves(&weight), bias: None, out };
            let arguments = ConvolutionArgs { stride: [1; 2], padding: [1; 2], dilation: [1; 2] };
            cubek_convolution::launch_ref(&strategy, &client(), inputs, arguments, all_halves()).unwrap();
        });
    }

    cases! { check, [8, 8, 16, 16], [7, 5, 8, 24];
        tensor_core: SimpleSyncCyclic,
        asynchronous: SimpleAsyncCyclic,
        tensor_map: SimpleAsyncTma,
    }
}

mod attention {
    use cubek_attention::forward::definition::{AttentionGlobalTypes, AttentionOptions};
    use cubek_attention::forward::launch::BlueprintStrategy::Inferred;
    use cubek_attention::forward::launch::{Strategy, launch_ref};
    use cubek_attention::forward::routines::blackbox_accelerated::BlackboxAcceleratedStrategy;

    use super::*;

    /// The result is a weighted mean of values up to 1. Scores, weights and the mean each round to f16, whose
    /// steps there are at most 2^-10.
    const TOLERANCE: f64 = 4.0 / 1024.0;

    fn check(strategy: Strategy, [queries, keys, depth]: [usize; 3]) {
        let [q, k, v] = [(queries, 6), (keys, 7), (keys, 8)]
            .map(|(rows, seed)| Array::eighths([1, 2, rows, depth], seed));
        let weights = Array::from_fn([2, queries, keys], |[head, i, j]| {
            let score: f64 = (0..depth).map(|at| q[[0, head, i, at]] * k[[0, head, j, at]]).sum();
            (score / (depth as f64).sqrt()).exp()
        });
        let expected = Array::from_fn([1, 2, queries, depth], |[_, head, i, at]| {
            let total: f64 = (0..keys).map(|j| weights[[head, i, j]]).sum();
            (0..keys).map(|j| weights[[head, i, j]] * v[[0, head, j, at]] / total).sum()
        });
        expected.assert_written_by::<f16>(TOLERANCE, |out| {
            let mask = AttentionGlobalTypes::mask_dtype(&client());
            let types = AttentionGlobalTypes::from_single_float_dtype(f16::elem_type_native(), mask);
            let options = AttentionOptions { causal: false, accumulator_precision: Default::default() };
            let [q, k, v] = [q, k, v].map(|array| array.upload::<f16>());
            launch_ref(strategy, &client(), q, k, v, None, out, &types, options).unwrap();
        });
    }

    cases! { check, [32, 64, 32], [21, 45, 32];
        unit: Strategy::Unit(Inferred(())),
    }

    // cubek refuses a part of a tile of queries.
    cases! { check, [32, 64, 32], [16, 45, 32];
        tensor_core: Strategy::BlackboxAccelerated(Inferred(BlackboxAcceleratedStrategy { num_planes: 1, seq_q: 1, seq_kv: 1 })),
    }
}
