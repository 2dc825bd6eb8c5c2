//! Adam and AdamW in one pass over memory.

use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::parallel;

const CHUNK: usize = 1 << 13;
/// Moments below this become zero before they decay into subnormal numbers, which are slow.
const NEGLIGIBLE: f32 = 1e-30;

/// The coefficients of one update, as PyTorch defines them.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct AdamStep {
    /// Counts from 1.
    pub number: usize,
    pub learning_rate: f32,
    pub betas: [f32; 2],
    pub epsilon: f32,
    /// The share of each weight that is added to its gradient (Adam).
    pub l2: f32,
    /// The share of each weight that is removed for each unit of learning rate (AdamW).
    pub decoupled_decay: f32,
}

pub fn update<A: Arithmetic>(
    a: A,
    step: AdamStep,
    weights: &mut [f32],
    gradient: &[f32],
    moments: [&mut [f32]; 2],
) {
    assert!(gradient.len() == weights.len() && moments.iter().all(|moment| moment.len() == weights.len()));
    let [first, second] = moments;
    let [bias_1, bias_2] = step.betas.map(|beta| 1.0 - f64::from(beta).powf(step.number as f64));
    let (rate, unbias) = (step.learning_rate / bias_1 as f32, bias_2.sqrt().recip() as f32);
    let kept = 1.0 - step.learning_rate * step.decoupled_decay;
    let AdamStep { betas: [beta_1, beta_2], epsilon, l2, .. } = step;
    let chunks = (
        weights.par_chunks_mut(CHUNK),
        gradient.par_chunks(CHUNK),
        first.par_chunks_mut(CHUNK),
        second.par_chunks_mut(CHUNK),
    );
    parallel::for_each(chunks.into_par_iter(), CHUNK, |(weights, gradient, first, second)| {
        vectorized!(a, {
            let flush = |value: f32| if value.abs() < NEGLIGIBLE { 0.0 } else { value };
            for (((weight, gradient), first), second) in
                weights.iter_mut().zip(gradient).zip(first).zip(second)
            {
                let gradient = gradient + l2 * *weight;
                *first = flush(beta_1 * *first + (1.0 - beta_1) * gradient);
                *second = flush(beta_2 * *second + (1.0 - beta_2) * gradient * gradient);
                *weight = flush(kept * *weight - rate * *first / (second.sqrt() * unbias + epsilon));
            }
        })
    });
}
