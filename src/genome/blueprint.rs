//! An architecture on a given input: shapes, parameters, multiply-accumulates (MACs) and memory.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Architecture, Convolution, Form, GenomeError, Layer, Padding, PoolingKind};

/// The longest side of any feature map.
const LONGEST_SIDE: usize = 4096;
const MOST_CHANNELS: usize = 1 << 16;
/// The most values under one max-pooling window.
const LARGEST_MAX_POOL: usize = 256;
// Fitted to the times of random networks on our kernels.
const WORK_A_VALUE: f64 = 120.0;
const WORK_A_PARAMETER: f64 = 400.0;

/// The size of an image or of its feature maps. Stored as `[channels, height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[usize; 3]", into = "[usize; 3]")]
pub struct Shape {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
}

impl Shape {
    fn new(channels: usize, [height, width]: [usize; 2]) -> Self {
        Self { channels, height, width }
    }

    pub fn sides(self) -> [usize; 2] {
        [self.height, self.width]
    }

    pub fn values(self) -> usize {
        self.channels * self.height * self.width
    }

    fn check(self) -> Result<Self, String> {
        let sides = self.sides().iter().all(|side| (1..=LONGEST_SIDE).contains(side));
        match sides && (1..=MOST_CHANNELS).contains(&self.channels) {
            true => Ok(self),
            false => Err(format!(
                "{self} is out of range; expected sides of 1 to {LONGEST_SIDE} and 1 to {MOST_CHANNELS} channels"
            )),
        }
    }
}

impl From<[usize; 3]> for Shape {
    fn from([channels, height, width]: [usize; 3]) -> Self {
        Self { channels, height, width }
    }
}

impl From<Shape> for [usize; 3] {
    fn from(shape: Shape) -> Self {
        [shape.channels, shape.height, shape.width]
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.channels, self.height, self.width)
    }
}

/// What a network must take and give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub input: Shape,
    pub classes: usize,
}

/// A layer with its shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placed {
    pub layer: Layer,
    pub input: Shape,
    pub output: Shape,
    /// The rows above and the columns to the left that a convolution pads, or a transposed one crops.
    pub padding: [usize; 2],
}

impl Convolution {
    /// The output length and leading padding along one axis, unless the filter is too large.
    fn slide(&self, axis: usize, input: usize) -> Option<(usize, usize)> {
        let (reach, stride) = ((self.filter[axis] - 1) * self.dilation + 1, self.stride[axis]);
        Some(match (self.form == Form::Transposed, self.padding) {
            (true, Padding::Same) => (input * stride, reach.saturating_sub(stride) / 2),
            (true, Padding::Valid) => ((input - 1) * stride + reach, 0),
            (false, Padding::Same) => {
                let output = input.div_ceil(stride);
                (output, ((output - 1) * stride + reach).saturating_sub(input) / 2)
            }
            (false, Padding::Valid) => (input.checked_sub(reach)? / stride + 1, 0),
        })
    }
}

impl Placed {
    fn new(layer: Layer, input: Shape, classes: usize) -> Result<Self, String> {
        let too_large =
            || format!("its window is larger than its input, which is {}x{}", input.height, input.width);
        let mut padding = [0, 0];
        let output = match layer {
            Layer::Convolution(convolution) => {
                let slid = convolution.slide(0, input.height).zip(convolution.slide(1, input.width));
                let ((height, top), (width, left)) = slid.ok_or_else(too_large)?;
                padding = [top, left];
                Shape::new(convolution.maps, [height, width])
            }
            Layer::Pooling(pooling) => {
                if pooling.kind == PoolingKind::Max && pooling.size[0] * pooling.size[1] > LARGEST_MAX_POOL {
                    return Err(format!("a max-pooling window may hold at most {LARGEST_MAX_POOL} values"));
                }
                let slide = |axis: usize| {
                    Some(input.sides()[axis].checked_sub(pooling.size[axis])? / pooling.stride[axis] + 1)
                };
                Shape::new(input.channels, slide(0).zip(slide(1)).ok_or_else(too_large)?.into())
            }
            Layer::GlobalPooling => Shape::new(input.channels, [1, 1]),
            Layer::Dense(neurons) => Shape::new(neurons, [1, 1]),
            Layer::Dropout(_) => input,
            Layer::Output => Shape::new(classes, [1, 1]),
        };
        Ok(Self { layer, input, output: output.check()?, padding })
    }

    /// The inputs that one output sums; for a separable convolution, in its 1x1 part.
    pub fn fan_in(&self) -> usize {
        match self.layer {
            Layer::Convolution(it) if it.form == Form::Separable => self.input.channels,
            Layer::Convolution(it) => self.input.channels * it.filter[0] * it.filter[1],
            Layer::Dense(_) | Layer::Output => self.input.values(),
            _ => 0,
        }
    }

    /// The multiplying weights: no bias, and nothing of BatchNorm.
    pub fn weights(&self) -> u64 {
        let depthwise = match self.layer {
            Layer::Convolution(it) if it.form == Form::Separable => {
                self.input.channels * it.filter[0] * it.filter[1]
            }
            _ => 0,
        };
        (depthwise + self.fan_in() * self.output.channels) as u64
    }

    /// All that is trained: the weights, with BatchNorm's scale and shift or the output's bias.
    pub fn parameters(&self) -> u64 {
        let per_channel = match self.layer {
            Layer::Convolution(_) | Layer::Dense(_) => 2,
            Layer::Output => 1,
            _ => 0,
        };
        self.weights() + per_channel * self.output.channels as u64
    }

    /// For one image, counting taps on padding too.
    pub fn macs(&self) -> u64 {
        let transposed = matches!(self.layer, Layer::Convolution(it) if it.form == Form::Transposed);
        let positions = if transposed { self.input } else { self.output };
        self.weights().saturating_mul((positions.height * positions.width) as u64)
    }
}

/// A network that fits its task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blueprint {
    pub task: Task,
    pub layers: Vec<Placed>,
}

impl Blueprint {
    pub fn new(architecture: &Architecture, task: Task) -> Result<Self, GenomeError> {
        let mut input = task.input.check().map_err(|problem| GenomeError(format!("the input {problem}")))?;
        let layers = architecture.layers().iter().enumerate().map(|(index, &layer)| {
            let placed = Placed::new(layer, input, task.classes)
                .map_err(|problem| GenomeError(format!("unit {} ({layer}): {problem}", index + 1)))?;
            input = placed.output;
            Ok(placed)
        });
        Ok(Self { task, layers: layers.collect::<Result<_, _>>()? })
    }

    pub fn parameters(&self) -> u64 {
        self.layers.iter().map(Placed::parameters).fold(0, u64::saturating_add)
    }

    pub fn macs(&self) -> u64 {
        self.layers.iter().map(Placed::macs).fold(0, u64::saturating_add)
    }

    /// The positions of the maps that the first fully connected layer reads.
    pub fn flattened(&self) -> usize {
        let first = self.layers.iter().find(|placed| matches!(placed.layer, Layer::Dense(_) | Layer::Output));
        first.map_or(1, |placed| placed.input.height * placed.input.width)
    }

    /// What training on one image costs, in the time of a multiply-accumulate: those of the network, the passes
    /// over its values, and a share of the update of its weights. Images are computed in blocks of 32.
    pub fn work(&self, batch_size: usize) -> f64 {
        let values: usize = self.layers.iter().map(|placed| placed.output.values()).sum();
        let an_image = self.macs() as f64 + WORK_A_VALUE * (values + self.task.input.values()) as f64;
        let a_step =
            an_image * batch_size.next_multiple_of(32) as f64 + WORK_A_PARAMETER * self.parameters() as f64;
        a_step / batch_size as f64
    }

    /// An upper estimate of a training's memory: five floats for each parameter (weight, gradient, two
    /// moments, a packed copy), fourteen more for each weight of the largest convolution (its transforms), and
    /// up to three for each value of each image, in blocks of 32.
    pub fn training_bytes(&self, batch_size: usize) -> u64 {
        let kept = |placed: &Placed| match placed.layer {
            Layer::Convolution(it) if it.form == Form::Separable => {
                2 * placed.output.values()
                    + Shape { channels: placed.input.channels, ..placed.output }.values()
            }
            Layer::Pooling(it) if it.kind == PoolingKind::Max => 3 * placed.output.values(),
            Layer::Dropout(_) => 0,
            _ => 2 * placed.output.values(),
        };
        let values = self.layers.iter().map(kept).sum::<usize>() + self.task.input.values();
        let convolutions = self.layers.iter().filter(|placed| matches!(placed.layer, Layer::Convolution(_)));
        let floats = [
            (self.parameters(), 5),
            (convolutions.map(Placed::weights).max().unwrap_or(0), 14),
            (values as u64, batch_size.next_multiple_of(32) as u64),
        ];
        floats
            .iter()
            .fold(0, |bytes: u64, (count, each)| bytes.saturating_add(count.saturating_mul(4 * each)))
    }
}
