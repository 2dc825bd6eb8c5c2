//! The regenerated benchmarks against the published sizes, statistics and recipes.

use crate::fixtures::*;
use evocnn::data::{Benchmark, DataSettings, Examples, Normalization, Provenance, Split, WholeDataset};
use std::collections::HashSet;
use xxhash_rust::xxh3::xxh3_64;

fn benchmark(name: &str) -> WholeDataset {
    open_with(&DataSettings::new(name)).0
}

fn of_class(examples: &Examples, class: u32) -> impl Iterator<Item = &[u8]> {
    images(examples).zip(examples.labels()).filter(move |(_, label)| **label == class).map(|(image, _)| image)
}

/// The column and row of each white pixel.
fn white(image: &[u8]) -> Vec<(i32, i32)> {
    (0..784).filter(|&at| image[at as usize] == 255).map(|at| (at % 28, at / 28)).collect()
}

#[test]
fn sizes_and_pixel_statistics_are_the_official_ones() {
    // Those of `rectangles` are measured on the official archive; none are published for the sets without.
    let official = [
        ("MB", 12_000, Some((0.131, 0.308))),
        ("MRD", 12_000, Some((0.130, 0.297))),
        ("MRB", 12_000, Some((0.556, 0.304))),
        ("MBI", 12_000, Some((0.546, 0.274))),
        ("MRDBI", 12_000, None),
        ("rectangles", 1_200, Some((0.0766, 0.266))),
        ("RI", 12_000, None),
        ("CS", 8_000, None),
    ];
    for (name, train, statistics) in official {
        let (data, notes) = open_with(&DataSettings::new(name));
        assert_eq!(sizes(&data), [train * 4 / 5, train / 5, 50_000], "{name}");
        assert_eq!(data.dataset.provenance(), Provenance::Regenerated);
        assert_mentions(&notes, &["regenerated", "not the official file"]);
        let Normalization { mean, std } = Normalization::of(&data.test);
        let is_close = |(official_mean, official_std): (f32, f32)| {
            (mean[0] - official_mean).abs().max((std[0] - official_std).abs()) < 0.007
        };
        assert!(statistics.is_none_or(is_close), "{name}: mean {mean:?}, std {std:?}");
    }
}

#[test]
fn regenerated_sets_never_change() {
    // Stored models remember a benchmark by its name, so a recipe may not drift between machines or versions.
    let digest = |name| {
        let data = benchmark(name);
        let labels: Vec<u8> = data.test.labels().iter().map(|&label| label as u8).collect();
        format!(
            "{:08x}",
            (xxh3_64(data.dataset.train.pixels()) ^ xxh3_64(data.test.pixels()) ^ xxh3_64(&labels)) as u32
        )
    };
    let names = ["MB", "MRD", "MRB", "MBI", "MRDBI", "rectangles", "RI", "CS"];
    assert_eq!(
        names.map(digest),
        ["460215f7", "8ac4c376", "57ca64c3", "cb8df098", "7adb155b", "75da77af", "01d7deaa", "984c6cec"]
    );
}

#[test]
fn no_digit_serves_two_splits() {
    let data = benchmark("mnist-basic");
    assert_eq!(
        Split::ALL.iter().flat_map(|&split| images(data.split(split))).collect::<HashSet<_>>().len(),
        62_000
    );
}

#[test]
fn rectangles_are_outlines_and_label_1_is_tall() {
    let train = benchmark("rectangles").dataset.train;
    for (image, &label) in images(&train).zip(train.labels()) {
        let white = white(image);
        let (first, last) = (white[0], white[white.len() - 1]);
        let (width, height) = (last.0 - first.0 + 1, last.1 - first.1 + 1);
        assert_eq!(white.len() as i32, 2 * (width + height) - 4);
        assert!(width.min(height) >= 4 && if label == 1 { height - width } else { width - height } >= 3);
    }
}

#[test]
fn convex_regions_are_convex_and_area_does_not_tell_them_apart() {
    let data = benchmark("convex");
    let has_gap = |image: &[u8]| {
        let white = white(image);
        let is_gap = |x: i32, y: i32| x % 2 == 0 && y % 2 == 0 && image[(y / 2 * 28 + x / 2) as usize] == 0;
        white.iter().any(|a| white.iter().any(|b| is_gap(a.0 + b.0, a.1 + b.1)))
    };
    assert!(of_class(&data.test, 0).take(200).all(has_gap));
    assert!(of_class(&data.test, 1).take(200).all(|image| !has_gap(image) && white(image).len() >= 19));
    let area =
        |class| of_class(&data.test, class).take(5000).map(|image| white(image).len()).sum::<usize>() as f64;
    assert!((area(0) / area(1) - 1.0).abs() < 0.1, "{} and {}", area(0) / 5000.0, area(1) / 5000.0);
}

#[test]
fn names_are_found_in_any_spelling() {
    for (given, name) in [
        ("Fashion", "fashion-mnist"),
        ("mnist_rot", "mnist-rot"),
        ("mrdbi", "mnist-rot-back-image"),
        ("CIFAR-10", "cifar10"),
    ] {
        assert_eq!(Benchmark::find(given).unwrap().name, name);
    }
}

#[test]
fn the_idx_reader_agrees_with_the_mnist_crate() {
    let (scratch, digits) = (Scratch::new(), benchmark("mnist"));
    let (train, validation) = (&digits.dataset.train, &digits.dataset.validation);
    for (prefix, parts) in [("train", &[train, validation][..]), ("t10k", &[&digits.test])] {
        let pixels = parts.iter().map(|part| part.pixels()).collect::<Vec<_>>().concat();
        let labels: Vec<u8> = parts.iter().flat_map(|part| part.labels()).map(|&label| label as u8).collect();
        scratch
            .write(&format!("idx/{prefix}-images-idx3-ubyte"), idx(&[labels.len() as u32, 28, 28], &pixels));
        scratch.write(&format!("idx/{prefix}-labels-idx1-ubyte"), idx(&[labels.len() as u32], &labels));
    }
    let theirs = mnist::MnistBuilder::new().base_path(scratch.path("idx").to_str().unwrap()).finalize();
    let ours = open(&scratch.path("idx"));
    assert!(ours.test.pixels() == theirs.tst_img);
    let pixels = theirs.trn_img.chunks(784).chain(theirs.tst_img.chunks(784)).map(<[u8]>::to_vec);
    let mut expected: Vec<_> =
        pixels.zip(theirs.trn_lbl.iter().chain(&theirs.tst_lbl).map(u8::to_string)).collect();
    expected.sort();
    assert!(content(&ours) == expected);
    // MNIST's test split as published: these first labels, and so many of each digit.
    assert_eq!(ours.test.labels()[..10], [7, 2, 1, 0, 4, 1, 4, 9, 5, 9]);
    assert_eq!(ours.test.class_counts(10), [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]);
}
