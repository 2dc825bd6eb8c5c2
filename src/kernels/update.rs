//! An optimiser's update in one pass over memory.

use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::parallel;

const CHUNK: usize = 1 << 13;
/// Values below this become zero before they decay into subnormal numbers, which are slow.
const NEGLIGIBLE: f32 = 1e-30;

/// How a gradient becomes a step, as PyTorch defines it.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    Sgd,
    Momentum {
        momentum: f32,
        nesterov: bool,
    },
    Adagrad,
    RmsProp {
        rho: f32,
    },
    /// Not in PyTorch: RMSProp's steps under Nesterov momentum (*Deep Learning*, algorithm 8.6). The book takes each
    /// gradient at a look-ahead point; that point is what is stored here, so the gradient is an ordinary one.
    RmsPropNesterov {
        rho: f32,
        momentum: f32,
    },
    Adam {
        betas: [f32; 2],
    },
}

/// The coefficients of one update.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    pub rule: Rule,
    /// Counts from 1.
    pub number: usize,
    pub learning_rate: f32,
    pub epsilon: f32,
    /// The share of each weight that is added to its gradient.
    pub l2: f32,
    /// The share of each weight that is removed for each unit of learning rate (AdamW).
    pub decoupled_decay: f32,
}

impl Update {
    /// One that moves no weight, but only the moments of its `rule`.
    pub fn still(rule: Rule, number: usize) -> Self {
        Self { rule, number, learning_rate: 0.0, epsilon: 0.0, l2: 0.0, decoupled_decay: 0.0 }
    }

    /// For BatchNorm's parameters and the bias, which never decay.
    pub fn without_decay(self) -> Self {
        Self { l2: 0.0, decoupled_decay: 0.0, ..self }
    }

    /// Adam's learning rate, and the factor on the root of its second moment, both corrected for bias.
    pub fn corrected(self, betas: [f32; 2]) -> [f32; 2] {
        let [first, second] = betas.map(|beta| 1.0 - f64::from(beta).powf(self.number as f64));
        [self.learning_rate / first as f32, second.sqrt().recip() as f32]
    }
}

/// Weights, their gradient, and their two moments. A rule never touches a moment that it does not have.
pub type Slices<'a> = (&'a mut [f32], &'a [f32], [&'a mut [f32]; 2]);

#[inline(always)]
fn flush(value: f32) -> f32 {
    if value.abs() < NEGLIGIBLE { 0.0 } else { value }
}

/// Keeps the share `kept` of `total`, adds to it, and returns it.
#[inline(always)]
fn gather(total: &mut f32, kept: f32, addend: f32) -> f32 {
    *total = flush(kept * *total + addend);
    *total
}

/// Updates on all threads.
pub fn apply<A: Arithmetic>(a: A, update: Update, (weights, gradient, moments): Slices) {
    assert_eq!(gradient.len(), weights.len());
    let chunks = chunks(weights, moments, CHUNK).zip(gradient.par_chunks(CHUNK));
    parallel::for_each(chunks, CHUNK, |((weights, moments), gradient)| {
        apply_here(a, update, (weights, gradient, moments))
    });
}

/// `length` weights at a time, with their moments.
pub fn chunks<'a>(
    weights: &'a mut [f32],
    moments: [&'a mut [f32]; 2],
    length: usize,
) -> impl IndexedParallelIterator<Item = (&'a mut [f32], [&'a mut [f32]; 2])> {
    assert!(moments.iter().all(|moment| moment.len() == weights.len()));
    let [first, second] = moments.map(|moment| moment.par_chunks_mut(length));
    weights.par_chunks_mut(length).zip(first.zip(second).map(<[_; 2]>::from))
}

/// Updates on this thread.
pub fn apply_here<A: Arithmetic>(a: A, update: Update, slices: Slices) {
    let Update { learning_rate: rate, epsilon, .. } = update;
    let damped = move |step: f32, gradient: f32, squares: &mut f32, rho: f32| {
        step / (gather(squares, rho, (1.0 - rho) * gradient * gradient).sqrt() + epsilon)
    };
    match update.rule {
        Rule::Sgd => descend(a, update, slices, move |gradient, _, _| rate * gradient),
        Rule::Momentum { momentum, nesterov } => descend(a, update, slices, move |gradient, velocity, _| {
            let velocity = gather(velocity, momentum, gradient);
            rate * if nesterov { gradient + momentum * velocity } else { velocity }
        }),
        Rule::Adagrad => descend(a, update, slices, move |gradient, _, squares| {
            rate * gradient / (gather(squares, 1.0, gradient * gradient).sqrt() + epsilon)
        }),
        Rule::RmsProp { rho } => descend(a, update, slices, move |gradient, _, squares| {
            damped(rate * gradient, gradient, squares, rho)
        }),
        Rule::RmsPropNesterov { rho, momentum } => {
            descend(a, update, slices, move |gradient, velocity, squares| {
                let step = damped(rate * gradient, gradient, squares, rho);
                step + momentum * gather(velocity, momentum, step)
            })
        }
        Rule::Adam { betas: betas @ [beta_1, beta_2] } => {
            let [rate, unbias] = update.corrected(betas);
            descend(a, update, slices, move |gradient, first, second| {
                let second = gather(second, beta_2, (1.0 - beta_2) * gradient * gradient);
                rate * gather(first, beta_1, (1.0 - beta_1) * gradient) / (second.sqrt() * unbias + epsilon)
            })
        }
    }
}

/// Decays each weight, and subtracts `step(gradient, first moment, second moment)`.
fn descend<A: Arithmetic>(
    a: A,
    update: Update,
    (weights, gradient, [first, second]): Slices,
    step: impl Fn(f32, &mut f32, &mut f32) -> f32 + Copy,
) {
    assert!([gradient.len(), first.len(), second.len()] == [weights.len(); 3]);
    vectorized!(a, {
        // Copies, which the compiler can keep in registers.
        let (step, l2, kept) = (step, update.l2, 1.0 - update.learning_rate * update.decoupled_decay);
        for (((weight, gradient), first), second) in weights.iter_mut().zip(gradient).zip(first).zip(second) {
            *weight = flush(kept * *weight - step(gradient + l2 * *weight, first, second));
        }
    })
}
