//! The network from Burn's plain operations, on tensors of `[image, channel, row, column]`.

use burn::Tensor;
use burn::tensor::activation::{log_softmax, relu};
use burn::tensor::module::{avg_pool2d, conv_transpose2d, conv2d, max_pool2d};
use burn::tensor::ops::{AvgPoolOptions, ConvOptions, ConvTransposeOptions, MaxPoolOptions};
use burn::tensor::{Device, Int, TensorData, s};

use super::Network;
use super::module::{Layer, Weights};
use crate::kernels::{Dropout, Loss, NORM_EPSILON, Operation, Pass, Plan, SINGLE_VALUE_MOMENTUM, Window};

const SCORING_BATCH: usize = 256;

pub(super) fn logits(network: &Network, images: &[&[u8]]) -> Vec<f32> {
    let mut statistics = network.statistics.clone();
    let batches = images
        .chunks(SCORING_BATCH)
        .map(|images| forward(&network.plan, &network.weights, &mut statistics, images, None));
    batches.flat_map(|logits| Vec::from_iter(logits.into_data().iter::<f32>())).collect()
}

pub(super) fn loss(network: &mut Network, pass: Pass) -> (Tensor<1>, Loss) {
    let logits = forward(&network.plan, &network.weights, &mut network.statistics, pass.images, Some(pass));
    let ([images, classes], device, targets) = (logits.dims(), logits.device(), pass.targets);
    let weighted = targets.labels.iter().flat_map(|&label| {
        let weight = targets.class_weights.map_or(1.0, |weights| weights[label as usize]);
        let own = move |class| if class == label as usize { 1.0 - targets.smoothing } else { 0.0 };
        (0..classes).map(move |class| weight * (own(class) + targets.smoothing / classes as f32))
    });
    let weighted = Tensor::<2>::from_data(TensorData::new(weighted.collect(), [images, classes]), &device);
    let labels = Tensor::<2, Int>::from_data(TensorData::new(targets.labels.to_vec(), [images, 1]), &device);
    let mistakes: i64 = logits.clone().argmax(1).not_equal(labels).int().sum().into_scalar();
    let sum = (log_softmax(logits, 1) * weighted).sum().neg();
    let loss = Loss { sum: sum.clone().into_scalar(), mistakes: mistakes as usize, images };
    (sum / images as f32, loss)
}

/// A tensor from values that are `[image][row][column][channel]`.
fn from_pixels(
    values: Vec<f32>,
    [images, channels, height, width]: [usize; 4],
    device: &Device,
) -> Tensor<4> {
    Tensor::<4>::from_data(TensorData::new(values, [images, height, width, channels]), device)
        .permute([0, 3, 1, 2])
}

fn forward(
    plan: &Plan,
    weights: &Weights,
    statistics: &mut [Tensor<2>],
    images: &[&[u8]],
    training: Option<Pass>,
) -> Tensor<2> {
    let device = weights.device();
    let pixels = images.iter().copied().flatten().zip(plan.normalization.iter().cycle());
    let pixels = pixels.map(|(byte, [scale, shift])| f32::from(*byte) * scale + shift).collect();
    let mut values = vec![from_pixels(
        pixels,
        [images.len(), plan.input.channels, plan.input.height, plan.input.width],
        &device,
    )];
    let (mut layers, mut statistics) = (weights.layers.iter(), statistics.iter_mut());
    for (index, stage) in plan.stages.iter().enumerate() {
        let input = values[index].clone();
        let mut output = match stage.operation {
            Operation::MaxPool(window) => {
                max_pool2d(input, MaxPoolOptions::new(taps(window)).with_stride(strides(window)))
            }
            Operation::AveragePool(window) => {
                avg_pool2d(input, AvgPoolOptions::new(taps(window)).with_stride(strides(window)))
            }
            operation => {
                let layer = layers.next().expect("a layer for each stage with weights");
                let sums = multiply(operation, layer.weight.val(), input);
                match (&layer.scale, &layer.shift) {
                    (Some(_), _) => {
                        relu(normalize(sums, layer, statistics.next().expect("statistics"), training))
                    }
                    (None, Some(bias)) => sums + by_channel(bias.val()),
                    (None, None) => sums,
                }
            }
        };
        if let Some(from) = stage.skip_from {
            let shared = stage.output.channels.min(plan.input_of(from).channels);
            let sum = output.clone().narrow(1, 0, shared) + values[from].clone().narrow(1, 0, shared);
            output = output.slice_assign(s![.., ..shared], sum);
        }
        if let Some(pass) = training.filter(|_| stage.dropout > 0.0) {
            let (mask, dims) = (Dropout::new(stage.dropout, pass.seed, index), output.dims());
            output = output
                * from_pixels((0..dims.iter().product()).map(|at| mask.factor(at)).collect(), dims, &device);
        }
        values.push(output);
    }
    values.pop().expect("the output").reshape([images.len(), plan.classes()])
}

fn taps(window: Window) -> [usize; 2] {
    [window.rows.taps, window.columns.taps]
}

fn strides(window: Window) -> [usize; 2] {
    [window.rows.stride, window.columns.stride]
}

fn by_channel<const D: usize>(values: Tensor<D>) -> Tensor<4> {
    values.reshape([1, -1, 1, 1])
}

fn multiply(operation: Operation, weight: Tensor<4>, input: Tensor<4>) -> Tensor<4> {
    let [images, channels, ..] = input.dims();
    match operation {
        Operation::Convolution(window) | Operation::Depthwise(window) => {
            let axes = [window.rows, window.columns];
            let padding =
                axes.map(|axis| (axis.padding, axis.covered().saturating_sub(axis.padding + axis.input)));
            let groups = if matches!(operation, Operation::Depthwise(_)) { channels } else { 1 };
            let options = ConvOptions::new_with_padding(
                strides(window),
                padding,
                axes.map(|axis| axis.dilation),
                groups,
            );
            conv2d(input, weight.permute([3, 2, 0, 1]), None, options)
        }
        Operation::Transposed(window @ Window { rows, columns }) => {
            let beyond =
                [rows, columns].map(|axis| (axis.padding + axis.input).saturating_sub(axis.covered()));
            let options = ConvTransposeOptions::new(
                strides(window),
                [0, 0],
                beyond,
                [rows.dilation, columns.dilation],
                1,
            );
            let whole = conv_transpose2d(input, weight.permute([3, 2, 0, 1]), None, options);
            whole.narrow(2, rows.padding, rows.input).narrow(3, columns.padding, columns.input)
        }
        _ => {
            let outputs = weight.dims()[3];
            let flat = input.permute([0, 2, 3, 1]).flatten::<2>(1, 3);
            flat.matmul(weight.flatten::<2>(0, 2)).reshape([images, outputs, 1, 1])
        }
    }
}

/// BatchNorm as PyTorch defines it, but for a channel with one value: see [`SINGLE_VALUE_MOMENTUM`].
fn normalize(
    sums: Tensor<4>,
    layer: &Layer,
    statistics: &mut Tensor<2>,
    training: Option<Pass>,
) -> Tensor<4> {
    let [images, channels, height, width] = sums.dims();
    let count = (images * height * width) as f32;
    let running =
        if training.is_some() { Tensor::from_inner(statistics.clone()) } else { statistics.clone() };
    let [mut mean, mut variance] = [0, 1].map(|row| by_channel(running.clone().narrow(0, row, 1)));
    if let Some(pass) = training {
        let over_batch = |values: Tensor<4>| values.mean_dim(0).mean_dim(2).mean_dim(3);
        let (seen, momentum) = if count == 1.0 {
            ([sums.clone(), (sums.clone() - mean.clone()).square()], SINGLE_VALUE_MOMENTUM)
        } else {
            mean = over_batch(sums.clone());
            variance = over_batch((sums.clone() - mean.clone()).square());
            ([mean.clone(), variance.clone() * (count / (count - 1.0))], pass.momentum)
        };
        let seen = Tensor::cat(seen.map(Tensor::inner).to_vec(), 0).reshape([2, channels]);
        *statistics = statistics.clone() * (1.0 - momentum) + seen * momentum;
    }
    let [scale, shift] =
        [&layer.scale, &layer.shift].map(|it| by_channel(it.as_ref().expect("BatchNorm").val()));
    (sums - mean) / (variance + NORM_EPSILON).sqrt() * scale + shift
}
