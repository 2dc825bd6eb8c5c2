//! The optimisers, after chapter 8 of Goodfellow, Bengio and Courville, *Deep Learning*.
//!
//! [`Stochastic`] ones take a step for each batch, through Burn's optimiser interface. A [`Descent`] takes one
//! step for each pass over all training images, on the weights as one vector.

mod conjugate_gradient;
mod descent;
mod newton;
mod one_pass;
mod rmsprop_nesterov;
mod settings;
mod stochastic;

pub use conjugate_gradient::{ConjugateGradient, Formula};
pub use descent::{Descent, GradientDescent, Objective, Point};
pub use newton::Newton;
pub use settings::{Method, OptimizerName, OptimizerSettings};
pub use stochastic::Stochastic;

/// Whether weight decay applies to a parameter of this rank: not to BatchNorm's, nor to the bias.
pub(super) fn decays(rank: usize) -> bool {
    rank > 1
}
