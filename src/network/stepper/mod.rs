//! Takes one step of an optimiser for each batch.

mod on_burn;
#[cfg(feature = "gpu")]
mod on_gpu;
mod on_kernels;

use std::borrow::Cow;

pub use on_burn::updated;

use super::{Engine, Network};
use crate::Result;
use crate::data::Batch;
use crate::kernels::{Loss, Pass, Targets, Update};

/// Whether weight decay applies to a parameter of this rank: not to BatchNorm's, nor to the bias.
pub(crate) fn decays(rank: usize) -> bool {
    rank > 1
}

/// A batch to learn from: a [`Pass`] whose images are yet to be fetched.
#[derive(Clone, Copy)]
pub struct Lesson<'a> {
    pub batch: Batch<'a>,
    pub targets: Targets<'a>,
    pub momentum: f32,
    pub seed: u32,
}

impl Lesson<'_> {
    /// `buffer` is for the images that are changed.
    pub(crate) fn with_pass<R>(self, buffer: &mut Vec<u8>, body: impl FnOnce(Pass) -> R) -> R {
        let Self { batch, targets, momentum, seed } = self;
        body(Pass { images: &batch.images(buffer), targets, momentum, seed })
    }
}

/// A network in training, with its optimiser's moments.
pub trait Stepper {
    /// Learns from one batch, and says whether the loss is finite as far as is known. An update numbered 1 starts
    /// from no moments.
    fn step(&mut self, lesson: Lesson, update: Update) -> Result<bool>;

    /// The loss since the last call.
    fn take_loss(&mut self) -> Result<Loss>;

    /// The network as it is now. Frees the memory of a step, for scoring.
    fn network(&mut self) -> Result<Network>;

    /// The first and the second moment of each parameter in turn.
    fn moments(&self) -> Result<Vec<Cow<'_, [f32]>>>;
}

impl Network {
    /// For training this network on batches of up to `batch_size` images, with any `moments` that a stepper gave.
    pub fn into_stepper(
        self,
        engine: Engine,
        batch_size: usize,
        moments: Vec<Vec<f32>>,
    ) -> Result<Box<dyn Stepper>> {
        let mut moments = moments.into_iter();
        let moments = std::iter::from_fn(|| Some([moments.next()?, moments.next()?])).collect();
        Ok(match engine {
            Engine::Kernels(cpu) => Box::new(on_kernels::OnKernels::new(cpu, self, batch_size, moments)),
            Engine::Plain(backend) => Box::new(on_burn::OnBurn::new(self.on(&backend.device()), moments)),
            #[cfg(feature = "gpu")]
            Engine::Shader(gpu) => Box::new(on_gpu::OnGpu::new(gpu, &self, batch_size, moments)?),
        })
    }
}
