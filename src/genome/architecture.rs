//! A network's layers, apart from any input.

use serde::{Deserialize, Serialize};

/// Whether a convolution pads its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
#[serde(rename_all = "lowercase")]
pub enum Padding {
    /// The output is the input divided by the stride, rounded up. An odd amount pads more at the end.
    Same,
    /// No padding.
    Valid,
}

/// The kinds of convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Standard,
    /// One filter for each channel, then a 1x1 convolution.
    Separable,
    /// The adjoint of a standard convolution: its stride enlarges the maps.
    Transposed,
}

/// The kinds of pooling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
#[serde(rename_all = "lowercase")]
pub enum PoolingKind {
    Max,
    Average,
}

/// A convolution with its BatchNorm and ReLU. Pairs are `[height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convolution {
    pub form: Form,
    pub maps: usize,
    pub filter: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: usize,
    pub padding: Padding,
    /// If not 0: after the ReLU, the input of the last `skip` convolutions is added to the channels both have.
    pub skip: usize,
}

/// Pooling, which drops any remainder. Pairs are `[height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pooling {
    pub kind: PoolingKind,
    pub size: [usize; 2],
    pub stride: [usize; 2],
}

/// One word of the notation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Convolution(Convolution),
    Pooling(Pooling),
    GlobalPooling,
    /// So many neurons, with BatchNorm and ReLU.
    Dense(usize),
    /// So many percent.
    Dropout(usize),
    /// One logit for each class.
    Output,
}

/// The layers of a network, which end with [`Layer::Output`]. Parses from, and displays as, the notation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    pub(super) layers: Vec<Layer>,
}

impl Architecture {
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }
}

impl Convolution {
    fn keeps_size(&self) -> bool {
        self.padding == Padding::Same && self.stride == [1, 1]
    }

    /// Whether the skip connection has enough convolutions to go around, all of which keep the size.
    pub(super) fn can_skip(&self, before: &[Layer]) -> bool {
        let earlier = before.iter().rev().filter(|layer| !matches!(layer, Layer::Dropout(_)));
        let run =
            earlier.take_while(|layer| matches!(layer, Layer::Convolution(it) if it.keeps_size())).count();
        self.skip == 0 || (self.keeps_size() && self.skip <= run + 1)
    }
}
