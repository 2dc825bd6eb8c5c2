//! A network with the optimiser that moves it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::optimizer::{Descent, Method, Point, Stochastic};
use crate::Result;
use crate::network::{Engine, Network, Stepper};

pub(super) enum Learning {
    ByBatch(Stochastic, Box<dyn Stepper>),
    /// With the point that it has got to.
    Whole(Box<dyn Descent>, Network, Option<Point>),
}

/// What an optimiser remembers besides its vectors.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Memory {
    ByBatch(Stochastic),
    Whole { loss: f64, number: f64 },
}

impl Learning {
    /// Starts anew, or from a `memory` and its `vectors`.
    pub fn new(
        method: Method,
        network: Network,
        (engine, batch_size): (Engine, usize),
        (memory, mut vectors): (Option<Memory>, Vec<Vec<f32>>),
    ) -> Result<Self> {
        Ok(match (method, memory) {
            (_, Some(Memory::ByBatch(optimizer))) | (Method::Stochastic(optimizer), _) => {
                Self::ByBatch(optimizer, network.into_stepper(engine, batch_size, vectors)?)
            }
            (Method::Whole(descent), None) => Self::Whole(descent, network, None),
            (Method::Whole(mut descent), Some(Memory::Whole { loss, number })) => {
                let point = vectors.pop().map(|gradient| Point {
                    weights: network.weights.flatten(),
                    loss,
                    gradient,
                });
                let (own_number, own_vectors) = descent.memory();
                *own_number = number;
                own_vectors.into_iter().for_each(|own| own.append(&mut vectors));
                Self::Whole(descent, network, point)
            }
        })
    }

    pub fn network(&mut self) -> Result<Network> {
        match self {
            Self::ByBatch(_, stepper) => stepper.network(),
            Self::Whole(_, network, _) => Ok(network.clone()),
        }
    }

    /// What [`Self::new`] goes on from. There must have been a step.
    pub fn memory(&mut self) -> Result<(Memory, Vec<Cow<'_, [f32]>>)> {
        Ok(match self {
            Self::ByBatch(optimizer, stepper) => (Memory::ByBatch(optimizer.clone()), stepper.moments()?),
            Self::Whole(descent, _, point) => {
                let (Point { loss, gradient, .. }, (number, vectors)) =
                    (point.as_ref().expect("a step"), descent.memory());
                let vectors = vectors.into_iter().flatten().map(|vector| &*vector).chain([gradient]);
                (Memory::Whole { loss: *loss, number: *number }, vectors.map(Cow::from).collect())
            }
        })
    }
}
