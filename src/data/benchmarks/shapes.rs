//! The drawn benchmarks. Each function paints one image on black and returns its label.

use super::backgrounds;
use super::recipes::{Dice, PIXELS, SIDE};
use crate::data::Split;
use std::ops::Range;

struct Rectangle {
    columns: Range<usize>,
    rows: Range<usize>,
}

impl Rectangle {
    /// Sides uniform from `shortest` up, among those that `allowed` accepts, and placed uniformly.
    fn random(dice: &mut Dice, shortest: usize, allowed: impl Fn(usize, usize) -> bool) -> Self {
        loop {
            let (width, height) = (dice.between(shortest, SIDE), dice.between(shortest, SIDE));
            if allowed(width, height) {
                let (left, top) = (dice.between(0, SIDE - width), dice.between(0, SIDE - height));
                return Self { columns: left..left + width, rows: top..top + height };
            }
        }
    }

    fn is_tall(&self) -> bool {
        self.rows.len() > self.columns.len()
    }

    /// The part of each of its rows, as positions in the image.
    fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.rows.clone().map(|y| y * SIDE + self.columns.start..y * SIDE + self.columns.end)
    }
}

/// A rectangle's outline; true if it is tall.
pub(super) fn outline(image: &mut [u8], dice: &mut Dice) -> bool {
    let rectangle = Rectangle::random(dice, 4, |width, height| width.abs_diff(height) >= 3);
    for (row, span) in rectangle.spans().enumerate() {
        image[span.clone()].fill(255);
        if row != 0 && row != rectangle.rows.len() - 1 {
            image[span.start + 1..span.end - 1].fill(0);
        }
    }
    rectangle.is_tall()
}

/// A rectangle of one photograph inside another; true if it is tall.
pub(super) fn photo_in_photo(image: &mut [u8], split: Split, dice: &mut Dice) -> bool {
    let area = PIXELS / 4..=PIXELS * 3 / 4;
    let rectangle = Rectangle::random(dice, 10, |width, height| {
        width.abs_diff(height) >= 5 && area.contains(&(width * height))
    });
    image.copy_from_slice(&backgrounds::patch(split, dice));
    let inside = backgrounds::patch(split, dice);
    for span in rectangle.spans() {
        image[span.clone()].copy_from_slice(&inside[span]);
    }
    rectangle.is_tall()
}

/// A set of pixels: a bit for each column of each row.
type Region = [u32; SIDE];

/// A white region; true if it is convex.
pub(super) fn region(image: &mut [u8], dice: &mut Dice) -> bool {
    let convex = dice.between(0, 1) == 1;
    let region = if convex { convex_region(dice, 0.195, 19) } else { other_region(dice) };
    for (at, pixel) in image.iter_mut().enumerate() {
        *pixel = if region[at / SIDE] >> (at % SIDE) & 1 == 1 { 255 } else { 0 };
    }
    convex
}

/// The intersection of random half-planes, each of which is the last with probability `stop`. One that leaves
/// too few pixels is drawn again, which is the reading of the recipe that gives both classes the same mean area.
fn convex_region(dice: &mut Dice, stop: f64, least_pixels: u32) -> Region {
    let mut region = [(1 << SIDE) - 1; SIDE];
    loop {
        let (x, y) = (dice.unit() * SIDE as f64 - 0.5, dice.unit() * SIDE as f64 - 0.5);
        let (sin, cos) = libm::sincos(dice.angle());
        let slope = sin / cos;
        let cut: Region = std::array::from_fn(|row| {
            let edge = x - (row as f64 - y) * slope;
            let left_of_edge = (1 << ((edge + 1.0) as u32).min(SIDE as u32)) - 1;
            region[row] & if cos > 0.0 { !left_of_edge } else { left_of_edge }
        });
        if cut.iter().map(|row| row.count_ones()).sum::<u32>() >= least_pixels {
            region = cut;
            if dice.unit() < stop {
                return region;
            }
        }
    }
}

/// A union of two to four convex regions that is not convex itself.
fn other_region(dice: &mut Dice) -> Region {
    loop {
        let mut union = [0; SIDE];
        for _ in 0..dice.between(2, 4) {
            union.iter_mut().zip(convex_region(dice, 0.07, 10)).for_each(|(row, more)| *row |= more);
        }
        if has_gap(&union) {
            return union;
        }
    }
}

/// Whether some black pixel lies midway between two white ones, which no convex region allows.
fn has_gap(region: &Region) -> bool {
    let is_gap = |x: usize, y: usize| {
        // Bit i of a row, mirrored about column x, becomes bit 2x - i.
        let mirrored = |row: u32| (u64::from(row).reverse_bits() >> (63 - 2 * x)) as u32;
        let mut steps = 0..=y.min(SIDE - 1 - y);
        region[y] >> x & 1 == 0 && steps.any(|step| region[y + step] & mirrored(region[y - step]) != 0)
    };
    (0..PIXELS).any(|at| is_gap(at % SIDE, at / SIDE))
}
