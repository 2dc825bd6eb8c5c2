//! Augmentation against the `image` crate and formulas, and the thinning of examples.

use std::collections::BTreeSet;

use evocnn::data::{Augmentation, Examples, ImageShape};
use image::imageops::{flip_horizontal, flip_vertical, rotate90, rotate180, rotate270};
use image::{Rgb, RgbImage};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Every result of many draws.
fn outcomes(transforms: &str, image: &RgbImage) -> BTreeSet<Vec<u8>> {
    let shape = ImageShape { channels: 3, height: image.height() as usize, width: image.width() as usize };
    let (augmentation, rng) =
        (transforms.parse::<Augmentation>().unwrap(), &mut Xoshiro256PlusPlus::seed_from_u64(0));
    let draw = |_| {
        let mut changed = vec![0; shape.values()];
        augmentation.draw(shape, rng).apply(shape, image, &mut changed);
        changed
    };
    (0..300).map(draw).collect()
}

fn noise(width: u32, height: u32) -> RgbImage {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    RgbImage::from_fn(width, height, |_, _| Rgb(rng.random()))
}

#[test]
fn flips_turns_and_shifts_move_pixels_exactly() {
    let (wide, square) = (noise(25, 6), noise(7, 7));
    let shifted = (0..15).map(|index: i32| {
        let from = |at: u32, by: i32, last: i32| (at as i32 + by).clamp(0, last) as u32;
        RgbImage::from_fn(25, 6, |x, y| wide[(from(x, index % 5 - 2, 24), from(y, index / 5 - 1, 5))])
    });
    let cases = [
        ("none", &wide, vec![]),
        ("mirror", &wide, vec![flip_horizontal(&wide)]),
        ("flip", &wide, vec![flip_vertical(&wide)]),
        ("turn", &wide, vec![rotate180(&wide)]),
        ("turn", &square, vec![rotate90(&square), rotate180(&square), rotate270(&square)]),
        ("shift", &wide, shifted.collect()),
    ];
    for (transforms, image, others) in cases {
        let expected = others.into_iter().chain([image.clone()]).map(RgbImage::into_raw).collect();
        assert!(outcomes(transforms, image) == expected, "{transforms}");
    }
}

#[test]
fn tilt_and_zoom_turn_and_scale_a_ramp_about_its_centre_within_their_ranges() {
    let ramp = RgbImage::from_fn(41, 41, |x, _| Rgb([6 * x as u8; 3]));
    let slopes = |transforms| {
        let slope = |pixels: Vec<u8>| {
            let at = |x: usize, y: usize| f64::from(pixels[3 * (41 * y + x)]);
            assert_eq!(at(20, 20), 120.0);
            let [across, down] = [at(35, 20) - at(5, 20), at(20, 35) - at(20, 5)];
            [down.atan2(across).to_degrees().abs(), (across.hypot(down) / 180.0 - 1.0).abs()]
        };
        outcomes(transforms, &ramp)
            .into_iter()
            .map(slope)
            .fold([0.0; 2], |[a, b]: [f64; 2], [c, d]| [a.max(c), b.max(d)])
    };
    let ([angle, stretch], [skew, zoom]) = (slopes("tilt"), slopes("zoom"));
    assert!((14.0..15.5).contains(&angle) && stretch < 0.02, "{angle} {stretch}");
    assert!((0.13..0.16).contains(&zoom) && skew == 0.0, "{zoom} {skew}");
}

#[test]
fn light_keeps_the_order_of_values_and_the_tiniest_image_takes_every_transform() {
    let ramp = RgbImage::from_fn(256, 1, |x, _| Rgb([x as u8; 3]));
    let lit = outcomes("light", &ramp);
    assert!(lit.len() > 100 && lit.iter().all(|pixels| pixels.is_sorted()));
    assert_eq!(outcomes("shift,mirror,flip,turn,tilt,zoom", &noise(1, 1)).len(), 1);
}

#[test]
fn thinned_examples_keep_each_classs_share_and_its_rarest_class() {
    let labels = (0..1001).map(|index| if index == 1000 { 2 } else { u32::from(index % 10 == 0) }).collect();
    let examples = Examples::new(ImageShape { channels: 1, height: 1, width: 1 }, vec![0; 1001], labels);
    let counts =
        |most| [0, 1, 2].map(|class| examples.up_to(most).filter(|(_, label)| *label == class).count());
    assert_eq!([counts(100), counts(usize::MAX)], [[90, 10, 1], [900, 100, 1]]);
}
