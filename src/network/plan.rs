//! From a blueprint to the stages that both engines run.

use crate::data::{ImageShape, Normalization};
use crate::genome::{Blueprint, Convolution, Form, Layer, Placed, PoolingKind, Shape, Task};
use crate::kernels::{Axis, Extent, Operation, Plan, Stage, Window};

/// The task of telling `classes` classes apart in images of `shape`.
pub fn task_of(ImageShape { channels, height, width }: ImageShape, classes: usize) -> Task {
    Task { input: Shape { channels, height, width }, classes }
}

fn extent(Shape { channels, height, width }: Shape) -> Extent {
    Extent { height, width, channels }
}

/// A window from the shape `input` to the shape `output`.
fn window(
    [input, output]: [Shape; 2],
    taps: [usize; 2],
    stride: [usize; 2],
    dilation: usize,
    padding: [usize; 2],
) -> Window {
    let [rows, columns] = [0, 1].map(|axis| Axis {
        input: input.sides()[axis],
        output: output.sides()[axis],
        taps: taps[axis],
        stride: stride[axis],
        dilation,
        padding: padding[axis],
    });
    Window { rows, columns }
}

/// The operations of a layer, each with the shape of its result.
fn operations(&Placed { layer, input, output, padding }: &Placed) -> Vec<(Operation, Shape)> {
    let operation = match layer {
        Layer::Convolution(Convolution { form, filter, stride, dilation, .. }) => {
            let slide = |shapes| window(shapes, filter, stride, dilation, padding);
            match form {
                Form::Standard => Operation::Convolution(slide([input, output])),
                Form::Transposed => Operation::Transposed(slide([output, input])),
                Form::Separable => {
                    let filtered = Shape { channels: input.channels, ..output };
                    let pointwise = window([output, output], [1, 1], [1, 1], 1, [0, 0]);
                    return vec![
                        (Operation::Depthwise(slide([input, output])), filtered),
                        (Operation::Convolution(pointwise), output),
                    ];
                }
            }
        }
        Layer::Pooling(pooling) => {
            let window = window([input, output], pooling.size, pooling.stride, 1, padding);
            match pooling.kind {
                PoolingKind::Max => Operation::MaxPool(window),
                PoolingKind::Average => Operation::AveragePool(window),
            }
        }
        Layer::GlobalPooling => {
            Operation::AveragePool(window([input, output], input.sides(), input.sides(), 1, padding))
        }
        Layer::Dense(_) => Operation::Dense,
        Layer::Output => Operation::Output,
        Layer::Dropout(_) => return Vec::new(),
    };
    vec![(operation, output)]
}

pub(crate) fn plan(blueprint: &Blueprint, normalization: &Normalization) -> Plan {
    let mut stages: Vec<Stage> = Vec::new();
    let mut first_stages = Vec::new();
    for placed in &blueprint.layers {
        if !matches!(placed.layer, Layer::Dropout(_)) {
            first_stages.push(stages.len());
        }
        let stage =
            |(operation, shape)| Stage { operation, output: extent(shape), skip_from: None, dropout: 0.0 };
        stages.extend(operations(placed).into_iter().map(stage));
        let last = stages.last_mut().expect("dropout never comes first");
        match placed.layer {
            Layer::Dropout(percent) => last.dropout = percent as f32 / 100.0,
            Layer::Convolution(Convolution { skip: skip @ 1.., .. }) => {
                last.skip_from = Some(first_stages[first_stages.len() - skip]);
            }
            _ => {}
        }
    }
    let channels = normalization.mean.iter().zip(&normalization.std);
    let normalization = channels.map(|(mean, std)| [1.0 / (255.0 * std), -mean / std]).collect();
    Plan { input: extent(blueprint.task.input), normalization, stages }
}

/// The shape of a stage's weights, as [`Operation`] describes it.
pub(crate) fn weight_shape(plan: &Plan, stage: usize) -> Option<[usize; 4]> {
    let (input, maps) = (plan.input_of(stage), plan.stages[stage].output.channels);
    Some(match plan.stages[stage].operation {
        Operation::Convolution(window) => [window.rows.taps, window.columns.taps, input.channels, maps],
        Operation::Transposed(window) => [window.rows.taps, window.columns.taps, maps, input.channels],
        Operation::Depthwise(window) => [window.rows.taps, window.columns.taps, 1, maps],
        Operation::Dense | Operation::Output => [input.height, input.width, input.channels, maps],
        Operation::MaxPool(_) | Operation::AveragePool(_) => return None,
    })
}
