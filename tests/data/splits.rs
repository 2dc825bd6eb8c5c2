//! Splits that are made, splits that are supplied, and what training derives from them.

use crate::fixtures::*;
use evocnn::data::{DataSettings, Dataset, Split, WholeDataset};
use image::imageops::FilterType;
use std::collections::{HashMap, HashSet};

/// Asserts that the images most like each object's `photo` lie in one split, and that no split is empty.
#[track_caller]
fn assert_objects_stay_together(data: &WholeDataset, objects: u64, object_of: impl Fn(&[u8]) -> u64) {
    let mut splits: HashMap<u64, HashSet<String>> = HashMap::new();
    for split in Split::ALL {
        for image in images(data.split(split)) {
            splits.entry(object_of(image)).or_default().insert(split.to_string());
        }
    }
    assert_eq!(splits.len() as u64, objects);
    assert!(splits.values().all(|splits| splits.len() == 1) && !sizes(data).contains(&0), "{splits:?}");
}

#[test]
fn sorted_data_is_split_in_proportion_and_only_the_split_seed_changes_how() {
    let mut samples = samples(300, 8, false);
    samples.sort_by_key(|(_, class)| class.clone());
    let scratch = Scratch::new();
    let path = scratch.write("sorted.csv", csv(&samples));
    let data = open(&path);
    assert_eq!(Split::ALL.map(|split| data.split(split).class_counts(3)), [[68; 3], [17; 3], [15; 3]]);
    samples.reverse();
    assert_eq!(open(&scratch.write("reversed.csv", csv(&samples))).test, data.test);
    assert_ne!(open_with(&DataSettings { split_seed: 1, ..settings(&path) }).0.test, data.test);
}

#[test]
fn copies_stay_on_one_side_also_when_resized_or_saved_again() {
    let scratch = Scratch::new();
    let originals: Vec<_> = (0..60).map(|seed| photo(seed, 48, 48)).collect();
    for (index, original) in originals.iter().enumerate() {
        let name = |ending: &str| format!("set/{}/{index}{ending}", index % 2);
        scratch.save(&name(".png"), original);
        scratch.save(&name(" copy.bmp"), original);
        scratch.save(&name(" small.jpg"), &original.resize(30, 30, FilterType::Nearest));
        scratch.save(&name(" large.jpg"), &original.resize(100, 100, FilterType::CatmullRom));
    }
    let distance = |a: &[u8], b: &[u8]| a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>();
    let nearest = |image: &[u8]| {
        (0..60).min_by_key(|&index| distance(image, originals[index as usize].as_bytes())).unwrap()
    };
    assert_objects_stay_together(&open(&scratch.path("set")), 60, nearest);
}

#[test]
fn images_that_all_look_alike_are_still_split_in_proportion() {
    let speck = |index: u32| {
        let mut image = photo(0, 32, 32).into_luma8();
        image[(index % 32, index / 32)][0] ^= 64;
        (image.into(), (index % 2).to_string())
    };
    let data = open(
        &Scratch::new().write("parts.npz", zip(&arrays("train", &(0..200).map(speck).collect::<Vec<_>>()))),
    );
    assert!(
        sizes(&data).iter().zip([136, 34, 30]).all(|(found, wanted)| found.abs_diff(wanted) <= 8),
        "{:?}",
        sizes(&data)
    );
}

#[test]
fn shots_of_one_object_stay_together_by_subfolder_file_name_or_column() {
    let (scratch, mut table) = (Scratch::new(), "image,Patient ID\n".to_owned());
    let mut objects = HashMap::new();
    for seed in 0..80 {
        let (object, shot, image) = (seed / 4, seed % 4, photo(seed, 8, 8));
        scratch.save(&format!("set/{}/visit {object}/p{object}_{shot}.png", object % 2), &image);
        table += &format!("p{object}_{shot}.png,{object}\n");
        objects.insert(image.into_bytes(), object);
    }
    scratch.write("set/patients.csv", table);
    let grouped = |group_by: &str| DataSettings {
        group_by: Some(group_by.to_owned()),
        ..settings(&scratch.path("set"))
    };
    for group_by in ["subfolder", r"^(p\d+)_", "patient_id"] {
        assert_objects_stay_together(&open_with(&grouped(group_by)).0, 20, |image| objects[image]);
    }
    assert_mentions(
        &try_open(&grouped("doctor")).unwrap_err().to_string(),
        &["\"doctor\"", "p0_0.png", "subfolder"],
    );
}

#[test]
fn supplied_splits_stay_whole_and_their_overlap_is_reported() {
    let (scratch, samples) = (Scratch::new(), samples(30, 16, true));
    let members =
        [arrays("train", &samples[..18]), arrays("val", &samples[16..24]), arrays("test", &samples[24..])];
    let (data, notes) = open_with(&settings(&scratch.write("set.npz", zip(&members.concat()))));
    assert_eq!(data.dataset.validation.pixels(), pixels_of(&samples[16..24]));
    assert_eq!(sizes(&data), [18, 8, 6]);
    assert_mentions(&notes, &["overlap: 2 of the 8 validation images"]);
    assert!(!notes.contains("test images"), "{notes}");
}

#[test]
fn the_test_split_has_no_effect_on_training_and_is_not_even_read() {
    let (scratch, samples) = (Scratch::new(), samples(30, 8, false));
    let trained_on = |name: &str, test: [(String, Vec<u8>); 2]| {
        let path = scratch.write(name, zip(&[arrays("train", &samples), test].concat()));
        let data = Dataset::open(&settings(&path), &|_| ()).unwrap();
        (data.record(), data.train, data.validation, data.normalization, data.classes)
    };
    let mut broken = arrays("test", &[(photo(0, 40, 40), "7".to_owned())]);
    broken[0].1.truncate(200);
    assert_eq!(trained_on("a.npz", arrays("test", &samples[..6])), trained_on("b.npz", broken));
}

#[test]
fn normalization_comes_from_the_training_part_alone() {
    let data = open(&Scratch::new().write("set.npz", zip(&arrays("train", &samples(30, 9, true))))).dataset;
    for channel in 0..3 {
        let values: Vec<f64> = data
            .train
            .pixels()
            .iter()
            .skip(channel)
            .step_by(3)
            .map(|&byte| f64::from(byte) / 255.0)
            .collect();
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let std =
            (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt();
        assert!((f64::from(data.normalization.mean[channel]) - mean).abs() < 1e-6);
        assert!((f64::from(data.normalization.std[channel]) - std).abs() < 1e-6);
    }
}

#[test]
fn classes_far_from_equal_are_weighed_equally_with_a_note() {
    let (scratch, mut samples) = (Scratch::new(), samples(120, 8, false));
    assert_eq!(open(&scratch.write("equal.csv", csv(&samples))).dataset.class_weights(), None);
    samples[..90].iter_mut().for_each(|(_, class)| *class = "0".to_owned());
    let (data, notes) = open_with(&settings(&scratch.write("unequal.csv", csv(&samples))));
    let (weights, train) = (data.dataset.class_weights().unwrap(), &data.dataset.train);
    for (count, weight) in train.class_counts(3).into_iter().zip(weights) {
        assert!((count as f32 * weight - train.len() as f32 / 3.0).abs() < 1e-3);
    }
    assert_mentions(&notes, &["unequal", "equally"]);
}

#[test]
fn settings_round_trip_through_toml() {
    let full = DataSettings {
        image_size: "64x48".parse().ok(),
        group_by: Some(r"^(\d+)".to_owned()),
        ..DataSettings::new("MRD")
    };
    for settings in [DataSettings::default(), full.clone()] {
        assert_eq!(toml::from_str::<DataSettings>(&toml::to_string(&settings).unwrap()).unwrap(), settings);
    }
    assert_eq!(toml::from_str::<DataSettings>("image_size = 32").unwrap().image_size, "32x32".parse().ok());
    assert_eq!(full.resolved().dataset, "mnist-rot");
}
