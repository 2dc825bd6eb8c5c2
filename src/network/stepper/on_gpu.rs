//! Steps on our shader. The module's tensors stay on the GPU until they are asked for.

use std::borrow::Cow;

use super::{Lesson, Stepper};
use crate::Result;
use crate::gpu::{Gpu, Training};
use crate::kernels::{Loss, Update};
use crate::network::{Network, flex};

pub struct OnGpu {
    training: Training,
    /// As it began, for its shapes.
    network: Network,
}

impl OnGpu {
    pub fn new(
        gpu: &'static Gpu,
        network: &Network,
        batch_size: usize,
        moments: Vec<[Vec<f32>; 2]>,
    ) -> Result<Self> {
        let [first, second] =
            [0, 1].map(|which| moments.iter().flat_map(|pair| &pair[which]).copied().collect());
        let vectors = [network.weights.flatten(), first, second];
        let training =
            Training::new(gpu, network.plan.clone(), batch_size, &vectors, &network.flat_statistics())?;
        Ok(Self { training, network: network.clone() })
    }
}

impl Stepper for OnGpu {
    fn step(&mut self, Lesson { batch, targets, momentum, seed }: Lesson, update: Update) -> Result<bool> {
        self.training.step(batch, targets, (momentum, seed), update).map(|()| true)
    }

    fn take_loss(&mut self) -> Result<Loss> {
        self.training.take_loss()
    }

    fn network(&mut self) -> Result<Network> {
        let [parameters, statistics] = self.training.network()?;
        self.network.weights.assign(&parameters);
        let mut rest = &statistics[..];
        for tensor in &mut self.network.statistics {
            let own = rest.split_off(..tensor.shape().num_elements()).expect("a value for each statistic");
            *tensor = flex::wrap(flex::from_vec(own.to_vec(), tensor.shape()));
        }
        Ok(self.network.clone())
    }

    fn moments(&self) -> Result<Vec<Cow<'_, [f32]>>> {
        let (moments, mut start, mut parts) = (self.training.moments()?, 0, Vec::new());
        for parameter in flex::slices(&self.network.weights.storage()) {
            parts.extend(moments.iter().map(|moment| moment[start..][..parameter.len()].to_vec().into()));
            start += parameter.len();
        }
        Ok(parts)
    }
}
