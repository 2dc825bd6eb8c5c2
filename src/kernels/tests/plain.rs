//! A network in f64, written as its formulas. Values are `[image][row][column][channel]`.

use super::Case;
use crate::kernels::{Axis, Dropout, Extent, NORM_EPSILON, Operation, Window};

pub const DROPOUT_SEED: u32 = 11;

/// Every `(tap, input pixel, output pixel)` that is not on padding.
fn connections(Window { rows, columns }: Window) -> Vec<[usize; 3]> {
    let along = |axis: Axis| {
        let all = (0..axis.output).flat_map(move |output| (0..axis.taps).map(move |tap| (tap, output)));
        all.filter_map(move |(tap, output)| {
            let input = (output * axis.stride + tap * axis.dilation).checked_sub(axis.padding)?;
            (input < axis.input).then_some([tap, input, output])
        })
    };
    let widths = [columns.taps, columns.input, columns.output];
    along(rows)
        .flat_map(|y| along(columns).map(move |x| [0, 1, 2].map(|i| y[i] * widths[i] + x[i])))
        .collect()
}

fn size(extent: Extent) -> usize {
    extent.height * extent.width * extent.channels
}

fn apply(operation: Operation, weights: &[f64], (input, from): (&[f64], Extent), to: Extent) -> Vec<f64> {
    let (channels, maps) = (from.channels, to.channels);
    let start = if matches!(operation, Operation::MaxPool(_)) { f64::NEG_INFINITY } else { 0.0 };
    let mut output = vec![start; input.len() / size(from) * size(to)];
    let links = match operation {
        Operation::Dense | Operation::Output => (0..from.height * from.width).map(|at| [at, at, 0]).collect(),
        Operation::Transposed(window) => connections(window).into_iter().map(|[t, i, o]| [t, o, i]).collect(),
        Operation::Convolution(window)
        | Operation::Depthwise(window)
        | Operation::MaxPool(window)
        | Operation::AveragePool(window) => connections(window),
    };
    for (input, output) in input.chunks(size(from)).zip(output.chunks_mut(size(to))) {
        for &[tap, source, target] in &links {
            let sums = &mut output[target * maps..][..maps];
            for (c, value) in input[source * channels..][..channels].iter().enumerate() {
                match operation {
                    Operation::MaxPool(_) => sums[c] = sums[c].max(*value),
                    Operation::AveragePool(window) => sums[c] += value / window.taps() as f64,
                    Operation::Depthwise(_) => sums[c] += value * weights[tap * channels + c],
                    Operation::Transposed(_) => {
                        (0..maps).for_each(|m| sums[m] += value * weights[(tap * maps + m) * channels + c]);
                    }
                    _ => (0..maps).for_each(|m| sums[m] += value * weights[(tap * channels + c) * maps + m]),
                }
            }
        }
    }
    output
}

fn normalize(values: &mut [f64], gamma: &[f64], beta: &[f64], running: Option<&[f32]>) {
    let maps = gamma.len();
    for map in 0..maps {
        let own = values[map..].iter().step_by(maps);
        let count = own.len() as f64;
        let mean = own.clone().sum::<f64>() / count;
        let variance = own.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        let (mean, variance) = running.map_or((mean, variance), |it| (it[map].into(), it[maps + map].into()));
        for value in values[map..].iter_mut().step_by(maps) {
            *value = ((*value - mean) / (variance + f64::from(NORM_EPSILON)).sqrt() * gamma[map] + beta[map])
                .max(0.0);
        }
    }
}

pub fn logits(case: &Case, parameters: &[Vec<f64>], training: bool) -> Vec<f64> {
    let plan = &case.plan;
    let bytes = case.images.iter().flatten().zip(plan.normalization.iter().cycle());
    let mut values: Vec<Vec<f64>> =
        vec![bytes.map(|(byte, [scale, shift])| f64::from(f32::from(*byte) * scale + shift)).collect()];
    for (index, stage) in plan.stages.iter().enumerate() {
        let ((first, statistics), maps) = (plan.slices_of(index), stage.output.channels);
        let own = &parameters[first..];
        let mut output =
            apply(stage.operation, &own[0], (&values[index], plan.input_of(index)), stage.output);
        if stage.operation.is_normalized() {
            normalize(&mut output, &own[1], &own[2], (!training).then(|| &case.statistics[statistics][..]));
        } else if stage.operation == Operation::Output {
            output.iter_mut().zip(own[1].iter().cycle()).for_each(|(logit, bias)| *logit += bias);
        }
        if let Some(from) = stage.skip_from {
            for (sums, addends) in
                output.chunks_mut(maps).zip(values[from].chunks(plan.input_of(from).channels))
            {
                sums.iter_mut().zip(addends).for_each(|(sum, addend)| *sum += addend);
            }
        }
        if training && stage.dropout > 0.0 {
            let mask = Dropout::new(stage.dropout, DROPOUT_SEED, index);
            output.iter_mut().enumerate().for_each(|(at, value)| *value *= f64::from(mask.factor(at)));
        }
        values.push(output);
    }
    values.pop().unwrap()
}

pub fn loss(case: &Case, parameters: &[Vec<f64>]) -> f64 {
    let logits = logits(case, parameters, true);
    let losses = logits.chunks(case.plan.classes()).zip(&case.labels).map(|(logits, label)| {
        logits.iter().map(|logit| logit.exp()).sum::<f64>().ln() - logits[*label as usize]
    });
    losses.sum::<f64>() / case.labels.len() as f64
}
