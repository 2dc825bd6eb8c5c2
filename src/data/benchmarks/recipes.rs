//! The recipes of Larochelle, Erhan, Courville, Bergstra and Bengio (ICML 2007).
//!
//! Each image has a random generator of its own, seeded by its recipe, split and position. The result is
//! therefore the same on every machine, with any number of threads and whatever the search's seed.

use super::{backgrounds, digits, shapes};
use crate::data::{Examples, ImageShape, Split};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use rayon::prelude::*;

pub(super) const SIDE: usize = 28;
pub(super) const PIXELS: usize = SIDE * SIDE;

#[derive(Clone, Copy)]
pub(super) enum Recipe {
    Digits { rotated: bool, background: Background },
    Rectangles,
    RectanglesImages,
    Convex,
}

#[derive(Clone, Copy)]
pub(super) enum Background {
    Black,
    Noise,
    Photo,
}

impl Recipe {
    pub fn make(self, split: Split, count: usize) -> Examples {
        let (mut pixels, mut labels) = match self {
            // Training takes the first digits and the test the last, so that none serves both.
            Self::Digits { .. } if split == Split::Test => digits::read(digits::COUNT - count..digits::COUNT),
            Self::Digits { .. } => digits::read(0..count),
            _ => (vec![0; count * PIXELS], vec![0; count]),
        };
        let stream = self.number() << 40 | u64::from(split == Split::Test) << 32;
        pixels.par_chunks_exact_mut(PIXELS).zip(&mut labels).enumerate().for_each(
            |(index, (image, label))| {
                let dice = &mut Dice::new(stream | index as u64);
                match self {
                    Self::Digits { rotated, background } => disguise(image, rotated, background, split, dice),
                    Self::Rectangles => *label = shapes::outline(image, dice).into(),
                    Self::RectanglesImages => *label = shapes::photo_in_photo(image, split, dice).into(),
                    Self::Convex => *label = shapes::region(image, dice).into(),
                }
            },
        );
        Examples::new(ImageShape { channels: 1, height: SIDE, width: SIDE }, pixels, labels)
    }

    fn number(self) -> u64 {
        match self {
            Self::Digits { rotated, background } => 2 * background as u64 + u64::from(rotated),
            Self::Rectangles => 6,
            Self::RectanglesImages => 7,
            Self::Convex => 8,
        }
    }
}

fn disguise(digit: &mut [u8], rotated: bool, background: Background, split: Split, dice: &mut Dice) {
    if rotated {
        digits::rotate(digit, dice.angle());
    }
    let behind = match background {
        Background::Black => return,
        Background::Noise => std::array::from_fn(|_| dice.between(0, 255) as u8),
        Background::Photo => backgrounds::patch(split, dice),
    };
    digit.iter_mut().zip(behind).for_each(|(pixel, behind)| *pixel = behind.max(*pixel));
}

/// Draws straight from the generator's bits, because `rand` may change its distributions between versions.
pub(super) struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// Uniform in [0, 1).
    pub fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn angle(&mut self) -> f64 {
        self.unit() * std::f64::consts::TAU
    }

    /// Uniform from `low` to `high`, both included.
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        low + (((self.0.next_u64() >> 32) * (high - low + 1) as u64) >> 32) as usize
    }
}
