//! A small, blurred summary of an image that resizing and lossy saving hardly change.

use super::examples::{Examples, ImageShape};
use rayon::prelude::*;
use std::array;

const SIDE: usize = 12;
pub(super) const CELLS: usize = SIDE * SIDE;
/// Thumbnails this close are copies.
pub(super) const COPY_DISTANCE: f32 = 0.05;
/// Added to an image's contrast, in grey levels, because even a flat image changes a little when saved.
const CONTRAST_FLOOR: f32 = 20.0;

pub(super) struct Thumbnail {
    pub grey: [u8; CELLS],
    colour: [u8; 3],
    contrast: f32,
}

pub(super) fn thumbnails(examples: &Examples) -> Vec<Thumbnail> {
    let shape = examples.shape();
    let (down, across) = (windows(shape.height, 1), windows(shape.width, shape.channels));
    examples.par_images().map(|image| Thumbnail::of(image, shape, &down, &across)).collect()
}

/// The weights that make one cell, from the value at `start` on. They sum to one.
struct Window {
    start: usize,
    weights: Vec<f32>,
}

/// A tent for each cell that reaches two cells each way, so that a shift of a pixel changes little.
fn windows(pixels: usize, channels: usize) -> [Window; SIDE] {
    // JPEG keeps luma far better than colour.
    let shares: &[f32] = if channels == 3 { &[0.299, 0.587, 0.114] } else { &[1.0] };
    let pitch = pixels as f32 / SIDE as f32;
    array::from_fn(|cell| {
        let weight =
            |pixel: usize| (2.0 * pitch).max(1.0) - (pixel as f32 + 0.5 - (cell as f32 + 0.5) * pitch).abs();
        let reached = || (0..pixels).filter(|&pixel| weight(pixel) > 0.0);
        let total = reached().map(weight).sum::<f32>();
        let weights = reached()
            .flat_map(|pixel| shares.iter().map(move |share| share * weight(pixel) / total))
            .collect();
        Window { start: reached().next().unwrap_or(0) * channels, weights }
    })
}

impl Thumbnail {
    fn of(image: &[u8], shape: ImageShape, down: &[Window; SIDE], across: &[Window; SIDE]) -> Self {
        let (mut grey, mut line) = ([0; CELLS], vec![0.0; shape.width * shape.channels]);
        for (cells, window) in grey.as_chunks_mut::<SIDE>().0.iter_mut().zip(down) {
            line.fill(0.0);
            for (row, weight) in image.chunks_exact(line.len()).skip(window.start).zip(&window.weights) {
                line.iter_mut().zip(row).for_each(|(sum, &value)| *sum += weight * f32::from(value));
            }
            for (cell, window) in cells.iter_mut().zip(across) {
                let sum: f32 = line[window.start..]
                    .iter()
                    .zip(&window.weights)
                    .map(|(value, weight)| value * weight)
                    .sum();
                *cell = (sum + 0.5) as u8;
            }
        }
        let mean_of = |channel: usize| {
            let sum: u64 = image.as_chunks::<3>().0.iter().map(|pixel| u64::from(pixel[channel])).sum();
            (3 * sum / image.len() as u64) as u8
        };
        let colour = if shape.channels == 3 { array::from_fn(mean_of) } else { [0; 3] };
        Self { grey, colour, contrast: contrast(&grey) }
    }

    /// How much two images differ, in brightness from place to place or in mean colour, as a share of their contrast.
    pub fn distance(&self, other: &Self) -> f32 {
        let colour = self.colour.iter().zip(other.colour).map(|(a, b)| a.abs_diff(b)).max().unwrap_or(0);
        root_mean_square(&self.grey, &other.grey).max(f32::from(colour) / 2.0)
            / self.contrast.min(other.contrast)
    }

    pub fn sketch(&self) -> Sketch {
        array::from_fn(|at| self.grey[(3 * (at / 4) + 1) * SIDE + 3 * (at % 4) + 1])
    }
}

/// Every third cell of a thumbnail: small enough for a model to remember, and enough to tell photographs apart.
pub(super) type Sketch = [u8; 16];

pub(super) fn brightness<const N: usize>(cells: &[u8; N]) -> f32 {
    cells.iter().map(|&value| u32::from(value)).sum::<u32>() as f32 / N as f32
}

/// Whether a copy of `sketch` is among `sketches`, which are sorted by brightness.
pub(super) fn has_copy(sketches: &[Sketch], sketch: &Sketch) -> bool {
    // Two sketches are at least as far apart as their brightness.
    let (middle, tolerance) = (brightness(sketch), COPY_DISTANCE * contrast(sketch));
    let start = sketches.partition_point(|other| brightness(other) < middle - tolerance);
    let end = sketches.partition_point(|other| brightness(other) <= middle + tolerance);
    sketches[start..end].iter().any(|other| root_mean_square(other, sketch) <= tolerance)
}

fn contrast<const N: usize>(cells: &[u8; N]) -> f32 {
    root_mean_square(cells, &[brightness(cells) as u8; N]) + CONTRAST_FLOOR
}

fn root_mean_square<const N: usize>(a: &[u8; N], b: &[u8; N]) -> f32 {
    let squares: i32 = a.iter().zip(b).map(|(&a, &b)| i32::from(i16::from(a) - i16::from(b)).pow(2)).sum();
    (squares as f32 / N as f32).sqrt()
}
