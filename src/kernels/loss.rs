//! Softmax cross-entropy with label smoothing and class weights.

use std::ops::AddAssign;

use super::lanes::{LANES, Wide, words, words_mut};
use super::maps::Maps;

/// What a batch is trained toward. The loss is the mean over images of
/// `weight[label] * -sum over classes of target * log softmax`, where `target` is `1 - smoothing` for the
/// label plus `smoothing / classes` for every class.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Targets<'a> {
    pub labels: &'a [u32],
    pub class_weights: Option<&'a [f32]>,
    pub smoothing: f32,
}

/// Totals over some images.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Loss {
    pub sum: f64,
    pub mistakes: usize,
    pub images: usize,
}

impl AddAssign for Loss {
    fn add_assign(&mut self, other: Self) {
        self.sum += other.sum;
        self.mistakes += other.mistakes;
        self.images += other.images;
    }
}

/// Adds `bias` to `logits`, and replaces them by the gradient of the mean loss.
pub fn cross_entropy(logits: &mut Maps<Wide>, bias: &[f32], targets: Targets) -> Loss {
    assert_eq!((targets.labels.len(), bias.len()), (logits.images, logits.row_length()));
    let mut loss = Loss { images: logits.images, ..Loss::default() };
    let spread = targets.smoothing / bias.len() as f32;
    for (image, &label) in targets.labels.iter().enumerate() {
        let (row, lane, label) = (logits.row_mut(image / LANES), image % LANES, label as usize);
        let (mut best, mut largest, mut logit_sum) = (0, f32::NEG_INFINITY, 0.0);
        for (class, (cell, bias)) in row.iter_mut().zip(bias).enumerate() {
            let logit = &mut words_mut(cell)[lane];
            *logit += bias;
            logit_sum += *logit;
            if *logit > largest {
                (best, largest) = (class, *logit);
            }
        }
        let expected_logit = (1.0 - targets.smoothing) * words(&row[label])[lane] + spread * logit_sum;
        let mut total = 0.0;
        for cell in row.iter_mut() {
            let value = &mut words_mut(cell)[lane];
            // The floor keeps subnormal numbers, which are slow, out of the backward pass.
            *value = (*value - largest).clamp(-40.0, 0.0).exp();
            total += *value;
        }
        let weight = targets.class_weights.map_or(1.0, |weights| weights[label]);
        for (class, cell) in row.iter_mut().enumerate() {
            let value = &mut words_mut(cell)[lane];
            let target = if class == label { spread + 1.0 - targets.smoothing } else { spread };
            *value = (*value / total - target) * weight / loss.images as f32;
        }
        loss.sum += f64::from(weight * (total.ln() + largest - expected_logit));
        loss.mistakes += usize::from(best != label);
    }
    loss
}
