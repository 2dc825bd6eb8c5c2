//! Takes one step of an optimiser for each batch.
//!
//! The kernels update the module's tensors in place. Going through Burn's autodiff and optimiser interface
//! instead takes a fifth of a small network's step, and a lock that all threads share.

mod burn_optimizers;
mod rmsprop_nesterov;

use std::mem;

use burn::backend::flex::FlexTensor;
use burn::optim::{GradientsParams, ModuleOptimizer};

pub use burn_optimizers::burn_optimizer;

use super::{Engine, Network, Weights, flex, plain};
use crate::kernels::{self, Cpu, Loss, Pass, Plan, Trainer, Update};

/// Whether weight decay applies to a parameter of this rank: not to BatchNorm's, nor to the bias.
pub(crate) fn decays(rank: usize) -> bool {
    rank > 1
}

/// A network in training, with its optimiser's moments.
pub trait Stepper {
    /// Learns from one batch, and says whether its loss was finite. An update numbered 1 starts from no moments.
    fn step(&mut self, pass: Pass, update: Update) -> bool;

    /// The loss since the last call.
    fn take_loss(&mut self) -> Loss;

    /// The network as it is now. Frees the memory of a step, for scoring.
    fn network(&mut self) -> Network;
}

impl Network {
    /// For training this network on batches of up to `batch_size` images.
    pub fn into_stepper(self, engine: Engine, batch_size: usize) -> Box<dyn Stepper> {
        let Engine::Kernels(cpu) = engine else {
            return Box::new(OnBurn { network: self, optimizer: None, loss: Loss::default() });
        };
        Box::new(OnKernels {
            cpu,
            batch_size,
            parameters: self.weights.storage(),
            statistics: self.statistics.into_iter().map(flex::unwrap).collect(),
            plan: self.plan,
            moments: Vec::new(),
            trainer: None,
            loss: Loss::default(),
        })
    }
}

struct OnKernels {
    cpu: Cpu,
    plan: Plan,
    batch_size: usize,
    parameters: Vec<FlexTensor>,
    statistics: Vec<FlexTensor>,
    moments: Vec<[Vec<f32>; 2]>,
    trainer: Option<Box<dyn Trainer>>,
    loss: Loss,
}

impl Stepper for OnKernels {
    fn step(&mut self, pass: Pass, update: Update) -> bool {
        if update.number == 1 {
            self.moments.clear();
            let zeros = |values: &&[f32]| [(); 2].map(|()| kernels::zeros(values.len()));
            self.moments.extend(flex::slices(&self.parameters).iter().map(zeros));
        }
        let trainer = self.trainer.get_or_insert_with(|| self.cpu.trainer(&self.plan, self.batch_size));
        let statistics = &mut flex::slices_mut(&mut self.statistics);
        self.loss += trainer.forward(pass, &flex::slices(&self.parameters), statistics);
        trainer.descend(update, &mut flex::slices_mut(&mut self.parameters), &mut self.moments);
        self.loss.sum.is_finite()
    }

    fn take_loss(&mut self) -> Loss {
        mem::take(&mut self.loss)
    }

    fn network(&mut self) -> Network {
        self.trainer = None;
        Network {
            weights: Weights::new(&self.plan, self.parameters.iter().cloned()),
            statistics: self.statistics.iter().cloned().map(flex::wrap).collect(),
            plan: self.plan.clone(),
        }
    }
}

struct OnBurn {
    network: Network,
    optimizer: Option<ModuleOptimizer>,
    loss: Loss,
}

impl Stepper for OnBurn {
    fn step(&mut self, pass: Pass, update: Update) -> bool {
        self.optimizer.take_if(|_| update.number == 1);
        let (mean, loss) = plain::loss(&mut self.network, pass);
        let weights = self.network.weights.take();
        let gradients = GradientsParams::from_grads(mean.backward(), &weights);
        let optimizer = self.optimizer.get_or_insert_with(|| burn_optimizer(update));
        self.network.weights = optimizer.step(f64::from(update.learning_rate), weights, gradients);
        self.loss += loss;
        self.loss.sum.is_finite()
    }

    fn take_loss(&mut self) -> Loss {
        mem::take(&mut self.loss)
    }

    fn network(&mut self) -> Network {
        self.network.clone()
    }
}
