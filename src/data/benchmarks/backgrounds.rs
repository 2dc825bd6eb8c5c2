//! Patches of the built-in photographs.
//!
//! Each photograph is cut into upright strips, which serve training and the test in turn. The two thus see the
//! same kinds of scene and never the same pixel.

use super::recipes::{Dice, PIXELS, SIDE};
use crate::data::Split;
use image::{GrayImage, ImageFormat};
use std::sync::LazyLock;

const STRIPS: usize = 4;
/// Patches with a smaller standard deviation, in grey levels, are skipped.
const LEAST_CONTRAST: u64 = 23;

macro_rules! photos {
    ($($name:literal),+) => { [$(include_bytes!(concat!("../../../datasets/photos/", $name, ".png"))),+] };
}
static FILES: [&[u8]; 9] =
    photos!("astronaut", "brick", "camera", "chelsea", "clock_motion", "coffee", "grass", "gravel", "rocket");

static PHOTOS: LazyLock<[GrayImage; 9]> = LazyLock::new(|| {
    FILES.map(|file| {
        image::load_from_memory_with_format(file, ImageFormat::Png)
            .expect("the built-in photographs are whole")
            .into_luma8()
    })
});

/// These photographs are darker and flatter than the official twenty. This curve gives `mnist-back-image` the
/// official mean and standard deviation, without which the task would be easier.
fn brighten(value: u8) -> u8 {
    ((i32::from(value) * 128 / 100) - 23).clamp(0, 255) as u8
}

/// The photograph, left edge and top edge of a random patch.
fn place(split: Split, dice: &mut Dice) -> (usize, usize, usize) {
    let index = dice.between(0, PHOTOS.len() - 1);
    let (strip_width, height) = (PHOTOS[index].width() as usize / STRIPS, PHOTOS[index].height() as usize);
    let strip = 2 * dice.between(0, STRIPS / 2 - 1) + (index + usize::from(split == Split::Test)) % 2;
    (index, strip * strip_width + dice.between(0, strip_width - SIDE), dice.between(0, height - SIDE))
}

pub(super) fn patch(split: Split, dice: &mut Dice) -> [u8; PIXELS] {
    let mut patch = [0; PIXELS];
    loop {
        let (index, left, top) = place(split, dice);
        let rows = PHOTOS[index].chunks_exact(PHOTOS[index].width() as usize).skip(top);
        patch
            .as_chunks_mut::<SIDE>()
            .0
            .iter_mut()
            .zip(rows)
            .for_each(|(to, row)| to.copy_from_slice(&row[left..][..SIDE]));
        let sum: u32 = patch.iter().map(|&value| u32::from(value)).sum();
        let squares: u32 = patch.iter().map(|&value| u32::from(value).pow(2)).sum();
        if PIXELS as u64 * u64::from(squares) - u64::from(sum).pow(2)
            >= (LEAST_CONTRAST * PIXELS as u64).pow(2)
        {
            return patch.map(brighten);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn no_pixel_of_a_photograph_serves_both_training_and_the_test() {
        let columns = |split| -> HashSet<(usize, usize)> {
            let places = (0..20_000).map(|seed| place(split, &mut Dice::new(seed)));
            places.flat_map(|(photo, left, _)| (left..left + SIDE).map(move |x| (photo, x))).collect()
        };
        let (train, test) = (columns(Split::Train), columns(Split::Test));
        assert!(train.len() > 1000 && test.len() > 1000 && train.is_disjoint(&test));
    }
}
