//! Each kind of bad input gets a message that names the file and the cause.

use crate::fixtures::*;
use evocnn::data::{DataSettings, ImageSize};
use std::fs;

#[test]
fn folders_without_two_classes() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("nothing")).unwrap();
    assert_refused(&scratch.path("nothing"), &["nothing", "is empty", "expected"]);
    scratch.write("notes/read me.txt", "");
    assert_refused(&scratch.path("notes"), &["notes", "no images", "read me.txt"]);
    for seed in 0..4 {
        scratch.save(&format!("pets/cats/{seed}.png"), &photo(seed, 8, 8));
    }
    assert_refused(&scratch.path("pets"), &["pets", "only one class", "cats"]);
    assert_refused(&scratch.path("pets/cats"), &["cats", "4 images but no classes"]);
    assert_refused(
        &scratch.class_folders("few", "png", &samples(3, 8, true)),
        &["few", "no image for validation"],
    );
    assert_refused(&scratch.path("missing"), &["missing", "no such file", "mnist-basic"]);
}

#[test]
fn truncated_files() {
    let (scratch, samples) = (Scratch::new(), samples(12, 32, true));
    let images = idx(&[12, 32, 32, 3], &pixels_of(&samples));
    scratch.write("a-labels-idx1-ubyte", idx(&[12], &labels_of(&samples)));
    scratch.write("b-labels-idx1-ubyte", idx(&[12], &labels_of(&samples)));
    let files = [
        ("a-images-idx3-ubyte", images.clone()),
        ("b-images-idx3-ubyte.gz", gzip(&images)),
        ("set.npz", zip(&arrays("train", &samples))),
        ("data_batch_1.bin", cifar(&samples)),
        ("set.csv", csv(&samples).into_bytes()),
    ];
    for (name, content) in files {
        assert_refused(&scratch.write(name, &content[..content.len() - 1000]), &[name, "truncated"]);
    }
}

#[test]
fn ragged_rows_and_stray_values() {
    let (scratch, samples) = (Scratch::new(), samples(12, 8, false));
    let with_line_5 = |text: String, change: fn(&str) -> String| -> String {
        text.lines()
            .enumerate()
            .map(|(index, line)| if index == 4 { change(line) + "\n" } else { format!("{line}\n") })
            .collect()
    };
    let longer = with_line_5(csv(&samples), |line| format!("{line},7"));
    assert_refused(&scratch.write("a.csv", longer), &["a.csv, line 5", "66 values", "65"]);
    let longer = with_line_5(amat(&samples), |line| format!("0 {line}"));
    assert_refused(&scratch.write("a.amat", longer), &["a.amat, line 5", "66 values", "65"]);
    let word = with_line_5(csv(&samples), |line| line.replacen(',', ",n/a", 1));
    assert_refused(&scratch.write("b.csv", word), &["b.csv, line 5, column 2", "not a number"]);
    let large = with_line_5(csv(&samples), |line| line.replacen(',', ",99", 1));
    assert_refused(&scratch.write("c.csv", large), &["c.csv, line 5, column 2", "0..255"]);
}

#[test]
fn headers_that_lie_about_their_size() {
    let scratch = Scratch::new();
    scratch.write("labels-idx1-ubyte", idx(&[2], &[0, 1]));
    let vast = scratch.write("images-idx3-ubyte", idx(&[2, u32::MAX, u32::MAX], &[0; 32]));
    assert_refused(&vast, &["images-idx3-ubyte", "header promises"]);
    assert_refused(
        &scratch.write("images-idx3-ubyte", idx(&[2, 4, 4], &[0; 48])),
        &["more data than its header says"],
    );
    assert_refused(&scratch.write("images-idx3-ubyte", idx(&[3, 4, 4], &[0; 48])), &["3 images", "2 labels"]);
    for shape in [[2, 40_000, 40_000], [2, usize::MAX / 2, 4]] {
        let archive = zip(&[("x.npy", npy("|u1", &shape, [0; 32])), ("y.npy", npy("|u1", &[2], [0, 1]))]);
        assert_refused(&scratch.write("set.npz", archive), &["set.npz/x.npy", "header promises"]);
    }
}

#[test]
fn arrays_and_tables_that_are_ambiguous() {
    let (scratch, samples) = (Scratch::new(), samples(12, 8, false));
    let [images, _] = arrays("train", &samples);
    let with_labels =
        |labels| scratch.write("set.npz", zip(&[images.clone(), ("y_train.npy".to_owned(), labels)]));
    assert_refused(&with_labels(npy("|u1", &[12, 2], [1; 24])), &["y_train.npy", "no single class"]);
    assert_refused(&with_labels(npy("|O", &[12], [0; 96])), &["y_train.npy", "Python objects"]);
    let both_ends = lines(
        &samples,
        ",",
        |_| "<class>".to_owned(),
        |row, class| format!("{row},{class}\n").replace("<class>", class),
    );
    assert_refused(&scratch.write("ends.csv", both_ends), &["ends.csv", "first or the last column"]);

    scratch.save("set/a.png", &samples[0].0);
    assert_refused(
        &scratch.write("set/t.csv", "file,colour,size\na.png,red,big\n"),
        &["t.csv", "which column", "colour"],
    );
    assert_refused(
        &scratch.write("set/t.csv", "a.png,red\na.png,blue\n"),
        &["t.csv, line 2", "\"red\"", "\"blue\""],
    );
    assert_refused(&scratch.write("set/t.csv", b"a.png,caf\xe9\n"), &["t.csv", "UTF-8"]);
}

#[test]
fn data_that_cannot_fit_in_memory_is_refused_before_it_is_read() {
    let scratch = Scratch::new();
    scratch.write("labels-idx1-ubyte", idx(&[9_000_000], &vec![0; 9_000_000]));
    let path = scratch.write("images-idx3-ubyte", idx(&[9_000_000, 1, 1], &vec![0; 9_000_000]));
    let error = try_open(&DataSettings { image_size: "1024".parse().ok(), ..settings(&path) }).unwrap_err();
    assert_mentions(&error.to_string(), &["9000000 images", "memory", "--image-size"]);
}

#[test]
fn settings_out_of_range() {
    for text in ["0", "2000", "big", "3x", "-4"] {
        assert_mentions(&text.parse::<ImageSize>().unwrap_err().to_string(), &[text, "N or WxH"]);
    }
    let error = try_open(&DataSettings { validation_fraction: f64::NAN, ..DataSettings::new("rectangles") })
        .unwrap_err();
    assert_mentions(&error.to_string(), &["validation_fraction", "below 1"]);
    let error =
        try_open(&DataSettings { group_by: Some("subfolder".to_owned()), ..DataSettings::new("rectangles") })
            .unwrap_err();
    assert_mentions(&error.to_string(), &["rectangles", "--group-by"]);
}

#[test]
fn layouts_that_could_mean_two_things() {
    let (scratch, images) = (Scratch::new(), samples(18, 8, false));
    scratch.class_folders("unknown/train", "png", &images[..12]);
    scratch.class_folders("unknown/eval", "png", &images[12..]);
    assert_refused(&scratch.path("unknown"), &["\"train\" and \"eval\"", "if they are splits"]);

    scratch.write("noted/notes.csv", "file,label\n0.png,odd\n1.png,even\n");
    assert_refused(&scratch.class_folders("noted", "png", &images), &["notes.csv", "2 of the 18"]);
}

#[test]
fn one_class_typed_in_two_ways() {
    let scratch = Scratch::new();
    let labelled = |names: [&str; 3]| {
        let renamed = samples(18, 8, false).into_iter().zip(names.iter().cycle());
        let renamed: Vec<Sample> = renamed.map(|((image, _), name)| (image, (*name).to_owned())).collect();
        scratch.write("typed.csv", csv(&renamed))
    };
    assert_refused(&labelled(["cat", "dog", "Cat"]), &["\"Cat\" and \"cat\""]);
    assert_refused(&labelled(["cat", "dog", "NaN"]), &["has no label"]);
    assert_eq!(open(&labelled(["a", "b", "A"])).dataset.classes, ["A", "a", "b"]);
    assert_eq!(open(&labelled(["\u{e9}meu", "cat", "e\u{301}meu"])).dataset.classes, ["cat", "\u{e9}meu"]);
}
