//! The whole network and its loss as one Burn operation on our kernels.

use std::fmt;
use std::sync::{Arc, Mutex};

use burn::Tensor;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex, TensorMetadata};
use burn::module::{Module, ModuleVisitor, Param};

use super::{Network, flex};
use crate::kernels::{Cpu, Loss, Pass, Trainer};

/// An operation has a constant number of inputs, and each costs a little at every step: so there is one
/// size for usual networks, and one for the largest (64 separable convolutions).
const FEW_PARAMETERS: usize = 32;
const MOST_PARAMETERS: usize = 256;

struct Workspace {
    trainer: Box<dyn Trainer>,
    /// Lent to Burn after each backward pass. By the next one the optimiser has let go, so nothing is copied.
    gradients: Vec<FlexTensor>,
}

#[derive(Clone)]
pub(super) struct Fused(Arc<Mutex<Workspace>>);

impl fmt::Debug for Fused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fused")
    }
}

impl<const N: usize> Backward<Flex, N> for Fused {
    /// The parameters.
    type State = Vec<FlexTensor>;

    fn backward(self, ops: Ops<Self::State, N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let factor = grads.consume::<Flex>(&ops.node).to_contiguous().storage::<f32>()[0];
        let Workspace { trainer, gradients } = &mut *self.0.lock().expect("no earlier panic");
        trainer.backward(factor, &flex::slices(&ops.state), &mut flex::slices_mut(gradients));
        for (parent, gradient) in ops.parents.iter().zip(gradients) {
            if let Some(parent) = parent {
                grads.register::<Flex>(parent.id, gradient.clone());
            }
        }
    }
}

#[derive(Default)]
struct Inputs {
    parameters: Vec<FlexTensor>,
    nodes: Vec<NodeGuard>,
}

impl Inputs {
    fn push<const D: usize>(&mut self, tensor: Tensor<D>) {
        let tracked = tensor.try_into_primitive::<Autodiff<Flex>>().expect("a parameter under autodiff");
        let (storage, node) = tracked.into_parts();
        self.parameters.push(flex::unwrap(flex::wrap::<D>(storage)));
        self.nodes.push(node);
    }
}

impl ModuleVisitor for Inputs {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        self.push(param.val());
    }
}

impl Fused {
    pub fn new(cpu: Cpu, network: &Network, batch_size: usize) -> Self {
        let gradients =
            network.weights.storage().iter().map(|parameter| flex::zeros(parameter.shape())).collect();
        Self(Arc::new(Mutex::new(Workspace { trainer: cpu.trainer(&network.plan, batch_size), gradients })))
    }

    pub fn loss(&self, network: &mut Network, pass: Pass) -> (Tensor<1>, Loss) {
        let mut inputs = Inputs::default();
        network.weights.visit(&mut inputs);
        let mut statistics: Vec<_> = network.statistics.drain(..).map(flex::unwrap).collect();
        let loss = self.0.lock().expect("no earlier panic").trainer.forward(
            pass,
            &flex::slices(&inputs.parameters),
            &mut flex::slices_mut(&mut statistics),
        );
        network.statistics.extend(statistics.into_iter().map(flex::wrap));
        let mean = flex::from_vec(vec![(loss.sum / loss.images as f64) as f32], [1]);
        let tracked = match inputs.nodes.len() {
            ..=FEW_PARAMETERS => self.track::<FEW_PARAMETERS>(inputs, mean),
            _ => self.track::<MOST_PARAMETERS>(inputs, mean),
        };
        (tracked, loss)
    }

    fn track<const N: usize>(&self, inputs: Inputs, output: FlexTensor) -> Tensor<1> {
        assert!(inputs.nodes.len() <= N);
        let untracked = Tensor::<1>::from_inner(flex::wrap(output.clone()));
        let padding = untracked.try_into_primitive::<Autodiff<Flex>>().expect("a tensor under autodiff");
        let mut nodes = inputs.nodes.into_iter();
        let nodes: [NodeGuard; N] = std::array::from_fn(|_| nodes.next().unwrap_or_else(|| padding.node()));
        let prepared = Backward::<Flex, N>::prepare::<NoCheckpointing>(self.clone(), nodes);
        Tensor::from_primitive::<Autodiff<Flex>>(match prepared.compute_bound().stateful() {
            OpsKind::Tracked(operation) => operation.finish(inputs.parameters, output),
            OpsKind::UnTracked(operation) => operation.finish(output),
        })
    }
}
