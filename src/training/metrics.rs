//! How well a network classifies some examples.

use crate::data::Examples;
use crate::network::{Engine, Network};

/// The logits that are held at a time.
const LOGITS_AT_ONCE: usize = 1 << 24;

/// A network's verdict on each example.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    classes: usize,
    labels: Vec<u32>,
    predictions: Vec<u32>,
    losses: Vec<f32>,
}

impl Scores {
    pub fn new(network: &Network, engine: Engine, examples: &Examples) -> Self {
        let (classes, labels) = (network.classes(), examples.labels().to_vec());
        let images: Vec<&[u8]> = (0..examples.len()).map(|index| examples.image(index)).collect();
        let (mut predictions, mut losses) = (Vec::new(), Vec::new());
        for images in images.chunks(LOGITS_AT_ONCE / classes) {
            for logits in network.logits(engine, images).chunks(classes) {
                let best = (1..classes)
                    .fold(0, |best, class| if logits[class] > logits[best] { class } else { best });
                let total: f32 = logits.iter().map(|logit| (logit - logits[best]).exp()).sum();
                losses.push(total.ln() + logits[best] - logits[labels[losses.len()] as usize]);
                predictions.push(best as u32);
            }
        }
        Self { classes, labels, predictions, losses }
    }

    /// The mean cross-entropy, without smoothing.
    pub fn loss(&self) -> f64 {
        self.losses.iter().copied().map(f64::from).sum::<f64>() / self.losses.len() as f64
    }

    /// The share of examples that are misclassified.
    pub fn error(&self) -> f64 {
        self.weighted_mistakes(false).iter().sum::<f64>() / self.labels.len() as f64
    }

    /// The mean error of the classes that have examples.
    pub fn balanced_error(&self) -> f64 {
        self.weighted_mistakes(true).iter().sum::<f64>() / self.labels.len() as f64
    }

    /// Counts by `[true class][predicted class]`.
    pub fn confusion(&self) -> Vec<Vec<usize>> {
        let mut counts = vec![vec![0; self.classes]; self.classes];
        for (label, prediction) in self.labels.iter().zip(&self.predictions) {
            counts[*label as usize][*prediction as usize] += 1;
        }
        counts
    }

    /// The mean and standard deviation of the error over batches, each counting by its size.
    pub fn batch_errors(&self, batch_size: usize, balanced: bool) -> [f64; 2] {
        let (mistakes, count) = (self.weighted_mistakes(balanced), self.labels.len() as f64);
        let mean = mistakes.iter().sum::<f64>() / count;
        let squares = mistakes.chunks(batch_size).map(|batch| {
            let size = batch.len() as f64;
            size * (batch.iter().sum::<f64>() / size - mean).powi(2)
        });
        [mean, (squares.sum::<f64>() / count).sqrt()]
    }

    /// For each example 0 if it is right, else 1; or if `balanced`, what makes each class count the same.
    fn weighted_mistakes(&self, balanced: bool) -> Vec<f64> {
        let mut counts = vec![0.0; self.classes];
        self.labels.iter().for_each(|label| counts[*label as usize] += 1.0);
        let mean_count =
            self.labels.len() as f64 / counts.iter().filter(|count| **count > 0.0).count() as f64;
        let weight = |label: u32| if balanced { mean_count / counts[label as usize] } else { 1.0 };
        let pairs = self.labels.iter().zip(&self.predictions);
        pairs.map(|(label, prediction)| if label == prediction { 0.0 } else { weight(*label) }).collect()
    }
}
