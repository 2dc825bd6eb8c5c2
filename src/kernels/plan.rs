//! A network as the kernels see it.

use super::window::{Axis, Filter, Window};

/// The size of one image's feature maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Extent {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Extent {
    pub fn values(self) -> usize {
        self.height * self.width * self.channels
    }
}

/// What a stage computes. Each variant names its parameters in the order that slices are passed in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// Convolution, BatchNorm, ReLU. Parameters: weights, scale, shift.
    Convolution(Window),
    /// The adjoint of a convolution from the stage's output to its input, BatchNorm, ReLU.
    /// Parameters: that convolution's weights, scale, shift.
    Transposed(Window),
    /// One filter for each channel, and nothing after it. Parameters: weights `[row][column][channel]`.
    Depthwise(Window),
    /// The largest value of each window, which has no padding and at most 256 taps.
    MaxPool(Window),
    /// The mean of each window, which has no padding.
    AveragePool(Window),
    /// Fully connected, BatchNorm, ReLU. Parameters: weights `[row][column][channel][neuron]`, scale, shift.
    Dense,
    /// Fully connected, giving the logits. Parameters: weights as for `Dense`, bias.
    Output,
}

/// An operation, then a skip connection, then dropout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stage {
    /// What the stage computes.
    pub operation: Operation,
    /// The size of its result.
    pub output: Extent,
    /// The stage, this one or an earlier one, whose input is added to the result.
    pub skip_from: Option<usize>,
    /// The share of the result that training drops.
    pub dropout: f32,
}

/// A network whose last stage, and no other, is [`Operation::Output`].
///
/// Its *parameters* are one slice each, stage by stage. Its *statistics* are one slice for each BatchNorm:
/// the running means, then the running variances. An image is `[row][column][channel]` bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The size of an image.
    pub input: Extent,
    /// For each channel, the scale and shift that normalise a byte.
    pub normalization: Vec<[f32; 2]>,
    /// The stages in order.
    pub stages: Vec<Stage>,
}

impl Operation {
    /// How many parameter slices the operation takes.
    pub fn parameter_slices(self) -> usize {
        match self {
            Self::MaxPool(_) | Self::AveragePool(_) => 0,
            Self::Depthwise(_) => 1,
            Self::Output => 2,
            Self::Convolution(_) | Self::Transposed(_) | Self::Dense => 3,
        }
    }

    /// Whether BatchNorm and ReLU follow.
    pub fn is_normalized(self) -> bool {
        matches!(self, Self::Convolution(_) | Self::Transposed(_) | Self::Dense)
    }
}

impl Plan {
    /// The size of what a stage reads.
    pub fn input_of(&self, stage: usize) -> Extent {
        stage.checked_sub(1).map_or(self.input, |before| self.stages[before].output)
    }

    /// The logits of an image.
    pub fn classes(&self) -> usize {
        self.input_of(self.stages.len()).channels
    }

    /// The numbers of a stage's first parameter slice and of its statistics.
    pub fn slices_of(&self, stage: usize) -> (usize, usize) {
        let before = self.stages[..stage].iter().map(|stage| stage.operation);
        (
            before.clone().map(Operation::parameter_slices).sum(),
            before.filter(|it| it.is_normalized()).count(),
        )
    }

    /// The filters of a stage with weights.
    pub(super) fn filter_of(&self, stage: usize) -> Filter {
        let (input, output) = (self.input_of(stage), self.stages[stage].output);
        match self.stages[stage].operation {
            Operation::Transposed(window) => {
                Filter { window, channels: output.channels, maps: input.channels }
            }
            Operation::Convolution(window)
            | Operation::Depthwise(window)
            | Operation::MaxPool(window)
            | Operation::AveragePool(window) => {
                Filter { window, channels: input.channels, maps: output.channels }
            }
            // A row of the input counts as one pixel with many channels, which makes for long tiles.
            Operation::Dense | Operation::Output => Filter {
                window: Window { rows: Axis::whole(input.height), columns: Axis::whole(1) },
                channels: input.width * input.channels,
                maps: output.channels,
            },
        }
    }
}
