//! Steps that update the module's tensors in place. Going through Burn's autodiff and optimiser interface instead
//! takes a fifth of a small network's step, and a lock that all threads share.

use std::borrow::Cow;
use std::mem;

use burn::backend::flex::FlexTensor;

use super::{Lesson, Stepper};
use crate::Result;
use crate::kernels::{self, Cpu, Loss, Plan, Trainer, Update};
use crate::network::{Network, Weights, flex};

pub struct OnKernels {
    cpu: Cpu,
    plan: Plan,
    batch_size: usize,
    parameters: Vec<FlexTensor>,
    statistics: Vec<FlexTensor>,
    moments: Vec<[Vec<f32>; 2]>,
    trainer: Option<Box<dyn Trainer>>,
    changed_images: Vec<u8>,
    loss: Loss,
}

impl OnKernels {
    pub fn new(cpu: Cpu, network: Network, batch_size: usize, moments: Vec<[Vec<f32>; 2]>) -> Self {
        let Network { plan, weights, statistics } = network;
        let (parameters, statistics) =
            (weights.storage(), statistics.into_iter().map(flex::unwrap).collect());
        Self {
            cpu,
            plan,
            batch_size,
            parameters,
            statistics,
            moments,
            trainer: None,
            changed_images: Vec::new(),
            loss: Loss::default(),
        }
    }
}

impl Stepper for OnKernels {
    fn step(&mut self, lesson: Lesson, update: Update) -> Result<bool> {
        if update.number == 1 {
            self.moments.clear();
            let zeros = |values: &&[f32]| [(); 2].map(|()| kernels::zeros(values.len()));
            self.moments.extend(flex::slices(&self.parameters).iter().map(zeros));
        }
        let trainer = self.trainer.get_or_insert_with(|| self.cpu.trainer(&self.plan, self.batch_size));
        let statistics = &mut flex::slices_mut(&mut self.statistics);
        let parameters = flex::slices(&self.parameters);
        self.loss +=
            lesson.with_pass(&mut self.changed_images, |pass| trainer.forward(pass, &parameters, statistics));
        trainer.descend(update, &mut flex::slices_mut(&mut self.parameters), &mut self.moments);
        Ok(self.loss.sum.is_finite())
    }

    fn take_loss(&mut self) -> Result<Loss> {
        Ok(mem::take(&mut self.loss))
    }

    fn network(&mut self) -> Result<Network> {
        self.trainer = None;
        Ok(Network {
            weights: Weights::new(&self.plan, self.parameters.iter().cloned()),
            statistics: self.statistics.iter().cloned().map(flex::wrap).collect(),
            plan: self.plan.clone(),
        })
    }

    fn moments(&self) -> Result<Vec<Cow<'_, [f32]>>> {
        Ok(self.moments.iter().flatten().map(Cow::from).collect())
    }
}
