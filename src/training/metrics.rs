//! How well a network classifies some examples.

use crate::Result;
use crate::data::Examples;
use crate::network::{Engine, Network};

/// The logits that are held at a time.
const LOGITS_AT_ONCE: usize = 1 << 24;
/// What multiplies the logits for a soft error. At infinity it would be the error itself.
const SHARPNESS: f32 = 3.0;

/// A network's verdict on each example.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    classes: usize,
    labels: Vec<u32>,
    predictions: Vec<u32>,
    losses: Vec<f32>,
    soft_errors: Vec<f32>,
}

impl Scores {
    pub fn new(network: &Network, engine: Engine, examples: &Examples) -> Result<Self> {
        Self::of(network, engine, examples.up_to(usize::MAX))
    }

    /// From images with their labels.
    pub fn of<'a>(
        network: &Network,
        engine: Engine,
        examples: impl Iterator<Item = (&'a [u8], u32)>,
    ) -> Result<Self> {
        let (classes, (images, labels)): (_, (Vec<_>, Vec<_>)) = (network.classes(), examples.unzip());
        let (mut predictions, mut losses, mut soft_errors) = (Vec::new(), Vec::new(), Vec::new());
        for images in images.chunks(LOGITS_AT_ONCE / classes) {
            for logits in network.logits(engine, images)?.chunks(classes) {
                let best = (1..classes)
                    .fold(0, |best, class| if logits[class] > logits[best] { class } else { best });
                let total: f32 = logits.iter().map(|logit| (logit - logits[best]).exp()).sum();
                let label = labels[losses.len()] as usize;
                let sharpened = |logit: &f32| libm::expf(SHARPNESS * (logit - logits[best]));
                soft_errors.push(1.0 - sharpened(&logits[label]) / logits.iter().map(sharpened).sum::<f32>());
                losses.push(total.ln() + logits[best] - logits[label]);
                predictions.push(best as u32);
            }
        }
        Ok(Self { classes, labels, predictions, losses, soft_errors })
    }

    pub fn examples(&self) -> usize {
        self.labels.len()
    }

    /// The mean cross-entropy, without smoothing.
    pub fn loss(&self) -> f64 {
        self.losses.iter().copied().map(f64::from).sum::<f64>() / self.losses.len() as f64
    }

    /// The share of examples that are misclassified.
    pub fn error(&self) -> f64 {
        self.weighted_mistakes(false).iter().sum::<f64>() / self.labels.len() as f64
    }

    /// Wilson's 95% interval of the error.
    pub fn error_interval(&self) -> [f64; 2] {
        const Z: f64 = 1.959_964;
        let (error, count) = (self.error(), self.labels.len() as f64);
        let spread = Z * (error * (1.0 - error) / count + (Z / count / 2.0).powi(2)).sqrt();
        [-spread, spread]
            .map(|side| ((error + Z * Z / count / 2.0 + side) / (1.0 + Z * Z / count)).clamp(0.0, 1.0))
    }

    /// For each example its label, the predicted class, and its loss.
    pub fn verdicts(&self) -> impl Iterator<Item = (u32, u32, f32)> {
        (0..self.labels.len()).map(|at| (self.labels[at], self.predictions[at], self.losses[at]))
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

    /// For each example near 0 if it is clearly right, near 1 if clearly wrong, and between for a close call.
    pub fn soft_errors(&self, balanced: bool) -> Vec<f64> {
        self.weighted(self.soft_errors.iter().copied().map(f64::from), balanced)
    }

    fn weighted_mistakes(&self, balanced: bool) -> Vec<f64> {
        let pairs = self.labels.iter().zip(&self.predictions);
        self.weighted(pairs.map(|(label, prediction)| f64::from(label != prediction)), balanced)
    }

    /// A value for each example; if `balanced`, scaled so that each class counts the same.
    fn weighted(&self, values: impl Iterator<Item = f64>, balanced: bool) -> Vec<f64> {
        let mut counts = vec![0.0; self.classes];
        self.labels.iter().for_each(|label| counts[*label as usize] += 1.0);
        let mean_count =
            self.labels.len() as f64 / counts.iter().filter(|count| **count > 0.0).count() as f64;
        let weight = |label: u32| if balanced { mean_count / counts[label as usize] } else { 1.0 };
        values.zip(&self.labels).map(|(value, label)| value * weight(*label)).collect()
    }
}
