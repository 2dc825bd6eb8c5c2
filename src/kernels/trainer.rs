//! The forward and backward pass of a whole network, in memory that is allocated once.
//!
//! The backward pass overwrites each value with its gradient as soon as nothing needs the value, so
//! gradients take no memory of their own.

use std::mem;

use bytemuck::Zeroable;

use super::arithmetic::{Arithmetic, vectorized};
use super::convolution::Convolution;
use super::depthwise::Depthwise;
use super::dropout::Dropout;
use super::lanes::{Lanes, Line, Wide, words};
use super::loss::{self, Loss, Targets};
use super::maps::{self, Maps};
use super::norm::Norm;
use super::plan::{Operation, Plan};
use super::update::{self, Update};
use super::weight_gradient::WeightGradient;
use super::window::{Direction, Window};
use super::{dense, input, pages, pool};

/// One batch, and how to treat it.
#[derive(Clone, Copy, Debug)]
pub struct Pass<'a> {
    /// The images.
    pub images: &'a [&'a [u8]],
    /// What they are trained toward.
    pub targets: Targets<'a>,
    /// How far BatchNorm's running statistics move toward those of the batch.
    pub momentum: f32,
    /// Decides the dropout masks.
    pub seed: u32,
}

/// Trains one network. [`Plan`] describes the slices.
pub trait Trainer: Send {
    /// The loss of a batch. Updates the running statistics.
    fn forward(&mut self, pass: Pass, parameters: &[&[f32]], statistics: &mut [&mut [f32]]) -> Loss;

    /// Overwrites `gradients` with those of `factor` times the mean loss of the last forward pass,
    /// which this uses up.
    fn backward(&mut self, factor: f32, parameters: &[&[f32]], gradients: &mut [&mut [f32]]);

    /// As [`Self::backward`] followed by an update of each parameter and its two `moments`. The gradient of a
    /// large dense layer is used piece by piece while it is in cache, and never stored.
    fn descend(&mut self, update: Update, parameters: &mut [&mut [f32]], moments: &mut [[Vec<f32>; 2]]);
}

#[allow(clippy::large_enum_variant, reason = "there is one for each layer")]
enum Kernel<A: Arithmetic> {
    Convolution { forward: Convolution<A>, backward: Convolution<A>, transposed: bool, norm: Norm<A> },
    Depthwise { forward: Depthwise<A>, backward: Depthwise<A> },
    Pool { winners: Option<Maps<A::Cell>> },
    Dense { norm: Norm<A> },
    Output,
}

/// A stage, or a stage together with the max pooling after it.
struct Step<A: Arithmetic> {
    kernel: Kernel<A>,
    window: Window,
    weight_gradient: WeightGradient<A>,
    first_parameter: usize,
    statistics: usize,
    /// The step whose input is added to the result.
    skip_from: Option<usize>,
    /// The last stage of the step, and its rate of dropout.
    dropout: (usize, f32),
    /// Keeps the input of a large dense layer for its weight gradient, which then comes last.
    kept_input: Option<Maps<A::Cell>>,
}

pub struct Workspace<A: Arithmetic> {
    arithmetic: A,
    normalization: Vec<[f32; 2]>,
    steps: Vec<Step<A>>,
    /// The input of each step, and last the gradient of the logits.
    values: Vec<Maps<A::Cell>>,
    logits: Maps<Wide>,
    packed: Vec<Line>,
    shards: Vec<f32>,
    /// Those that [`Trainer::descend`] stores; the others are empty.
    gradients: Vec<Vec<f32>>,
    capacity: usize,
    /// The seed of the forward pass that awaits its backward pass.
    pending: Option<u32>,
}

/// The max pooling that the BatchNorm of `stage` can take on.
fn fused_pooling(plan: &Plan, stage: usize) -> Option<Window> {
    let own = plan.stages[stage];
    let plain = own.operation.is_normalized() && own.skip_from.is_none() && own.dropout == 0.0;
    match plan.stages.get(stage + 1)?.operation {
        Operation::MaxPool(window) if plain && window.tiles() => Some(window),
        _ => None,
    }
}

impl<A: Arithmetic> Kernel<A> {
    fn new(a: A, plan: &Plan, stage: usize, images: usize) -> Self {
        let (filter, output) = (plan.filter_of(stage), plan.stages[stage].output);
        let norm = || Norm::new(a, output, fused_pooling(plan, stage), images);
        let convolution = |direction| Convolution::new(a, filter, direction);
        let (direct, adjoint) = (Direction::Direct, Direction::Adjoint);
        match plan.stages[stage].operation {
            Operation::Convolution(_) => {
                let (forward, backward) = (convolution(direct), convolution(adjoint));
                Self::Convolution { forward, backward, transposed: false, norm: norm() }
            }
            Operation::Transposed(_) => {
                let (forward, backward) = (convolution(adjoint), convolution(direct));
                Self::Convolution { forward, backward, transposed: true, norm: norm() }
            }
            Operation::Depthwise(_) => Self::Depthwise {
                forward: Depthwise::new(a, filter, direct),
                backward: Depthwise::new(a, filter, adjoint),
            },
            Operation::MaxPool(_) => Self::Pool { winners: Some(Maps::new(output, images)) },
            Operation::AveragePool(_) => Self::Pool { winners: None },
            Operation::Dense => Self::Dense { norm: norm() },
            Operation::Output => Self::Output,
        }
    }
}

impl<A: Arithmetic> Workspace<A> {
    pub fn new(a: A, plan: &Plan, images: usize) -> Self {
        let (mut steps, mut values) = (Vec::new(), vec![Maps::new(plan.input, images)]);
        let mut step_of_stage = Vec::new();
        let (mut packed, mut shards) = (0, 0);
        while step_of_stage.len() < plan.stages.len() {
            let stage = step_of_stage.len();
            let last = stage + usize::from(fused_pooling(plan, stage).is_some());
            step_of_stage.resize(last + 1, steps.len());
            let (kernel, filter) = (Kernel::new(a, plan, stage, images), plan.filter_of(stage));
            if let Kernel::Convolution { forward, backward, .. } = &kernel {
                packed = packed.max(forward.packed_length()).max(backward.packed_length());
            }
            let weight_gradient = WeightGradient::new(a, filter);
            shards = shards.max(match &kernel {
                Kernel::Depthwise { forward, .. } => forward.shard_floats(),
                Kernel::Pool { .. } => 0,
                _ => weight_gradient.shard_floats(),
            });
            let (first_parameter, statistics) = plan.slices_of(stage);
            let skip_from = plan.stages[last].skip_from.map(|from| step_of_stage[from]);
            let dropout = (last, plan.stages[last].dropout);
            let is_large = matches!(kernel, Kernel::Dense { .. }) && weight_gradient.piece_length().is_some();
            steps.push(Step {
                kept_input: is_large.then(|| Maps::new(plan.input_of(stage), images)),
                kernel,
                window: filter.window,
                weight_gradient,
                first_parameter,
                statistics,
                skip_from,
                dropout,
            });
            values.push(Maps::new(plan.stages[last].output, images));
        }
        Self {
            arithmetic: a,
            normalization: plan.normalization.clone(),
            steps,
            values,
            logits: Maps::new(plan.input_of(plan.stages.len()), images),
            packed: vec![Line::zeroed(); packed],
            shards: vec![0.0; shards],
            gradients: Vec::new(),
            capacity: images,
            pending: None,
        }
    }

    fn set_images(&mut self, images: usize) {
        assert!((1..=self.capacity).contains(&images));
        self.logits.images = images;
        self.values.iter_mut().for_each(|maps| maps.images = images);
        for step in &mut self.steps {
            step.kept_input.iter_mut().for_each(|maps| maps.images = images);
            match &mut step.kernel {
                Kernel::Convolution { norm, .. } | Kernel::Dense { norm } => norm.set_images(images),
                Kernel::Pool { winners: Some(winners) } => winners.images = images,
                _ => {}
            }
        }
    }

    /// Moves the gradient of the logits into the last of the values, and sums that of the bias.
    fn start_backward(&mut self, factor: f32, bias_gradient: &mut [f32]) {
        let (a, target) = (self.arithmetic, self.values.last_mut().expect("the logits"));
        bias_gradient.fill(0.0);
        vectorized!(a, {
            for block in 0..self.logits.blocks() {
                for (class, (cell, wide)) in
                    target.row_mut(block).iter_mut().zip(self.logits.row(block)).enumerate()
                {
                    *cell = a.store(Lanes::load(a.simd(), wide) * factor);
                    bias_gradient[class] += factor * words(wide).iter().sum::<f32>();
                }
            }
        })
    }
}

impl<A: Arithmetic> Step<A> {
    fn drop_out(&self, a: A, seed: u32, maps: &mut Maps<A::Cell>) {
        let (stage, rate) = self.dropout;
        if rate > 0.0 {
            Dropout::new(rate, seed, stage).apply(a, maps);
        }
    }
}

impl<A: Arithmetic> Trainer for Workspace<A> {
    fn forward(&mut self, pass: Pass, parameters: &[&[f32]], statistics: &mut [&mut [f32]]) -> Loss {
        let a = self.arithmetic;
        self.set_images(pass.images.len());
        input::pack(a, pass.images, &self.normalization, &mut self.values[0]);
        for (index, step) in self.steps.iter_mut().enumerate() {
            let (before, after) = self.values.split_at_mut(index + 1);
            let (source, target) = (&before[index], &mut after[0]);
            let own = &parameters[step.first_parameter..];
            match &mut step.kernel {
                Kernel::Convolution { forward, norm, .. } => {
                    forward.pack(own[0], None, &mut self.packed);
                    forward.apply(&self.packed, None, source, &mut norm.sums);
                }
                Kernel::Depthwise { forward, .. } => forward.apply(own[0], source, target),
                Kernel::Pool { winners: Some(winners) } => {
                    pool::choose(a, step.window, source, [target, winners])
                }
                Kernel::Pool { winners: None } => pool::average(a, step.window, source, target),
                Kernel::Dense { norm } => dense::forward(a, own[0], source, &mut norm.sums),
                Kernel::Output => dense::logits(a, own[0], source, &mut self.logits),
            }
            if let Kernel::Convolution { norm, .. } | Kernel::Dense { norm } = &mut step.kernel {
                norm.forward([own[1], own[2]], (statistics[step.statistics], pass.momentum), target);
            }
            if let Some(from) = step.skip_from {
                maps::add(a, &before[from], target);
            }
            step.drop_out(a, pass.seed, target);
        }
        self.pending = Some(pass.seed);
        loss::cross_entropy(&mut self.logits, parameters.last().expect("the bias"), pass.targets)
    }

    fn backward(&mut self, factor: f32, parameters: &[&[f32]], gradients: &mut [&mut [f32]]) {
        let (a, seed) = (self.arithmetic, self.pending.take().expect("a forward pass comes first"));
        self.start_backward(factor, gradients.last_mut().expect("the bias"));
        for index in (0..self.steps.len()).rev() {
            let (before, after) = self.values.split_at_mut(index + 1);
            let (source, step) = (&mut before[index], &mut self.steps[index]);
            step.drop_out(a, seed, &mut after[0]);
            let (upstream, shards) = (&after[0], &mut self.shards[..]);
            let (weights, own) = (parameters[step.first_parameter], &mut gradients[step.first_parameter..]);
            if let Kernel::Convolution { norm, .. } | Kernel::Dense { norm } = &mut step.kernel {
                let [_, gamma, beta, ..] = own else { unreachable!("three parameters") };
                norm.backward(upstream, [gamma, beta]);
            }
            let upstream = match &step.kernel {
                Kernel::Convolution { norm, .. } | Kernel::Dense { norm } => &norm.sums,
                _ => upstream,
            };
            match &step.kernel {
                Kernel::Pool { .. } => {}
                Kernel::Depthwise { forward, .. } => {
                    forward.weight_gradient((source, upstream), shards, own[0])
                }
                Kernel::Convolution { transposed: true, .. } => {
                    step.weight_gradient.compute([upstream, source], shards, own[0])
                }
                _ if own[0].is_empty() => mem::swap(source, step.kept_input.as_mut().expect("a large layer")),
                _ => step.weight_gradient.compute([source, upstream], shards, own[0]),
            }
            if step.first_parameter == 0 {
                // Nothing before this step has parameters.
                break;
            }
            match &step.kernel {
                Kernel::Convolution { backward, .. } => {
                    backward.pack(weights, None, &mut self.packed);
                    backward.apply(&self.packed, None, upstream, source);
                }
                Kernel::Depthwise { backward, .. } => backward.apply(weights, upstream, source),
                Kernel::Pool { winners } => {
                    pool::input_gradient(a, step.window, (upstream, winners.as_ref()), source)
                }
                Kernel::Dense { .. } | Kernel::Output => dense::input_gradient(a, weights, upstream, source),
            }
            for (later, gradient) in self.steps[index..].iter().zip(after.iter()) {
                if later.skip_from == Some(index) {
                    maps::add(a, gradient, source);
                }
            }
        }
    }

    fn descend(&mut self, update: Update, parameters: &mut [&mut [f32]], moments: &mut [[Vec<f32>; 2]]) {
        let (a, mut gradients) = (self.arithmetic, mem::take(&mut self.gradients));
        // A step's first parameter is its weights.
        let owner = |steps: &[Step<A>], index| steps.iter().rposition(|step| step.first_parameter == index);
        for index in gradients.len()..parameters.len() {
            let is_large = owner(&self.steps, index).is_some_and(|it| self.steps[it].kept_input.is_some());
            gradients.push(pages::zeros(if is_large { 0 } else { parameters[index].len() }));
        }
        self.backward(
            1.0,
            &Vec::from_iter(parameters.iter().map(|it| &**it)),
            &mut Vec::from_iter(gradients.iter_mut().map(Vec::as_mut_slice)),
        );
        for (index, (values, moments)) in parameters.iter_mut().zip(moments).enumerate() {
            let (gradient, moments) = (&gradients[index][..], moments.each_mut().map(Vec::as_mut_slice));
            match owner(&self.steps, index).map(|step| &self.steps[step]) {
                Some(Step {
                    kernel: Kernel::Dense { norm },
                    kept_input: Some(input),
                    weight_gradient,
                    ..
                }) => {
                    let length = weight_gradient.piece_length().expect("a large layer");
                    let pieces = update::chunks(values, moments, length);
                    weight_gradient.in_pieces([input, &norm.sums], pieces, |(values, moments), gradient| {
                        update::apply_here(a, update, (values, gradient, moments))
                    });
                }
                Some(_) => update::apply(a, update, (values, gradient, moments)),
                None => update::apply(a, update.without_decay(), (values, gradient, moments)),
            }
        }
        self.gradients = gradients;
    }
}
