//! The Burn module of a genome, and the two engines that run it.

use burn::Tensor;
use burn::backend::flex::FlexTensor;
use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use rand::prelude::*;

use super::fused::Fused;
use super::plan::{plan, weight_shape};
use super::{InitSettings, flex, plain};
use crate::data::Normalization;
use crate::genome::{Blueprint, Genome};
use crate::kernels::{self, Cpu, Loss, Operation, Pass, Plan};

/// What does the arithmetic.
#[derive(Clone, Copy, Debug)]
pub enum Engine {
    /// Our own kernels.
    Kernels(Cpu),
    /// Burn's plain operations.
    Plain,
}

impl std::fmt::Display for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Kernels(cpu) => write!(f, "{cpu:?}"),
            Self::Plain => f.write_str("Burn's plain operations"),
        }
    }
}

/// The parameters of one stage: weights, then BatchNorm's scale and shift, or only a shift for the output.
#[derive(Module, Debug)]
pub(super) struct Layer {
    pub weight: Param<Tensor<4>>,
    pub scale: Option<Param<Tensor<1>>>,
    pub shift: Option<Param<Tensor<1>>>,
}

/// All that is trained. Visiting it yields the parameters in the order of [`Plan`].
#[derive(Module, Debug)]
pub struct Weights {
    pub(super) layers: Vec<Layer>,
}

/// A network with its weights and BatchNorm's running statistics.
#[derive(Clone, Debug)]
pub struct Network {
    pub(super) plan: Plan,
    pub weights: Weights,
    /// For each BatchNorm, a row of means and a row of variances.
    pub(super) statistics: Vec<Tensor<2>>,
}

/// The memory that an engine reuses from step to step of one training.
pub struct Learner(Option<Fused>);

fn parameter<const D: usize>(storage: FlexTensor) -> Param<Tensor<D>> {
    Param::from_tensor(Tensor::from_inner(flex::wrap(storage)))
}

impl Network {
    /// An untrained network. `blueprint` is that of `genome`.
    pub fn new(
        genome: &Genome,
        blueprint: &Blueprint,
        normalization: &Normalization,
        init: &InitSettings,
        rng: &mut impl Rng,
    ) -> Self {
        let plan = plan(blueprint, normalization);
        let mut genes = genome.weight_genes().peekable();
        let (mut parameters, mut statistics) = (Vec::new(), Vec::new());
        for (index, stage) in plan.stages.iter().enumerate() {
            let Some(shape @ [height, width, inputs, outputs]) = weight_shape(&plan, index) else { continue };
            let (taps, maps) = (height * width, stage.output.channels);
            let (fans, own_genes) = match stage.operation {
                // Both halves of a separable convolution belong to one unit.
                Operation::Depthwise(_) => ([taps, taps], genes.peek().copied()),
                Operation::Transposed(_) => ([taps * outputs, taps * inputs], genes.next()),
                Operation::Convolution(_) => ([taps * inputs, taps * outputs], genes.next()),
                _ => ([taps * inputs, outputs], genes.next()),
            };
            let mut weights = kernels::zeros(shape.iter().product());
            init.fill(&mut weights, own_genes.expect("a unit for each layer"), fans, rng);
            let slices = stage.operation.parameter_slices();
            parameters.push(flex::from_vec(weights, shape));
            parameters
                .extend([1.0, 0.0][3 - slices..].iter().map(|it| flex::from_vec(vec![*it; maps], [maps])));
            if stage.operation.is_normalized() {
                statistics
                    .push(flex::wrap(flex::from_vec([vec![0.0; maps], vec![1.0; maps]].concat(), [2, maps])));
            }
        }
        Self { weights: Weights::new(&plan, parameters), plan, statistics }
    }

    pub fn classes(&self) -> usize {
        self.plan.classes()
    }

    pub fn is_finite(&self) -> bool {
        let mut tensors =
            self.weights.storage().into_iter().chain(self.statistics.iter().cloned().map(flex::unwrap));
        tensors.all(|tensor| tensor.storage::<f32>().iter().all(|value| value.is_finite()))
    }

    /// For training this network on batches of up to `batch_size` images.
    pub fn learner(&self, engine: Engine, batch_size: usize) -> Learner {
        Learner(match engine {
            Engine::Kernels(cpu) => Some(Fused::new(cpu, self, batch_size)),
            Engine::Plain => None,
        })
    }

    /// The mean loss of a batch, tracked by autodiff, and its totals. Updates the running statistics.
    /// Call `backward` on the loss before the next pass.
    pub fn loss(&mut self, learner: &mut Learner, pass: Pass) -> (Tensor<1>, Loss) {
        match &learner.0 {
            Some(fused) => fused.loss(self, pass),
            None => plain::loss(self, pass),
        }
    }

    /// `[image][class]`, under the running statistics. An image is `[row][column][channel]`.
    pub fn logits(&self, engine: Engine, images: &[&[u8]]) -> Vec<f32> {
        let Engine::Kernels(cpu) = engine else { return plain::logits(self, images) };
        let statistics: Vec<_> = self.statistics.iter().cloned().map(flex::unwrap).collect();
        cpu.logits(&self.plan, &flex::slices(&self.weights.storage()), &flex::slices(&statistics), images)
    }
}

impl Weights {
    /// The inverse of [`Self::storage`].
    pub(super) fn new(plan: &Plan, parameters: impl IntoIterator<Item = FlexTensor>) -> Self {
        let mut parameters = parameters.into_iter();
        let mut next = || parameters.next().expect("a tensor for each parameter");
        let counts = plan.stages.iter().map(|stage| stage.operation.parameter_slices());
        let layers = counts.filter(|count| *count > 0).map(|count| Layer {
            weight: parameter(next()),
            scale: (count == 3).then(|| parameter(next())),
            shift: (count >= 2).then(|| parameter(next())),
        });
        Self { layers: layers.collect() }
    }

    /// The parameters' storage, in order.
    pub(crate) fn storage(&self) -> Vec<FlexTensor> {
        struct Collect(Vec<FlexTensor>);
        impl ModuleVisitor for Collect {
            fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
                self.0.push(flex::unwrap(param.val()));
            }
        }
        let mut collected = Collect(Vec::new());
        self.visit(&mut collected);
        collected.0
    }

    /// All parameters as one vector.
    pub fn flatten(&self) -> Vec<f32> {
        flex::slices(&self.storage()).concat()
    }

    /// The gradients of all parameters, in the order of [`Self::flatten`].
    pub fn flatten_gradients(&self, gradients: &burn::tensor::Gradients) -> Vec<f32> {
        struct Collect<'a>(&'a burn::tensor::Gradients, Vec<f32>);
        impl ModuleVisitor for Collect<'_> {
            fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
                let gradient = param.val().grad(self.0).expect("every parameter reaches the loss");
                self.1.extend(flex::unwrap(gradient).storage::<f32>());
            }
        }
        let mut collected = Collect(gradients, Vec::new());
        self.visit(&mut collected);
        collected.1
    }

    /// The inverse of [`Self::flatten`].
    pub fn assign(&mut self, values: &[f32]) {
        struct Assign<'a>(&'a [f32]);
        impl ModuleMapper for Assign<'_> {
            fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
                let shape = param.dims();
                let own = self.0.split_off(..shape.iter().product()).expect("a value for each parameter");
                parameter(flex::from_vec(own.to_vec(), shape))
            }
        }
        *self = self.take().map(&mut Assign(values));
    }

    /// Moves the parameters out, so that an optimiser can update them in place.
    pub(crate) fn take(&mut self) -> Self {
        Self { layers: std::mem::take(&mut self.layers) }
    }
}
