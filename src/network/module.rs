//! The Burn module of a genome.

use burn::Tensor;
use burn::backend::flex::FlexTensor;
use burn::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::Device;
use rand::prelude::*;

use super::fused::Fused;
use super::plan::{plan, weight_shape};
use super::{Engine, InitSettings, flex, plain};
use crate::Result;
use crate::data::Normalization;
use crate::genome::{Blueprint, Genome};
use crate::kernels::{self, Cpu, Loss, Operation, Pass, Plan};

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

/// The memory that our kernels reuse from pass to pass.
pub struct Learner(Fused);

fn parameter<const D: usize>(storage: FlexTensor) -> Param<Tensor<D>> {
    Param::initialized(ParamId::new(), flex::wrap(storage))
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
        let is_finite = |values: &[f32]| values.iter().all(|value| value.is_finite());
        flex::slices(&self.weights.storage()).into_iter().all(is_finite) && is_finite(&self.flat_statistics())
    }

    /// For [`Self::loss`] on batches of up to `batch_size` images.
    pub fn learner(&self, cpu: Cpu, batch_size: usize) -> Learner {
        Learner(Fused::new(cpu, self, batch_size))
    }

    /// The mean loss of a batch, tracked by Burn's autodiff, and its totals. Updates the running statistics.
    /// Call `backward` on the loss before the next pass.
    pub fn loss(&mut self, learner: &mut Learner, pass: Pass) -> (Tensor<1>, Loss) {
        self.weights.track();
        learner.0.loss(self, pass)
    }

    /// `[image][class]`, under the running statistics. An image is `[row][column][channel]`.
    pub fn logits(&self, engine: Engine, images: &[&[u8]]) -> Result<Vec<f32>> {
        match engine {
            Engine::Kernels(cpu) => {
                let statistics: Vec<_> = self.statistics.iter().cloned().map(flex::unwrap).collect();
                Ok(cpu.logits(
                    &self.plan,
                    &flex::slices(&self.weights.storage()),
                    &flex::slices(&statistics),
                    images,
                ))
            }
            #[cfg(feature = "gpu")]
            Engine::Shader(gpu) => {
                gpu.logits(&self.plan, &self.weights.flatten(), &self.flat_statistics(), images)
            }
            Engine::Plain(backend) => Ok(plain::logits(&self.on(&backend.device()), images)),
        }
    }

    pub(super) fn flat_statistics(&self) -> Vec<f32> {
        flex::slices(&Vec::from_iter(self.statistics.iter().cloned().map(flex::unwrap))).concat()
    }

    /// A copy on another of Burn's devices. All but plain operations expect a network on Flex.
    pub(super) fn on(&self, device: &Device) -> Self {
        struct Move(Device);
        impl ModuleMapper for Move {
            fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
                Param::initialized(param.id, Tensor::from_data(param.val().into_data(), &self.0))
            }
        }
        Self {
            plan: self.plan.clone(),
            weights: self.weights.clone().map(&mut Move(device.clone())),
            statistics: self.statistics.iter().map(|it| Tensor::from_data(it.to_data(), device)).collect(),
        }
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

    pub(super) fn device(&self) -> Device {
        self.layers[0].weight.val().device()
    }

    /// Puts the parameters under autodiff. Only a backward pass frees what that records, so it is done only for one.
    pub(super) fn track(&mut self) {
        struct Track;
        impl ModuleMapper for Track {
            fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
                Param::from_tensor(Tensor::from_inner(param.val()))
            }
        }
        if !self.device().is_autodiff() {
            *self = self.take().map(&mut Track);
        }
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
