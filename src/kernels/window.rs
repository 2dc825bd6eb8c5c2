//! Which inputs a sliding filter meets at each output. Taps that fall on padding are left out.

use std::ops::Range;

/// How a filter slides along rows or columns: output `o` reads input `o * stride + tap * dilation - padding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Axis {
    pub input: usize,
    pub output: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: usize,
}

/// How a filter slides over an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Window {
    pub rows: Axis,
    pub columns: Axis,
}

/// Which way values flow through a filter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From input to output.
    Direct,
    /// From output to input: an input gradient, or a transposed convolution. Taps count from the far end.
    Adjoint,
}

/// The taps that one target position sums, and the source positions under them. Both ascend evenly.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub count: usize,
    pub first_tap: usize,
    pub first_source: usize,
}

/// The spans of all target positions along an axis.
pub struct Spans {
    pub spans: Vec<Span>,
    pub tap_step: usize,
    pub source_step: usize,
}

impl Axis {
    /// A filter that covers all of `length` and gives one output.
    pub fn whole(length: usize) -> Self {
        Self { input: length, output: 1, taps: length, stride: 1, dilation: 1, padding: 0 }
    }

    /// The padded positions that the filter covers.
    pub fn covered(&self) -> usize {
        (self.output - 1) * self.stride + (self.taps - 1) * self.dilation + 1
    }

    /// The input under `tap` at `output`, unless that is padding.
    #[inline(always)]
    pub(super) fn input_at(&self, output: usize, tap: usize) -> Option<usize> {
        let input = (output * self.stride + tap * self.dilation).wrapping_sub(self.padding);
        (input < self.input).then_some(input)
    }

    /// The outputs at which `tap` is not on padding.
    #[inline(always)]
    pub(super) fn outputs_of(&self, tap: usize) -> Range<usize> {
        let offset = tap * self.dilation;
        let end = (self.input + self.padding).saturating_sub(offset).div_ceil(self.stride).min(self.output);
        self.padding.saturating_sub(offset).div_ceil(self.stride).min(end)..end
    }

    pub(super) fn spans(&self, direction: Direction) -> Spans {
        let targets = if direction == Direction::Direct { self.output } else { self.input };
        let mut result = Spans { spans: vec![Span::default(); targets], tap_step: 1, source_step: 1 };
        for tap in 0..self.taps {
            let filter_tap = if direction == Direction::Direct { tap } else { self.taps - 1 - tap };
            for output in self.outputs_of(filter_tap) {
                let input = output * self.stride + filter_tap * self.dilation - self.padding;
                let (target, source) =
                    if direction == Direction::Direct { (output, input) } else { (input, output) };
                let span = &mut result.spans[target];
                match span.count {
                    0 => (span.first_tap, span.first_source) = (tap, source),
                    1 => {
                        (result.tap_step, result.source_step) =
                            (tap - span.first_tap, source - span.first_source)
                    }
                    _ => {}
                }
                span.count += 1;
            }
        }
        result
    }
}

impl Window {
    /// The taps of the filter.
    pub fn taps(&self) -> usize {
        self.rows.taps * self.columns.taps
    }

    /// Whether each input lies under at most one position of the filter, with none left out in between.
    pub fn tiles(&self) -> bool {
        self.rows.stride == self.rows.taps && self.columns.stride == self.columns.taps
    }
}

/// A bank of filters, whose weights are `[row][column][channel][map]`.
#[derive(Clone, Copy)]
pub struct Filter {
    pub window: Window,
    pub channels: usize,
    pub maps: usize,
}

impl Filter {
    pub fn weights(&self) -> usize {
        self.window.taps() * self.channels * self.maps
    }

    /// The channels that are read, and those that are written.
    pub fn channels_in(&self, direction: Direction) -> (usize, usize) {
        if direction == Direction::Direct { (self.channels, self.maps) } else { (self.maps, self.channels) }
    }
}
