//! A network's passes over one batch, as levels of operations. Values are `[image][row][column][channel]`.

use super::op::{Kind, Level, Op, Product, Slide, Statistics, THREADS, TILE, Task};
use super::region::ALIGNMENT;
use crate::kernels::{
    Axis, Dropout, NORM_EPSILON, Operation, Plan, Rule, SINGLE_VALUE_MOMENTUM, Targets, Update, Window,
};

/// A long sum is split until a product has so many workgroups, or its parts have so few terms.
const WANTED_GROUPS: usize = 256;
const FEWEST_TERMS: usize = 256;

/// Where a network lies, in words.
#[derive(Clone, Copy)]
pub(super) struct Places {
    /// All in a row, in the order of [`Plan`].
    pub parameters: usize,
    pub statistics: usize,
    /// Of a step. Nothing in it outlasts that.
    pub workspace: usize,
}

/// What a forward pass leaves of a stage.
#[derive(Clone, Copy, Default)]
struct Trace {
    input: u32,
    /// Before BatchNorm; for max pooling, the tap that won.
    sums: u32,
    /// The means and the factors that BatchNorm went by.
    saved: u32,
    weights: u32,
}

/// A gradient that is the sum of so many `splits`, for so many parameters `at` some place.
struct Gradient {
    at: u32,
    count: usize,
    parts: u32,
    splits: usize,
    decays: bool,
}

pub(super) struct Program<'a> {
    plan: &'a Plan,
    places: Places,
    images: usize,
    /// The most images. Places and splits go by this, so that no smaller batch needs more memory.
    capacity: usize,
    /// BatchNorm's momentum and dropout's seed; none for scoring.
    training: Option<(f32, u32)>,
    traces: Vec<Trace>,
    pub levels: Vec<Level>,
    /// The first free word.
    pub end: usize,
}

impl<'a> Program<'a> {
    pub fn new(
        plan: &'a Plan,
        places: Places,
        [images, capacity]: [usize; 2],
        training: Option<(f32, u32)>,
    ) -> Self {
        Self {
            plan,
            places,
            images,
            capacity,
            training,
            traces: Vec::new(),
            levels: Vec::new(),
            end: places.workspace,
        }
    }

    fn reserve(&mut self, words: usize) -> u32 {
        self.end += words.next_multiple_of(ALIGNMENT);
        (self.end - words.next_multiple_of(ALIGNMENT)) as u32
    }

    /// Room for what `stage` reads.
    fn reserve_input(&mut self, stage: usize) -> u32 {
        self.reserve(self.capacity * self.plan.input_of(stage).values())
    }

    fn then(&mut self, task: impl Into<Task>) {
        self.levels.push(vec![task.into()]);
    }

    /// The window, channels and maps of a stage's filters. Those of a transposed one run from its output to its input.
    fn filter(&self, stage: usize) -> (Window, usize, usize) {
        let (input, output) = (self.plan.input_of(stage), self.plan.stages[stage].output);
        match self.plan.stages[stage].operation {
            Operation::Transposed(window) => (window, output.channels, input.channels),
            Operation::Depthwise(window) => (window, 1, output.channels),
            Operation::Convolution(window) | Operation::MaxPool(window) | Operation::AveragePool(window) => {
                (window, input.channels, output.channels)
            }
            Operation::Dense | Operation::Output => {
                (Window { rows: Axis::whole(1), columns: Axis::whole(1) }, input.values(), output.channels)
            }
        }
    }

    fn weight_count(&self, stage: usize) -> usize {
        let (window, channels, maps) = self.filter(stage);
        window.taps() * channels * maps
    }

    /// A product in parts that are yet to be summed, and the values of each.
    fn product(&mut self, stage: usize, mode: Product, source: u32, weights: u32) -> (Op, usize) {
        let (window @ Window { rows, columns }, channels, maps) = self.filter(stage);
        let sides = |images: usize| match mode {
            Product::Direct => [images * rows.output * columns.output, maps, window.taps() * channels],
            Product::Adjoint => [images * rows.input * columns.input, channels, window.taps() * maps],
            Product::Gradient => [window.taps() * channels, maps, images * rows.output * columns.output],
        };
        let tiles = |[height, width, _]: [usize; 3]| height.div_ceil(TILE[0]) * width.div_ceil(TILE[1]);
        let (most, own) = (sides(self.capacity), sides(self.images));
        let splits = (WANTED_GROUPS / tiles(most)).min(most[2] / FEWEST_TERMS).max(1);
        let op = Op {
            mode: mode as u32,
            source,
            weights,
            result: self.reserve(splits * most[0] * most[1]),
            splits: splits as u32,
            channels: channels as u32,
            maps: maps as u32,
            ..Op::new(Kind::Product, splits * tiles(own), self.images).with_window(window)
        };
        (op, own[0] * own[1])
    }

    /// Adds a whole product, with `beside` it in its level, and returns its place.
    fn multiply(&mut self, (op, count): (Op, usize), beside: Option<Op>) -> u32 {
        self.levels.push([op].into_iter().chain(beside).map(Task::from).collect());
        if op.splits > 1 {
            self.then(Op { result: op.result, splits: op.splits, ..Op::elementwise(Kind::Sum, count) });
        }
        op.result
    }

    /// Pooling or a depthwise convolution, which writes what stage `to` reads.
    fn slide(&mut self, kind: Kind, [stage, to]: [usize; 2], source: u32) -> Op {
        let mode = match self.plan.stages[stage].operation {
            Operation::MaxPool(_) => Slide::Max,
            Operation::AveragePool(_) => Slide::Average,
            _ => Slide::Depthwise,
        };
        let (Trace { weights, sums, .. }, extent) = (self.traces[stage], self.plan.input_of(to));
        let op = Op::elementwise(kind, self.images * extent.values()).with_window(self.filter(stage).0);
        let (channels, result) = (extent.channels as u32, self.reserve_input(to));
        Op { mode: mode as u32, source, result, weights, extra: sums, channels, ..op }
    }

    /// What the four passes of a stage's BatchNorm share, with new room for partial sums.
    fn norm(&mut self, stage: usize) -> Op {
        let (extent, trace) = (self.plan.stages[stage].output, self.traces[stage]);
        let (rows, chunks) = (self.images * extent.height * extent.width, self.chunks(stage));
        let mode = match self.training {
            None => Statistics::Running,
            Some(_) if rows == 1 => Statistics::Single,
            Some(_) => Statistics::Batch,
        };
        let momentum =
            self.training.filter(|_| rows > 1).map_or(SINGLE_VALUE_MOMENTUM, |(momentum, _)| momentum);
        let extra = self.reserve(2 * chunks * extent.channels);
        // With one row, one workgroup both reads and moves the running statistics.
        let op = Op::by_columns(Kind::Normalize, [rows, extent.channels], chunks.min(rows));
        let weights = trace.weights + self.weight_count(stage) as u32;
        Op { mode: mode as u32, source: trace.sums, saved: trace.saved, weights, extra, ..op }
            .with_numbers(&[NORM_EPSILON, momentum])
    }

    /// So many that summing one chunk of a stage's rows takes as long as summing the chunks.
    fn chunks(&self, stage: usize) -> usize {
        let extent = self.plan.stages[stage].output;
        (self.capacity * extent.height * extent.width).isqrt()
    }

    /// Adds the values that stage `from` reads to the channels that the output of `stage` shares with them, and
    /// then applies the dropout of `stage` if it `drops`. The same serves their gradients.
    fn merge(&mut self, stage: usize, result: u32, addend: Option<(usize, u32)>, drops: bool) {
        let (extent, rate) = (self.plan.stages[stage].output, self.plan.stages[stage].dropout);
        let dropout =
            self.training.filter(|_| drops && rate > 0.0).map(|(_, seed)| Dropout::new(rate, seed, stage));
        if addend.is_some() || dropout.is_some() {
            let Dropout { seed, threshold, kept_factor } = dropout.unwrap_or(Dropout::new(0.0, 0, 0));
            let (maps, source) =
                addend.map_or((0, 0), |(from, at)| (self.plan.input_of(from).channels as u32, at));
            let op = Op::elementwise(Kind::Merge, self.images * extent.values()).with_numbers(&[kept_factor]);
            self.then(Op { result, source, maps, channels: extent.channels as u32, seed, threshold, ..op });
        }
    }

    /// From the bytes at `pixels` to the place of the logits, which lack their bias. `picks` are as `input` in
    /// `elements.wgsl` takes them.
    pub fn forward(&mut self, pixels: usize, picks: impl Iterator<Item = [u32; 9]>) -> u32 {
        let (plan, mut value) = (self.plan, self.reserve_input(0));
        let window = Window { rows: Axis::whole(plan.input.height), columns: Axis::whole(plan.input.width) };
        let op = Op::elementwise(Kind::Input, self.images * plan.input.values()).with_window(window);
        let payload =
            plan.normalization.as_flattened().iter().map(|it| it.to_bits()).chain(picks.flatten()).collect();
        self.then(Task {
            op: Op { source: pixels as u32, result: value, channels: plan.input.channels as u32, ..op },
            payload,
        });

        let (mut weights, mut statistics) = (self.places.parameters, self.places.statistics);
        for (index, stage) in plan.stages.iter().enumerate() {
            let (maps, slices) = (stage.output.channels, stage.operation.parameter_slices());
            self.traces.push(Trace { input: value, weights: weights as u32, ..Trace::default() });
            value = if slices <= 1 {
                if let Operation::MaxPool(_) = stage.operation {
                    self.traces[index].sums = self.reserve_input(index + 1);
                }
                let op = self.slide(Kind::Slide, [index, index + 1], value);
                self.then(op);
                op.result
            } else {
                let mode = if let Operation::Transposed(_) = stage.operation {
                    Product::Adjoint
                } else {
                    Product::Direct
                };
                let product = self.product(index, mode, value, weights as u32);
                self.multiply(product, None)
            };
            if stage.operation.is_normalized() {
                (self.traces[index].sums, self.traces[index].saved) = (value, self.reserve(4 * maps));
                value = self.reserve_input(index + 1);
                let op = Op { result: value, statistics: statistics as u32, ..self.norm(index) };
                if op.mode == Statistics::Batch as u32 {
                    self.then(Op { kind: Kind::Moments as u32, ..op });
                }
                self.then(op);
                statistics += 2 * maps;
            }
            self.merge(index, value, stage.skip_from.map(|from| (from, self.traces[from].input)), true);
            weights += slices.checked_sub(1).map_or(0, |vectors| self.weight_count(index) + vectors * maps);
        }
        value
    }

    /// Adds each image's loss and mistake to `totals`, and takes a step. The moments of a parameter lie one and two
    /// `stride`s after it.
    pub fn descend(&mut self, logits: u32, targets: Targets, totals: usize, update: Update, stride: usize) {
        let (last, classes) = (self.plan.stages.len() - 1, self.plan.classes());
        let bias = self.traces[last].weights + self.weight_count(last) as u32;
        let weight = |label: u32| targets.class_weights.map_or(1.0, |weights| weights[label as usize]);
        let payload = targets.labels.iter().flat_map(|label| [*label, weight(*label).to_bits()]).collect();
        let op = Op::new(Kind::Loss, self.images.div_ceil(THREADS), self.images)
            .with_numbers(&[targets.smoothing]);
        self.then(Task {
            op: Op { result: logits, weights: bias, extra: totals as u32, maps: classes as u32, ..op },
            payload,
        });

        let mut gradients =
            vec![Gradient { at: bias, count: classes, parts: logits, splits: self.images, decays: false }];
        let (mut slope, mut skips) = (logits, Vec::<(usize, usize, u32)>::new());
        for (index, stage) in self.plan.stages.iter().enumerate().rev() {
            for (_, from, at) in skips.iter().filter(|(to, ..)| *to == index + 1) {
                self.merge(index, slope, Some((*from, *at)), false);
            }
            self.merge(index, slope, None, true);
            skips.extend(stage.skip_from.map(|to| (to, index + 1, slope)));
            slope = self.backward(index, slope, &mut gradients);
        }
        let step = |Gradient { at, count, parts, splits, decays }| {
            let op = update_op(if decays { update } else { update.without_decay() }, count);
            Task::from(Op { result: at, source: parts, splits: splits as u32, extra: stride as u32, ..op })
        };
        self.levels.push(gradients.into_iter().map(step).collect());
    }

    /// From the gradient of a stage's output to that of its input, which the first does without.
    fn backward(&mut self, stage: usize, mut slope: u32, gradients: &mut Vec<Gradient>) -> u32 {
        let (operation, output) = (self.plan.stages[stage].operation, self.plan.stages[stage].output);
        let (Trace { input, weights, sums, saved }, maps) = (self.traces[stage], output.channels);
        if operation.is_normalized() {
            let op = Op { result: slope, ..self.norm(stage) };
            self.then(Op { kind: Kind::Slopes as u32, ..op });
            self.then(Op { kind: Kind::NormalizeBack as u32, ..op });
            gradients.push(Gradient {
                at: op.weights,
                count: 2 * maps,
                parts: saved + 2 * maps as u32,
                splits: 1,
                decays: false,
            });
            slope = sums;
        }
        let (count, window) = (self.weight_count(stage), self.filter(stage).0);
        let of_weights = match operation {
            Operation::MaxPool(_) | Operation::AveragePool(_) => None,
            Operation::Depthwise(_) => {
                let (rows, chunks) = (self.images * output.height * output.width, self.chunks(stage));
                let op = Op::by_columns(Kind::DepthwiseGradient, [rows, maps], chunks).with_window(window);
                let groups = op.groups * window.taps() as u32;
                Some(Op { source: input, weights: slope, result: self.reserve(chunks * count), groups, ..op })
            }
            Operation::Transposed(_) => Some(self.product(stage, Product::Gradient, slope, input).0),
            _ => Some(self.product(stage, Product::Gradient, input, slope).0),
        };
        gradients.extend(of_weights.map(|op| Gradient {
            at: weights,
            count,
            parts: op.result,
            splits: op.splits as usize,
            decays: true,
        }));
        let of_input = match operation {
            _ if stage == 0 => {
                self.levels.extend(of_weights.map(|op| vec![op.into()]));
                return slope;
            }
            Operation::Transposed(_) => self.product(stage, Product::Direct, slope, weights),
            _ if operation.parameter_slices() <= 1 => (self.slide(Kind::SlideBack, [stage, stage], slope), 0),
            _ => self.product(stage, Product::Adjoint, slope, weights),
        };
        self.multiply(of_input, of_weights)
    }
}

/// Every rule, in the one form that `update` in `elements.wgsl` has.
fn update_op(update: Update, count: usize) -> Op {
    const DAMPED: u32 = 1;
    const DAMPED_FIRST: u32 = 2;
    let rate = update.learning_rate;
    // What the second moment keeps, gains and is scaled by; what the first keeps and gains; and the shares of the
    // gradient and of the first moment in the step.
    let (mode, second, first, shares) = match update.rule {
        Rule::Sgd => (0, [0.0; 3], [0.0; 2], [rate, 0.0]),
        Rule::Momentum { momentum, nesterov: false } => (0, [0.0; 3], [momentum, 1.0], [0.0, rate]),
        Rule::Momentum { momentum, nesterov: true } => {
            (0, [0.0; 3], [momentum, 1.0], [rate, rate * momentum])
        }
        Rule::Adagrad => (DAMPED, [1.0; 3], [0.0; 2], [rate, 0.0]),
        Rule::RmsProp { rho } => (DAMPED, [rho, 1.0 - rho, 1.0], [0.0; 2], [rate, 0.0]),
        Rule::RmsPropNesterov { rho, momentum } => {
            (DAMPED_FIRST, [rho, 1.0 - rho, 1.0], [momentum, rate], [rate, momentum])
        }
        Rule::Adam { betas: betas @ [beta_1, beta_2] } => {
            let [rate, unbias] = update.corrected(betas);
            (DAMPED, [beta_2, 1.0 - beta_2, unbias], [beta_1, 1.0 - beta_1], [0.0, rate])
        }
    };
    let decay = [update.l2, 1.0 - rate * update.decoupled_decay, update.epsilon];
    let op =
        Op::elementwise(Kind::Update, count).with_numbers(&[&decay[..], &second, &first, &shares].concat());
    Op { mode, seed: u32::from(update.number > 1), ..op }
}
