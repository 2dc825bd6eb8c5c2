//! The forward pass of a trained network. BatchNorm is folded into weights that are packed once, and each
//! thread takes one block at a time through all stages.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::arithmetic::Arithmetic;
use super::convolution::Convolution;
use super::depthwise::Depthwise;
use super::lanes::{LANES, Line, Wide, words};
use super::maps::{self, Maps};
use super::plan::{Operation, Plan};
use super::window::{Direction, Window};
use super::{dense, input, norm, parallel, pool};

enum Kernel<'a, A> {
    /// Also a hidden dense layer, which is a convolution that covers its input.
    Folded {
        convolution: Convolution<A>,
        packed: Vec<Line>,
        shift: Vec<f32>,
    },
    Depthwise(Depthwise<A>, &'a [f32]),
    MaxPool(Window),
    AveragePool(Window),
    Output(&'a [f32]),
}

impl<'a, A: Arithmetic> Kernel<'a, A> {
    fn new(a: A, plan: &Plan, stage: usize, parameters: &[&'a [f32]], statistics: &[&[f32]]) -> Self {
        let (filter, (first_parameter, own_statistics)) = (plan.filter_of(stage), plan.slices_of(stage));
        let own = &parameters[first_parameter..];
        let direction = match plan.stages[stage].operation {
            Operation::Convolution(_) | Operation::Dense => Direction::Direct,
            Operation::Transposed(_) => Direction::Adjoint,
            Operation::Depthwise(_) => {
                return Self::Depthwise(Depthwise::new(a, filter, Direction::Direct), own[0]);
            }
            Operation::MaxPool(window) => return Self::MaxPool(window),
            Operation::AveragePool(window) => return Self::AveragePool(window),
            Operation::Output => return Self::Output(own[0]),
        };
        let convolution = Convolution::new(a, filter, direction);
        let (scale, shift) = norm::folded(own[1], own[2], statistics[own_statistics]);
        let mut packed = vec![Line::zeroed(); convolution.packed_length()];
        convolution.pack(own[0], Some(&scale), &mut packed);
        Self::Folded { convolution, packed, shift }
    }
}

/// One thread's memory: the input of each stage, and the logits.
struct Block<A: Arithmetic> {
    values: Vec<Maps<A::Cell>>,
    logits: Maps<Wide>,
}

impl<A: Arithmetic> Block<A> {
    fn new(plan: &Plan) -> Self {
        let values = (0..plan.stages.len()).map(|stage| Maps::new(plan.input_of(stage), LANES)).collect();
        Self { values, logits: Maps::new(plan.input_of(plan.stages.len()), LANES) }
    }

    fn forward(&mut self, a: A, plan: &Plan, kernels: &[Kernel<A>], images: &[&[u8]]) {
        self.values[0].images = images.len();
        input::pack(a, images, &plan.normalization, &mut self.values[0]);
        for (index, (kernel, stage)) in kernels.iter().zip(&plan.stages).enumerate() {
            let (before, after) = self.values.split_at_mut(index + 1);
            let source = &before[index];
            match kernel {
                Kernel::Folded { convolution, packed, shift } => {
                    convolution.apply(packed, Some(shift), source, &mut after[0])
                }
                Kernel::Depthwise(depthwise, weights) => depthwise.apply(weights, source, &mut after[0]),
                Kernel::MaxPool(window) => pool::maximum(a, *window, source, &mut after[0]),
                Kernel::AveragePool(window) => pool::average(a, *window, source, &mut after[0]),
                Kernel::Output(weights) => dense::logits(a, weights, source, &mut self.logits),
            }
            if let Some(from) = stage.skip_from {
                maps::add(a, &before[from], &mut after[0]);
            }
        }
    }
}

/// `[image][class]`.
pub fn logits<A: Arithmetic>(
    a: A,
    plan: &Plan,
    parameters: &[&[f32]],
    statistics: &[&[f32]],
    images: &[&[u8]],
) -> Vec<f32> {
    let kernels: Vec<_> =
        (0..plan.stages.len()).map(|stage| Kernel::new(a, plan, stage, parameters, statistics)).collect();
    let (classes, bias) = (plan.classes(), parameters.last().expect("the bias"));
    let mut logits = vec![0.0; images.len() * classes];
    let idle = std::sync::Mutex::new(Vec::new());
    let blocks = logits.par_chunks_mut(LANES * classes).zip(images.par_chunks(LANES));
    blocks.with_max_len(1).for_each(|(logits, images)| {
        let reused = idle.lock().expect("no panic under the lock").pop();
        let mut block = reused.unwrap_or_else(|| Block::new(plan));
        parallel::serially(|| block.forward(a, plan, &kernels, images));
        for (lane, logits) in logits.chunks_mut(classes).enumerate() {
            for ((logit, sums), bias) in logits.iter_mut().zip(block.logits.row(0)).zip(*bias) {
                *logit = words(sums)[lane] + bias;
            }
        }
        idle.lock().expect("no panic under the lock").push(block);
    });
    logits
}
