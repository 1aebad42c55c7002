//! Burn's layers, forward and backward, on refcube and on `burn-flex`, which does not use CubeCL.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::pool::{AdaptiveAvgPool2dConfig, MaxPool2dConfig};
use burn::nn::transformer::{TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig, PaddingConfig2d};
use burn::tensor::activation::relu;
use burn::tensor::{Device, Gradients, Tensor, TensorData};

/// Of the largest magnitude in a tensor. Burn multiplies f32 matrices as tf32, whose inputs keep 11 bits, and
/// a gradient passes through up to 8 products of two inputs each.
const TOLERANCE: f32 = 16.0 / 2048.0;

/// The same numbers on every device.
struct Numbers(fastrand::Rng, Device);

impl Numbers {
    fn tensor<const D: usize>(&mut self, shape: [usize; D]) -> Tensor<D> {
        let values: Vec<f32> = (0..shape.iter().product()).map(|_| self.0.f32() - 0.5).collect();
        Tensor::from_data(TensorData::new(values, shape), &self.1)
    }
}

impl ModuleMapper for Numbers {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.map(|old| if old.is_require_grad() { self.tensor(old.dims()).require_grad() } else { old })
    }
}

fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_to_vec().unwrap()
}

/// A model's output, and then the gradient of each of its parameters.
struct Results(Gradients, Vec<Vec<f32>>);

impl ModuleVisitor for Results {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        self.1.extend(param.val().grad(&self.0).map(values));
    }
}

fn results<const D: usize>(model: &impl Module, output: Tensor<D>, loss: Tensor<1>) -> Vec<Vec<f32>> {
    let mut results = Results(loss.backward(), vec![values(output)]);
    model.visit(&mut results);
    results.1
}

/// `step` must give an output and `parameters` gradients, the same on both devices.
fn check(parameters: usize, step: fn(&mut Numbers) -> Vec<Vec<f32>>) {
    refcube_frameworks::client();
    let [actual, expected] = [Device::cpu(), Device::flex()]
        .map(|device| step(&mut Numbers(fastrand::Rng::with_seed(1), device.autodiff())));
    assert_eq!([actual.len(), expected.len()], [1 + parameters; 2]);
    let largest = |values: &[f32]| values.iter().fold(0f32, |most, value| most.max(value.abs()));
    // A gradient that is zero but for rounding, such as that of the keys' bias, has no scale of its own.
    let least_scale = largest(&expected[1..].concat()) / 100.0;
    for (nth, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
        assert_eq!(actual.len(), expected.len());
        let scale = largest(expected).max(least_scale);
        let errors: Vec<_> = actual.iter().zip(expected).map(|(x, y)| (x - y).abs() / scale).collect();
        println!("tensor {nth}: {} elements, relative error {:e}", errors.len(), largest(&errors));
        assert!(
            errors.iter().all(|&error| error <= TOLERANCE),
            "tensor {nth} is {actual:?}, not {expected:?}"
        );
    }
}

#[derive(Module, Debug)]
struct Classifier {
    first: Conv2d,
    norm: BatchNorm,
    second: Conv2d,
    head: Linear,
}

#[test]
fn convolutional_network() {
    check(8, |numbers| {
        let device = &numbers.1.clone();
        let model = Classifier {
            first: Conv2dConfig::new([3, 8], [3, 3]).with_padding(PaddingConfig2d::Same).init(device),
            norm: BatchNormConfig::new(8).init(device),
            second: Conv2dConfig::new([8, 12], [3, 3]).init(device),
            head: LinearConfig::new(48, 10).init(device),
        }
        .map(numbers);
        let x = relu(model.norm.forward(model.first.forward(numbers.tensor([4, 3, 14, 14]))));
        let x = MaxPool2dConfig::new([2, 2]).with_strides([2, 2]).init().forward(x);
        let x = AdaptiveAvgPool2dConfig::new([2, 2]).init().forward(relu(model.second.forward(x)));
        let logits = model.head.forward(x.reshape([4, 48]));
        let labels = Tensor::from_data([3, 0, 9, 4], device);
        results(&model, logits.clone(), CrossEntropyLossConfig::new().init(device).forward(logits, labels))
    });
}

#[test]
fn transformer_block() {
    check(16, |numbers| {
        let model =
            TransformerEncoderConfig::new(32, 64, 4, 1).with_dropout(0.0).init(&numbers.1).map(numbers);
        let mask = burn::nn::attention::generate_autoregressive_mask(2, 11, &numbers.1);
        let output = model.forward(TransformerEncoderInput::new(numbers.tensor([2, 11, 32])).mask_attn(mask));
        results(&model, output.clone(), (output - numbers.tensor([2, 11, 32])).powi_scalar(2).mean())
    });
}
