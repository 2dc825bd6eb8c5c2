//! The forward pass of a trained network. BatchNorm is folded into weights that are packed once, and each
//! thread takes a small batch at a time through all stages.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::arithmetic::Arithmetic;
use super::convolution::Convolution;
use super::depthwise::Depthwise;
use super::lanes::{LANES, Line, Wide, words};
use super::maps::{self, GAP, Maps, Rows};
use super::parallel::Helpers;
use super::plan::{Extent, Operation, Plan};
use super::window::{Direction, Window};
use super::{dense, input, norm, pool};

/// More weights than this come from memory, so each is fetched for several blocks at once.
const CACHED_WEIGHTS: usize = 1 << 20;
const MOST_BLOCKS: usize = 8;

#[allow(clippy::large_enum_variant, reason = "there is one for each layer")]
enum Kernel<'a, A> {
    /// Also a hidden dense layer, which is a convolution that covers its input.
    Folded {
        convolution: Convolution<A>,
        packed: Vec<Line>,
        shift: Vec<f32>,
    },
    /// Packed piece by piece as it runs, and never copied whole.
    LargeDense {
        weights: &'a [f32],
        scale: Vec<f32>,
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
        let (scale, shift) = norm::folded(own[1], own[2], statistics[own_statistics]);
        if plan.stages[stage].operation == Operation::Dense && own[0].len() > CACHED_WEIGHTS {
            return Self::LargeDense { weights: own[0], scale, shift };
        }
        let convolution = Convolution::new(a, filter, direction);
        let mut packed = vec![Line::zeroed(); convolution.packed_length()];
        convolution.pack(own[0], Some(&scale), &mut packed);
        Self::Folded { convolution, packed, shift }
    }
}

/// The pooling that takes the rows of `stage` while they are in cache, and whether it is max pooling.
fn fused_pooling(plan: &Plan, stage: usize) -> Option<(Window, bool)> {
    let (window, is_max) = match plan.stages.get(stage + 1)?.operation {
        Operation::MaxPool(window) => (window, true),
        Operation::AveragePool(window) => (window, false),
        _ => return None,
    };
    let own = plan.stages[stage];
    // A mean of many rows, gathered row by row in bf16, would be rounded too often.
    let is_short = is_max || window.rows.taps <= 4;
    (own.operation.is_normalized() && own.skip_from.is_none() && window.tiles() && is_short)
        .then_some((window, is_max))
}

/// One thread's memory: the input of each stage, and the logits. Of a fused pooling's input, one group of rows.
struct Batch<A: Arithmetic> {
    values: Vec<Maps<A::Cell>>,
    logits: Maps<Wide>,
}

impl<A: Arithmetic> Batch<A> {
    fn new(plan: &Plan, kernels: &[Kernel<A>], images: usize) -> Self {
        let result_of = |stage: usize| match (&kernels[stage], plan.stages[stage].output) {
            (Kernel::Folded { convolution, .. }, output) if fused_pooling(plan, stage).is_some() => {
                Maps::new(Extent { height: convolution.group(), ..output }, LANES)
            }
            (_, output) => Maps::new(output, images),
        };
        let values = [Maps::new(plan.input, images)].into_iter().chain((0..kernels.len() - 1).map(result_of));
        Self { values: values.collect(), logits: Maps::new(plan.input_of(plan.stages.len()), images) }
    }

    fn forward(&mut self, a: A, plan: &Plan, kernels: &[Kernel<A>], images: &[&[u8]]) {
        self.values.iter_mut().for_each(|maps| maps.images = images.len());
        input::pack(a, images, &plan.normalization, &mut self.values[0]);
        for (index, (kernel, stage)) in kernels.iter().zip(&plan.stages).enumerate() {
            let (before, after) = self.values.split_at_mut(index + 1);
            let source = &before[index];
            match kernel {
                _ if index > 0 && fused_pooling(plan, index - 1).is_some() => {}
                Kernel::Folded { convolution, packed, shift } => match fused_pooling(plan, index) {
                    Some(pooling) => {
                        convolve_and_pool(a, (convolution, packed, shift), pooling, source, after)
                    }
                    None if stage.operation == Operation::Dense => {
                        convolution.apply_flat(packed, Some(shift), source, &mut after[0])
                    }
                    None => convolution.apply(packed, Some(shift), source, &mut after[0]),
                },
                Kernel::LargeDense { weights, scale, shift } => {
                    dense::activations(a, [weights, scale, shift], source, &mut after[0])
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

/// `after` starts with room for one group of the convolution's rows, and the pooling's target.
fn convolve_and_pool<A: Arithmetic>(
    a: A,
    (convolution, packed, shift): (&Convolution<A>, &[Line], &[f32]),
    (window, is_max): (Window, bool),
    source: &Maps<A::Cell>,
    after: &mut [Maps<A::Cell>],
) {
    let [group, target, ..] = after else { unreachable!("a pooling follows") };
    let absorb = if is_max { pool::absorb::<A, true> } else { pool::absorb::<A, false> };
    let (height, pitch) = (window.rows.output * window.rows.taps, group.pitch());
    for block in 0..source.blocks() {
        for y in (0..height).step_by(convolution.group()) {
            let range = y..height.min(y + convolution.group());
            let mut rows = Rows { block, range, cells: &mut group.cells_mut()[GAP..], pitch };
            convolution.fill(packed, Some(shift), source, &mut rows);
            absorb(a, window, &rows, target);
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
    let weights: usize = parameters.iter().map(|slice| slice.len()).sum();
    let values: usize = (0..plan.stages.len()).map(|stage| plan.input_of(stage).values()).sum();
    // More blocks at once pay for as long as their values are fewer than the weights.
    let worthwhile =
        if weights > CACHED_WEIGHTS { (weights / (LANES * values)).clamp(2, MOST_BLOCKS) } else { 1 };
    let at_once = LANES * images.len().div_ceil(LANES * rayon::current_num_threads()).clamp(1, worthwhile);
    let mut logits = vec![0.0; images.len() * classes];
    let idle = std::sync::Mutex::new(Vec::new());
    let batches = logits.par_chunks_mut(at_once * classes).zip(images.par_chunks(at_once));
    batches.with_max_len(1).for_each(|(logits, images)| {
        let reused = idle.lock().expect("no panic under the lock").pop();
        let mut batch = reused.unwrap_or_else(|| Batch::new(plan, &kernels, at_once));
        Helpers::default().assist(|| batch.forward(a, plan, &kernels, images));
        for (image, logits) in logits.chunks_mut(classes).enumerate() {
            for ((logit, sums), bias) in logits.iter_mut().zip(batch.logits.row(image / LANES)).zip(*bias) {
                *logit = words(sums)[image % LANES] + bias;
            }
        }
        idle.lock().expect("no panic under the lock").push(batch);
    });
    logits
}
