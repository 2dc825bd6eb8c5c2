//! A network as the steps that frameworks have, on tensors of `[image, channel, row, column]`.

use serde::Serialize;

use crate::data::Normalization;
use crate::genome::Blueprint;
use crate::kernels::{Axis, Operation, Window};
use crate::network::{plan, weight_shape};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Convolution,
    Transposed,
    MaxPool,
    AveragePool,
    Dense,
}

/// An operation, then BatchNorm and ReLU, then a skip connection, then dropout. Pairs are `[height, width]`.
#[derive(Serialize)]
pub(super) struct Step {
    pub kind: Kind,
    /// Its number in a model's file, and the shape of its weights there.
    pub layer: Option<(usize, [usize; 4])>,
    /// Channels, height and width.
    pub input: [usize; 3],
    pub output: [usize; 3],
    pub taps: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub groups: usize,
    /// What is padded before and after each side, or cropped from a transposed convolution.
    pub before: [usize; 2],
    pub after: [usize; 2],
    /// The zeros that follow a transposed convolution whose filter is shorter than its stride.
    pub beyond: [usize; 2],
    /// Whether it is the first dense layer.
    pub flattens: bool,
    pub normalized: bool,
    /// The step whose input is added, and the channels of that.
    pub skip: Option<(usize, usize)>,
    /// Whether its input is added to a later result.
    pub is_kept: bool,
    pub dropout: f64,
}

pub(super) fn outline(blueprint: &Blueprint) -> Vec<Step> {
    let (plan, mut steps) =
        (plan(blueprint, &Normalization { mean: Vec::new(), std: Vec::new() }), Vec::<Step>::new());
    for (index, stage) in plan.stages.iter().enumerate() {
        let (kind, Window { rows, columns }) = match stage.operation {
            Operation::Convolution(window) | Operation::Depthwise(window) => (Kind::Convolution, window),
            Operation::Transposed(window) => (Kind::Transposed, window),
            Operation::MaxPool(window) => (Kind::MaxPool, window),
            Operation::AveragePool(window) => (Kind::AveragePool, window),
            Operation::Dense | Operation::Output => {
                (Kind::Dense, Window { rows: Axis::whole(1), columns: Axis::whole(1) })
            }
        };
        let (axes, number) = ([rows, columns], steps.iter().filter(|step| step.layer.is_some()).count());
        let [input, output] =
            [plan.input_of(index), stage.output].map(|it| [it.channels, it.height, it.width]);
        steps.push(Step {
            kind,
            layer: weight_shape(&plan, index).map(|shape| (number, shape)),
            input,
            output,
            taps: axes.map(|axis| axis.taps),
            stride: axes.map(|axis| axis.stride),
            dilation: axes.map(|axis| axis.dilation),
            groups: if let Operation::Depthwise(_) = stage.operation { input[0] } else { 1 },
            before: axes.map(|axis| axis.padding),
            after: axes.map(|axis| axis.covered().saturating_sub(axis.padding + axis.input)),
            beyond: axes.map(|axis| (axis.padding + axis.input).saturating_sub(axis.covered())),
            flattens: kind == Kind::Dense && steps.last().is_none_or(|last| last.kind != Kind::Dense),
            normalized: stage.operation.is_normalized(),
            skip: stage.skip_from.map(|from| (from, plan.input_of(from).channels)),
            is_kept: plan.stages.iter().any(|later| later.skip_from == Some(index)),
            dropout: (100.0 * f64::from(stage.dropout)).round() / 100.0,
        });
    }
    steps
}

/// The most bytes of f32 values that scoring one image holds at once: a layer's input and output, and what skip
/// connections keep meanwhile.
pub fn peak_activation_bytes(blueprint: &Blueprint) -> u64 {
    let (steps, values) = (outline(blueprint), |shape: [usize; 3]| shape.iter().product::<usize>() as u64);
    let held = |at: usize| {
        let is_needed =
            |from: &usize| steps[at..].iter().any(|step| step.skip.is_some_and(|skip| skip.0 == *from));
        let kept: u64 = (0..at).filter(is_needed).map(|from| values(steps[from].input)).sum();
        kept + values(steps[at].input) + values(steps[at].output)
    };
    4 * (0..steps.len()).map(held).max().unwrap_or(0)
}
