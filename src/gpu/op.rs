//! An entry of the shader's table. `shader/main.wgsl` has the same layout and numbers.

use bytemuck::{Pod, Zeroable};

use crate::kernels::{Axis, Window};

/// Of a workgroup.
pub(super) const THREADS: usize = 128;
/// The values that a workgroup of an elementwise operation takes.
const ELEMENTS: usize = 2 * THREADS;
/// The rows and columns of a product that a workgroup computes.
pub(super) const TILE: [usize; 2] = [64, 32];

/// The function of the shader. Each says there what it makes of the fields.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Product = 1,
    Slide,
    SlideBack,
    DepthwiseGradient,
    Moments,
    Normalize,
    Slopes,
    NormalizeBack,
    Input,
    Sum,
    Merge,
    Loss,
    Update,
}

/// The modes of [`Kind::Product`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Product {
    Direct,
    Adjoint,
    Gradient,
}

/// The modes of [`Kind::Slide`].
#[derive(Clone, Copy)]
pub(super) enum Slide {
    Depthwise,
    Average,
    Max,
}

/// The modes of [`Kind::Normalize`]: which statistics it goes by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Statistics {
    Batch,
    Running,
    /// The running ones, which then move toward the batch's one value.
    Single,
}

/// Addresses count words from the start of the memory. The size is one at which any adapter can bind a table.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Op {
    pub kind: u32,
    pub mode: u32,
    pub first_group: u32,
    pub groups: u32,
    /// In the first of a launch, how many there are.
    pub siblings: u32,
    pub source: u32,
    pub result: u32,
    pub weights: u32,
    pub extra: u32,
    pub statistics: u32,
    pub saved: u32,
    pub payload: u32,
    pub count: u32,
    pub splits: u32,
    pub channels: u32,
    pub maps: u32,
    pub seed: u32,
    pub threshold: u32,
    pub window: [[u32; 6]; 2],
    pub numbers: [f32; 10],
    pub unused: [u32; 24],
}

impl Op {
    pub fn new(kind: Kind, groups: usize, count: usize) -> Self {
        Self { kind: kind as u32, groups: groups as u32, count: count as u32, splits: 1, ..Self::default() }
    }

    /// One that takes each of so many values by itself.
    pub fn elementwise(kind: Kind, count: usize) -> Self {
        Self::new(kind, count.div_ceil(ELEMENTS), count)
    }

    /// One that sums over `rows` of `channels` values, in so many `chunks`.
    pub fn by_columns(kind: Kind, [rows, channels]: [usize; 2], chunks: usize) -> Self {
        Self {
            splits: chunks as u32,
            channels: channels as u32,
            ..Self::new(kind, chunks * channels.div_ceil(32), rows)
        }
    }

    pub fn with_window(self, Window { rows, columns }: Window) -> Self {
        let words =
            |it: Axis| [it.input, it.output, it.taps, it.stride, it.dilation, it.padding].map(|it| it as u32);
        Self { window: [words(rows), words(columns)], ..self }
    }

    pub fn with_numbers(mut self, numbers: &[f32]) -> Self {
        self.numbers[..numbers.len()].copy_from_slice(numbers);
        self
    }
}

/// An operation with the words that come with it from the host.
pub(super) struct Task {
    pub op: Op,
    pub payload: Vec<u32>,
}

impl From<Op> for Task {
    fn from(op: Op) -> Self {
        Self { op, payload: Vec::new() }
    }
}

/// Tasks that do not depend on each other.
pub(super) type Level = Vec<Task>;
