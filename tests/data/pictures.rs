//! Image files load as a viewer shows them, from folders as people really keep them.

use crate::fixtures::*;
use evocnn::data::{DataSettings, ImageShape};
use image::{DynamicImage, GrayAlphaImage, LumaA, Rgb, RgbImage, imageops::FilterType};
use std::io::Cursor;

/// The pixels that a file loads as at this size.
fn loaded(name: &str, file: &[u8], width: u32, height: u32) -> Vec<u8> {
    let scratch = Scratch::new();
    let path = scratch.class_folders("set", "png", &samples(9, 8, true));
    scratch.write(&format!("set/wanted/{name}"), file);
    let (data, _) =
        open_with(&DataSettings { image_size: format!("{width}x{height}").parse().ok(), ..settings(&path) });
    content(&data).into_iter().find(|(_, class)| class == "wanted").unwrap().0
}

#[track_caller]
fn assert_close(found: &[u8], expected: &DynamicImage, levels: usize) {
    let difference: usize =
        found.iter().zip(expected.as_bytes()).map(|(a, b)| usize::from(a.abs_diff(*b))).sum();
    assert_eq!(found.len(), expected.as_bytes().len());
    assert!(difference <= levels * found.len(), "{} levels apart", difference / found.len());
}

#[test]
fn transparency_shows_white_and_depth_changes_nothing() {
    let grey = photo(1, 12, 12).into_luma8();
    let ink = GrayAlphaImage::from_fn(12, 12, |x, y| LumaA([0, 255 - grey[(x, y)][0]]));
    let (grey, ink) = (DynamicImage::from(grey), DynamicImage::from(ink));
    let mut floats = Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new(&mut floats).unwrap();
    encoder.write_image::<tiff::encoder::colortype::Gray32Float>(12, 12, &grey.to_luma32f()).unwrap();
    let files = [
        ("a.png", encoded("a.png", &ink)),
        ("a.png", encoded("a.png", &ink.to_rgba16().into())),
        ("a.webp", encoded("a.webp", &ink.to_rgba8().into())),
        ("a.png", encoded("a.png", &grey.to_luma16().into())),
        ("a.tif", encoded("a.tif", &grey.to_rgb16().into())),
        ("a.tif", floats.into_inner()),
        ("misnamed.jpg", encoded("a.png", &grey)),
    ];
    for (name, file) in files {
        assert_close(&loaded(name, &file, 12, 12), &grey.to_rgb8().into(), 0);
    }
}

#[test]
fn a_large_photograph_taken_sideways_loads_upright_and_uncropped() {
    let upright = photo(2, 600, 800);
    let turn_clockwise = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let file = jpeg(&upright.rotate270().to_rgb8(), Some(turn_clockwise));
    assert_close(&loaded("a.jpeg", &file, 24, 32), &upright.resize_exact(24, 32, FilterType::Triangle), 2);
}

#[test]
fn fine_detail_averages_out_instead_of_aliasing() {
    let stripes = RgbImage::from_fn(640, 640, |x, _| Rgb([if x % 2 == 0 { 255 } else { 0 }; 3]));
    let grey = RgbImage::from_pixel(16, 16, Rgb([128; 3]));
    assert_close(&loaded("a.png", &encoded("a.png", &stripes.into()), 16, 16), &grey.into(), 1);
}

#[test]
fn large_images_of_mixed_size_are_scaled_to_a_workable_size_which_is_stated() {
    let sample = |seed: u64| {
        (photo(seed, [200, 200, 90][seed as usize % 3], 150).to_rgba8().into(), (seed % 2).to_string())
    };
    let scratch = Scratch::new();
    let (data, notes) =
        open_with(&settings(&scratch.class_folders("set", "png", &(0..12).map(sample).collect::<Vec<_>>())));
    assert_eq!(data.dataset.shape(), ImageShape { channels: 3, height: 48, width: 64 });
    assert_mentions(&notes, &["200x150", "90x150", "scaled to 64x48", "--image-size"]);
}

#[test]
fn what_systems_and_editors_leave_around_is_not_data() {
    let (scratch, samples) = (Scratch::new(), samples(12, 8, false));
    let path = scratch.class_folders("set", "png", &samples);
    for name in [
        ".DS_Store",
        "0/Thumbs.db",
        "1/desktop.ini",
        "0/._0.png",
        "1/1.png~",
        "__MACOSX/0/0.png",
        "2/@eaDir/2.png",
    ] {
        scratch.write(&format!("set/{name}"), "clutter");
    }
    scratch.save("set/.ipynb_checkpoints/0.png", &samples[0].0);
    assert_holds(&path, &samples);
    let (_, notes) = open_with(&settings(&path));
    assert!(!notes.contains("skipped") && !notes.contains("ignored"), "{notes}");
}

#[test]
fn corrupt_images_are_named_counted_and_skipped() {
    let (scratch, samples) = (Scratch::new(), samples(12, 8, false));
    let path = scratch.class_folders("set", "png", &samples);
    for name in ["half.png", "half.jpg"] {
        let whole = encoded(name, &photo(1, 200, 200));
        scratch.write(&format!("set/0/{name}"), &whole[..whole.len() / 2]);
    }
    scratch.write("set/1/empty.jpg", "");
    scratch.write("set/1/page.png", "<html>");
    let mut vast = encoded("a.bmp", &samples[0].0);
    vast[18..26].copy_from_slice(&[0, 0xf0, 0, 0, 0, 0xf0, 0, 0]);
    scratch.write("set/2/vast.bmp", vast);
    assert_holds(&path, &samples);
    let named =
        ["5 unreadable images", "half.png", "half.jpg", "empty.jpg", "page.png", "vast.bmp", "megapixels"];
    assert_mentions(&open_with(&settings(&path)).1, &named);
}

#[test]
fn heic_is_refused_with_a_count_and_a_command_until_it_is_converted() {
    let (scratch, heic) = (Scratch::new(), b"\0\0\0\x18ftypheic");
    let path = scratch.class_folders("Ann's $pets", "png", &samples(12, 8, true));
    scratch.write("Ann's $pets/0/IMG_1.HEIC", heic);
    scratch.write("Ann's $pets/1/IMG_2.heic", heic);
    let message = try_open(&settings(&path)).unwrap_err().to_string();
    assert_mentions(&message, &["2 images", "mogrify"]);
    assert_eq!(shlex::split(message.lines().last().unwrap()).unwrap()[..2], ["find", path.to_str().unwrap()]);

    scratch.save("Ann's $pets/0/IMG_1.jpg", &photo(20, 8, 8));
    scratch.save("Ann's $pets/1/IMG_2.jpg", &photo(21, 8, 8));
    assert_eq!(content(&open(&path)).len(), 14);
    scratch.write("Ann's $pets/2/renamed.jpg", heic);
    assert_refused(&path, &["1 image", "mogrify -format png", "renamed.jpg"]);
}

#[test]
fn split_folders_are_found_under_their_usual_names() {
    let samples = samples(21, 8, false);
    for folders in [
        ["train", "val", "test"],
        ["a/Training", "a/Validation", "a/Testing"],
        ["seg_train/seg_train", "valid_set", "seg_test/seg_test"],
    ] {
        let scratch = Scratch::new();
        for (folder, part) in folders.iter().zip([&samples[..12], &samples[12..18], &samples[18..]]) {
            scratch.class_folders(&format!("set/{folder}"), "png", part);
        }
        assert_holds(&scratch.path("set"), &samples);
        assert_eq!(sizes(&open(&scratch.path("set"))), [12, 6, 3]);
    }
}

#[test]
fn a_class_called_train_is_a_class() {
    let name =
        |(image, class): Sample| (image, ["bus", "car", "train"][class.parse::<usize>().unwrap()].to_owned());
    let samples: Vec<Sample> = samples(12, 8, false).into_iter().map(name).collect();
    assert_holds(&Scratch::new().class_folders("set", "png", &samples), &samples);
}

#[test]
fn a_contact_sheet_shows_each_class_in_a_row_at_the_training_size() {
    let scratch = Scratch::new();
    let data = open(&scratch.class_folders("set", "png", &samples(12, 8, true))).dataset;
    data.write_contact_sheet(&scratch.path("sheet.png")).unwrap();
    let first_of_class_1 = data.train.labels().iter().position(|&label| label == 1).unwrap();
    let cell = image::open(scratch.path("sheet.png")).unwrap().crop_imm(2, 12, 8, 8);
    assert_eq!(cell.as_bytes(), data.train.image(first_of_class_1));
}
