//! The statistics that a network standardises its input with.

use super::examples::Examples;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The mean and standard deviation of each channel, for pixels scaled to [0, 1].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Normalization {
    pub mean: Vec<f32>,
    pub std: Vec<f32>,
}

impl Normalization {
    pub fn of(examples: &Examples) -> Self {
        // A multiple of one channel and of three, so that each lane sums a single channel.
        const LANES: usize = 48;
        let channels = examples.shape().channels;
        // Whole numbers add up to the same in any order, so the thread count changes nothing.
        let lane_sums = |block: &[u8]| {
            let (mut sums, mut squares) = ([0u32; LANES], [0u32; LANES]);
            for values in block.chunks(LANES) {
                for ((sum, square), &value) in sums.iter_mut().zip(&mut squares).zip(values) {
                    *sum += u32::from(value);
                    *square += u32::from(value) * u32::from(value);
                }
            }
            [sums, squares]
        };
        let blocks: Vec<_> = examples.pixels().par_chunks(LANES << 14).map(lane_sums).collect();
        let count = (examples.pixels().len() / channels).max(1) as f64;
        let moment = |power: usize, channel: usize| {
            let lanes =
                blocks.iter().flat_map(|block| block[power - 1].iter().skip(channel).step_by(channels));
            lanes.map(|&sum| u64::from(sum)).sum::<u64>() as f64 / count
        };
        let statistics = |channel| {
            let mean = moment(1, channel);
            // At least one grey level, or a constant channel would be divided by zero.
            let std = (moment(2, channel) - mean * mean).max(1.0).sqrt();
            ((mean / 255.0) as f32, (std / 255.0) as f32)
        };
        let (mean, std) = (0..channels).map(statistics).unzip();
        Self { mean, std }
    }
}
