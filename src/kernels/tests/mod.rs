//! The kernels against a plain f64 network. Nothing here needs Burn, so this also runs under emulation.

mod plain;

use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

/// A random network with its numbers and one batch.
struct Case {
    plan: Plan,
    parameters: Vec<Vec<f32>>,
    statistics: Vec<Vec<f32>>,
    images: Vec<Vec<u8>>,
    labels: Vec<u32>,
}

fn random_axis(input: usize, pooling: bool, rng: &mut impl Rng) -> Axis {
    let taps = rng.random_range(1..=if pooling { input.min(3) } else { 5 });
    let stride = if pooling && rng.random() { taps } else { [1, 1, 2, 3][rng.random_range(0..4)] };
    let dilation = if pooling { 1 } else { [1, 1, 2][rng.random_range(0..3)] };
    let reach = (taps - 1) * dilation + 1;
    if pooling || (reach <= input && rng.random_bool(0.3)) {
        return Axis { input, output: (input - reach) / stride + 1, taps, stride, dilation, padding: 0 };
    }
    let output = input.div_ceil(stride);
    Axis {
        input,
        output,
        taps,
        stride,
        dilation,
        padding: ((output - 1) * stride + reach).saturating_sub(input) / 2,
    }
}

fn random_stage(input: Extent, number: usize, rng: &mut impl Rng) -> Stage {
    let kind = rng.random_range(0..if number == 0 { 4 } else { 7 });
    let mut window = Window {
        rows: random_axis(input.height, kind > 3, rng),
        columns: random_axis(input.width, kind > 3, rng),
    };
    let maps = [1, 3, 7, 13, 16, 19, 32, 35][rng.random_range(0..8)];
    let mut output = Extent { height: window.rows.output, width: window.columns.output, ..input };
    let operation = match kind {
        0 | 1 => Operation::Convolution(window),
        2 => {
            for axis in [&mut window.rows, &mut window.columns] {
                axis.stride = if axis.input < 5 { axis.stride } else { 1 };
                (axis.input, axis.output) = (axis.input * axis.stride, axis.input);
            }
            (output.height, output.width) = (window.rows.input, window.columns.input);
            Operation::Transposed(window)
        }
        3 => Operation::Depthwise(window),
        4 | 5 => Operation::MaxPool(window),
        _ => Operation::AveragePool(window),
    };
    if operation.is_normalized() {
        output.channels = maps;
    }
    let keeps_size = kind < 3 && (output.height, output.width) == (input.height, input.width);
    let dropout = if rng.random_bool(0.15) { 0.25 } else { 0.0 };
    Stage { operation, output, skip_from: (keeps_size && rng.random()).then_some(number), dropout }
}

impl Case {
    fn random(seed: u64) -> Self {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let input = Extent {
            height: rng.random_range(3..10),
            width: rng.random_range(3..10),
            channels: rng.random_range(1..4),
        };
        let mut plan =
            Plan { input, normalization: vec![[1.0 / 64.0, -2.0]; input.channels], stages: Vec::new() };
        for number in 0..rng.random_range(1..5) {
            plan.stages.push(random_stage(plan.input_of(number), number, rng));
        }
        let flat = |operation, channels| Stage {
            operation,
            output: Extent { height: 1, width: 1, channels },
            skip_from: None,
            dropout: 0.0,
        };
        for _ in 0..rng.random_range(0..3) {
            plan.stages.push(flat(Operation::Dense, [5, 33, 48, 301][rng.random_range(0..4)]));
        }
        plan.stages.push(flat(Operation::Output, rng.random_range(2..15)));
        Self::for_plan(plan, [5, 17, 32, 41, 70][rng.random_range(0..5)], rng)
    }

    fn for_plan(plan: Plan, images: usize, rng: &mut impl Rng) -> Self {
        let (mut parameters, mut statistics) = (Vec::new(), Vec::new());
        for (index, stage) in plan.stages.iter().enumerate() {
            let (filter, maps) = (plan.filter_of(index), stage.output.channels);
            let depthwise = matches!(stage.operation, Operation::Depthwise(_));
            let weights = if depthwise { filter.weights() / maps } else { filter.weights() };
            let bound = (3.0 * maps as f32 / weights as f32).sqrt();
            let mut draw =
                |count, low, high| (0..count).map(|_| rng.random_range(low..high)).collect::<Vec<f32>>();
            let slices = [draw(weights, -bound, bound), draw(maps, -0.7, 1.5), draw(maps, -0.2, 0.5)];
            parameters.extend(slices.into_iter().take(stage.operation.parameter_slices()));
            if stage.operation.is_normalized() {
                statistics.push([draw(maps, -0.3, 0.3), draw(maps, 0.5, 1.5)].concat());
            }
        }
        let size = plan.input.height * plan.input.width * plan.input.channels;
        Self {
            images: (0..images).map(|_| (0..size).map(|_| rng.random()).collect()).collect(),
            labels: (0..images).map(|_| rng.random_range(0..plan.classes() as u32)).collect(),
            plan,
            parameters,
            statistics,
        }
    }

    /// The loss, and a workspace that had already seen a larger batch.
    fn forward(&self, cpu: Cpu) -> (Loss, Box<dyn Trainer>) {
        let mut trainer = cpu.trainer(&self.plan, 2 * self.images.len());
        let (mut gradients, mut statistics) = (self.parameters.clone(), self.statistics.clone());
        let mut forward = |trainer: &mut dyn Trainer, copies| {
            let (images, labels) = (slices(&self.images).repeat(copies), self.labels.repeat(copies));
            let targets = Targets { labels: &labels, class_weights: None, smoothing: 0.0 };
            let pass = Pass { images: &images, targets, momentum: 0.1, seed: plain::DROPOUT_SEED };
            trainer.forward(pass, &slices(&self.parameters), &mut slices_mut(&mut statistics))
        };
        forward(trainer.as_mut(), 2);
        trainer.backward(1.0, &slices(&self.parameters), &mut slices_mut(&mut gradients));
        (forward(trainer.as_mut(), 1), trainer)
    }

    /// The mean loss and its gradients.
    fn train(&self, cpu: Cpu) -> (f64, Vec<Vec<f32>>) {
        let ((loss, mut trainer), mut gradients) = (self.forward(cpu), self.parameters.clone());
        trainer.backward(1.0, &slices(&self.parameters), &mut slices_mut(&mut gradients));
        (loss.sum / loss.images as f64, gradients)
    }

    fn logits(&self, cpu: Cpu) -> Vec<f32> {
        cpu.logits(&self.plan, &slices(&self.parameters), &slices(&self.statistics), &slices(&self.images))
    }
}

fn slices<T>(vectors: &[Vec<T>]) -> Vec<&[T]> {
    vectors.iter().map(Vec::as_slice).collect()
}

fn slices_mut<T>(vectors: &mut [Vec<T>]) -> Vec<&mut [T]> {
    vectors.iter_mut().map(Vec::as_mut_slice).collect()
}

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

fn length(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(|value| value * value).sum::<f64>().sqrt()
}

/// A network of convolutions with these filters and maps, each padded to keep the size, then pooling and neurons.
fn stacked(
    [height, width]: [usize; 2],
    convolutions: &[[usize; 3]],
    neurons: &[usize],
    images: usize,
) -> Case {
    let axis = |length, taps: usize| Axis {
        input: length,
        output: length,
        taps,
        stride: 1,
        dilation: 1,
        padding: (taps - 1) / 2,
    };
    let stage = |operation, [height, width]: [usize; 2], channels| Stage {
        operation,
        output: Extent { height, width, channels },
        skip_from: None,
        dropout: 0.0,
    };
    let mut stages = Vec::from_iter(convolutions.iter().map(|&[rows, columns, maps]| {
        let window = Window { rows: axis(height, rows), columns: axis(width, columns) };
        stage(Operation::Convolution(window), [height, width], maps)
    }));
    let pooled = |length| Axis { output: length / 3, stride: 3, padding: 0, ..axis(length, 3) };
    let pooling = Operation::AveragePool(Window { rows: pooled(height), columns: pooled(width) });
    stages.push(stage(pooling, [height / 3, width / 3], stages[stages.len() - 1].output.channels));
    stages.extend(neurons.iter().map(|&neurons| stage(Operation::Dense, [1, 1], neurons)));
    stages.push(stage(Operation::Output, [1, 1], 3));
    let plan = Plan {
        input: Extent { height, width, channels: 1 },
        normalization: vec![[1.0 / 64.0, -2.0]],
        stages,
    };
    Case::for_plan(plan, images, &mut Xoshiro256PlusPlus::seed_from_u64(0))
}

/// Networks that are large enough for each of Winograd's transforms, for several passes of each kernel over a
/// row, and for weights that no cache holds.
fn large_cases() -> [Case; 5] {
    [
        stacked([3, 70], &[[3, 1, 71], [3, 20, 5]], &[], 2),
        stacked([13, 15], &[[3, 2, 25], [3, 3, 27], [5, 3, 26], [11, 3, 14]], &[], 2),
        stacked([8, 3], &[[3, 2, 40], [3, 3, 41], [4, 3, 30], [2, 3, 40], [7, 3, 33]], &[], 34),
        stacked([6, 7], &[[3, 2, 60], [3, 5, 50], [5, 5, 30]], &[], 3),
        stacked([3, 3], &[[3, 2, 4]], &[1100, 1000], 35),
    ]
}

fn cases(count: u64) -> impl Iterator<Item = Case> {
    (0..count).map(Case::random).chain(large_cases())
}

#[test]
fn the_large_cases_reach_each_size_of_transform_and_several_chunks() {
    use window::Direction::{Adjoint, Direct};
    for (direction, skips_padding) in [(Direct, true), (Adjoint, true), (Direct, false)] {
        for pair in [1, 2] {
            let filters =
                |case: Case| (1..case.plan.stages.len()).map(move |stage| case.plan.filter_of(stage));
            let fastest = |filter| winograd::Winograd::fastest(filter, direction, pair, skips_padding);
            let chosen: Vec<_> = large_cases().into_iter().flat_map(filters).filter_map(fastest).collect();
            assert!([6, 8].iter().all(|points| chosen.iter().any(|it| it.points == *points)));
            assert!(chosen.iter().any(|it| it.chunks > 1));
        }
    }
}

#[test]
fn each_gradient_is_close_at_every_level_and_in_bf16() {
    let all = Cpu::available();
    for case in large_cases() {
        let expected = case.train(*all.iter().rfind(|cpu| !cpu.bf16).unwrap()).1;
        for cpu in &all {
            for (slice, (found, expected)) in case.train(*cpu).1.iter().zip(&expected).enumerate() {
                let error =
                    length(found.iter().zip(expected).map(|(found, expected)| f64::from(found - expected)));
                // Rounding flips the ReLUs that are near zero, and each flip changes a whole term.
                let tolerance = if cpu.bf16 { 0.25 } else { 5e-3 };
                let share = error / length(widen(expected));
                assert!(share < tolerance, "{cpu:?}: slice {slice} is off by {share}: {:?}", case.plan);
            }
        }
    }
}

#[test]
fn logits_match_the_plain_network() {
    for case in cases(150) {
        let parameters: Vec<_> = case.parameters.iter().map(|it| widen(it)).collect();
        let expected = plain::logits(&case, &parameters, false);
        for cpu in Cpu::available() {
            let error = length(
                case.logits(cpu).iter().zip(&expected).map(|(got, expected)| f64::from(*got) - expected),
            );
            let tolerance = if cpu.bf16 { 2e-2 } else { 1e-5 };
            assert!(
                error <= tolerance * length(expected.clone()),
                "{cpu:?} is off by {error}: {:?}",
                case.plan
            );
        }
    }
}

#[test]
fn gradients_match_differences_of_the_plain_loss() {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    for case in cases(80) {
        let parameters: Vec<_> = case.parameters.iter().map(|it| widen(it)).collect();
        let expected_loss = plain::loss(&case, &parameters);
        let single = Cpu::available().into_iter().filter(|cpu| !cpu.bf16);
        let results: Vec<_> = single.map(|cpu| (cpu, case.train(cpu))).collect();
        for slice in 0..parameters.len() {
            let direction: Vec<f64> = parameters[slice].iter().map(|_| rng.random_range(-1.0..1.0)).collect();
            let mut moved = parameters.clone();
            moved[slice].iter_mut().zip(&direction).for_each(|(value, change)| *value += 1e-9 * change);
            let expected = (plain::loss(&case, &moved) - expected_loss) / 1e-9;
            for (cpu, (loss, gradients)) in &results {
                assert!((loss - expected_loss).abs() < 1e-4, "{cpu:?}: loss {loss}, not {expected_loss}");
                let gradient = widen(&gradients[slice]);
                let slope: f64 = gradient.iter().zip(&direction).map(|(left, right)| left * right).sum();
                assert!(
                    (slope - expected).abs() <= 5e-3 * length(gradient) + 1e-4,
                    "{cpu:?}: slope {slope} of slice {slice}, not {expected}: {:?}",
                    case.plan
                );
            }
        }
    }
}

#[test]
fn descending_equals_a_backward_pass_and_an_update() {
    let rule = Rule::Adam { betas: [0.9, 0.99] };
    let update = Update { rule, number: 1, learning_rate: 0.1, epsilon: 0.01, l2: 0.1, decoupled_decay: 0.2 };
    for case in cases(20) {
        let moments = || case.parameters.iter().map(|it| [vec![0.5; it.len()], vec![0.25; it.len()]]);
        let weights: Vec<_> = (0..case.plan.stages.len()).map(|stage| case.plan.slices_of(stage).0).collect();
        for cpu in Cpu::available() {
            let (mut expected, gradients) = (case.parameters.clone(), case.train(cpu).1);
            for (index, [mut first, mut second]) in moments().enumerate() {
                let update = if weights.contains(&index) { update } else { update.without_decay() };
                cpu.update(update, &mut expected[index], &gradients[index], [&mut first, &mut second]);
            }
            let mut found = case.parameters.clone();
            let mut slices = Vec::from_iter(found.iter_mut().map(Vec::as_mut_slice));
            case.forward(cpu).1.descend(update, &mut slices, &mut Vec::from_iter(moments()));
            assert!(found == expected, "{cpu:?}: {:?}", case.plan);
        }
    }
}

#[test]
fn the_thread_count_changes_no_bit() {
    let pools =
        [1, 2, 5].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for case in cases(40) {
        for cpu in Cpu::available() {
            let [one, others @ ..] =
                pools.each_ref().map(|pool| pool.install(|| (case.train(cpu), case.logits(cpu))));
            assert!(others.iter().all(|other| *other == one), "{cpu:?}: {:?}", case.plan);
        }
    }
}

#[test]
fn dropout_drops_its_share_and_keeps_the_mean() {
    let factors: Vec<f32> = (0..100_000).map(|position| Dropout::new(0.3, 7, 2).factor(position)).collect();
    let dropped = factors.iter().filter(|factor| **factor == 0.0).count();
    assert!((29_500..30_500).contains(&dropped), "{dropped}");
    assert!((widen(&factors).iter().sum::<f64>() / 1e5 - 1.0).abs() < 0.01);
}

#[test]
fn bf16_rounds_at_every_level() {
    let case = &large_cases()[3];
    let (rounded, exact): (Vec<_>, Vec<_>) = Cpu::available().into_iter().partition(|cpu| cpu.bf16);
    for cpu in exact {
        let other = rounded.iter().rfind(|other| other.instructions == cpu.instructions).unwrap();
        let (expected, found) = (widen(&case.logits(cpu)), widen(&case.logits(*other)));
        let error = length(found.iter().zip(&expected).map(|(found, expected)| found - expected));
        assert!(error > 1e-4 * length(expected), "{other:?}");
    }
}
