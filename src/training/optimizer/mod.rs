//! The optimisers, after chapter 8 of Goodfellow, Bengio and Courville, *Deep Learning*.
//!
//! [`Stochastic`] ones take a step for each batch. A [`Descent`] takes one
//! step for each pass over all training images, on the weights as one vector.

mod conjugate_gradient;
mod descent;
mod newton;
mod settings;
mod stochastic;

pub use conjugate_gradient::{ConjugateGradient, Formula};
pub use descent::{Descent, GradientDescent, Objective, Point};
pub use newton::Newton;
pub(crate) use settings::USUAL_DECAY;
pub use settings::{Method, OptimizerName, OptimizerSettings};
pub use stochastic::Stochastic;
