//! A model is never tested on what it was trained on, whatever has happened to the files since.

use crate::fixtures::*;
use evocnn::data::{DataRecord, DataSettings, Dataset, Examples, Split, load_split};
use std::fs;
use std::path::Path;

/// What `eval` would score for a model trained on `trained`, with the notes.
fn scored(trained: &Dataset, now: &DataSettings, split: Split) -> (Result<Examples, String>, String) {
    let record: DataRecord =
        serde_json::from_str(&serde_json::to_string(&trained.record()).unwrap()).unwrap();
    let (result, notes) =
        with_notes(|report| load_split(now, &record, trained.shape(), &trained.classes, split, report));
    (result.map(|(examples, _)| examples).map_err(|error| error.to_string()), notes)
}

fn tested(trained: &Dataset, path: &Path) -> Examples {
    scored(trained, &settings(path), Split::Test).0.unwrap()
}

fn sorted(examples: &Examples) -> Vec<(Vec<u8>, u32)> {
    let mut pairs: Vec<_> =
        images(examples).map(<[u8]>::to_vec).zip(examples.labels().iter().copied()).collect();
    pairs.sort();
    pairs
}

#[test]
fn splits_survive_moving_renaming_and_adding_files() {
    let (scratch, mut samples) = (Scratch::new(), samples(66, 24, true));
    let added = samples.split_off(60);
    let data = open(&scratch.class_folders("before", "png", &samples));
    samples.reverse();
    let path = scratch.class_folders("after", "bmp", &samples);
    for split in Split::ALL {
        assert_eq!(
            sorted(&scored(&data.dataset, &settings(&path), split).0.unwrap()),
            sorted(data.split(split))
        );
    }

    scratch.class_folders("after", "png", &added);
    for (index, (image, class)) in samples.iter().enumerate() {
        if !images(&data.test).any(|held_out| held_out == image.as_bytes()) {
            scratch.save(&format!("after/{class}/again {index}.jpg"), image);
        }
    }
    let test = sorted(&tested(&data.dataset, &path));
    assert_eq!(test.len(), data.test.len() + added.len());
    assert!(sorted(&data.test).iter().all(|held_out| test.contains(held_out)));
    assert_eq!(
        sorted(&scored(&data.dataset, &settings(&path), Split::Train).0.unwrap()),
        sorted(&data.dataset.train)
    );
}

#[test]
fn resizing_every_file_does_not_turn_training_images_into_test_images() {
    let scratch = Scratch::new();
    let data = open(&scratch.class_folders("before", "png", &samples(60, 96, true)));
    let test = tested(&data.dataset, &scratch.class_folders("after", "jpg", &samples(60, 80, true)));
    assert_eq!(test.class_counts(3), data.test.class_counts(3));
}

#[test]
fn training_files_moved_or_copied_into_the_test_folder_are_left_out() {
    let (scratch, samples, path) = (Scratch::new(), samples(36, 16, true), "set");
    scratch.class_folders("set/train", "png", &samples[..30]);
    scratch.class_folders("set/test", "png", &samples[30..]);
    let data = open(&scratch.path(path));
    fs::copy(scratch.path("set/train/0/0.png"), scratch.path("set/test/0/copied.png")).unwrap();
    assert_eq!(tested(&data.dataset, &scratch.path(path)), data.test);
    fs::rename(scratch.path("set/train/1/1.png"), scratch.path("set/test/1/moved.png")).unwrap();
    let (test, notes) = scored(&data.dataset, &settings(&scratch.path(path)), Split::Test);
    assert_eq!(test.unwrap(), data.test);
    assert_mentions(&notes, &["left out 2 test images"]);
}

#[test]
fn a_test_split_that_overlapped_from_the_start_stays_whole_with_a_note() {
    let (scratch, samples) = (Scratch::new(), samples(36, 16, false));
    scratch.class_folders("set/train", "png", &samples[..30]);
    scratch.class_folders("set/test", "png", &samples[27..]);
    let archive = zip(&[arrays("train", &samples[..30]), arrays("test", &samples[27..])].concat());
    for path in [scratch.path("set"), scratch.write("set.npz", archive)] {
        let (test, notes) = scored(&open(&path).dataset, &settings(&path), Split::Test);
        assert_eq!(test.unwrap().len(), 9);
        assert_mentions(&notes, &["overlap: 3 of the 9 test images"]);
    }
}

#[test]
fn other_data_takes_the_models_shape_and_class_numbers() {
    let scratch = Scratch::new();
    let data = open(&scratch.class_folders("set", "png", &samples(30, 16, false))).dataset;
    scratch.save("other/2/a.png", &photo(100, 40, 30));
    scratch.save("other/00/new class.png", &photo(101, 40, 30));
    let (test, notes) = scored(&data, &settings(&scratch.path("other")), Split::Test);
    let test = test.unwrap();
    assert_eq!((test.shape(), test.labels()), (data.shape(), &[2][..]));
    assert_mentions(&notes, &["left out 1 test image", "\"00\""]);

    scratch.save("unrelated/cat/a.png", &photo(102, 16, 16));
    let refusal = scored(&data, &settings(&scratch.path("unrelated")), Split::Test).0.unwrap_err();
    assert_mentions(&refusal, &["unrelated", "no test images", "0, 1, 2"]);
}

#[test]
fn a_benchmark_is_remembered_by_content_too() {
    let basic = DataSettings::new("mnist-basic");
    let all_of_mnist = Dataset::open(&DataSettings::new("mnist"), &|_| ()).unwrap();
    // Of mnist-basic's 50,000 test digits, 40,000 are training digits of MNIST.
    assert_eq!(scored(&all_of_mnist, &basic, Split::Test).0.unwrap().len(), 10_000);
    let trained = Dataset::open(&basic, &|_| ()).unwrap();
    assert_eq!(scored(&trained, &basic, Split::Test).0.unwrap().len(), 50_000);
    assert_eq!(scored(&trained, &basic, Split::Validation).0.unwrap(), trained.validation);
}
