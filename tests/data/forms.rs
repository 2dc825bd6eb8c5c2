//! The same images load as the same pixels and labels in every form, and in the everyday variants of each.

use crate::fixtures::*;
use evocnn::data::{DataSettings, Split};

fn members(prefix: &str, samples: &[Sample]) -> Vec<(String, Vec<u8>)> {
    let member = |(index, (image, class)): (usize, &Sample)| {
        (format!("{prefix}{class}/{index}.png"), encoded("a.png", image))
    };
    samples.iter().enumerate().map(member).collect()
}

#[test]
fn every_form_gives_the_same_images_and_the_same_splits() {
    for colour in [false, true] {
        let (scratch, samples) = (Scratch::new(), samples(30, 32, colour));
        let (images, labels) = (
            idx(&[30, 32, 32, if colour { 3 } else { 1 }], &pixels_of(&samples)),
            idx(&[30], &labels_of(&samples)),
        );
        let in_colour: Vec<Sample> =
            samples.iter().map(|(image, class)| (image.to_rgb8().into(), class.clone())).collect();
        scratch.write("idx/labels-idx1-ubyte", &labels);
        scratch.write("gz/train-labels.idx1-ubyte.gz", gzip(&labels));
        scratch.write("gz/train-images.idx3-ubyte.gz", gzip(&images));
        let mut paths = vec![
            scratch.write("idx/images-idx3-ubyte", &images),
            scratch.path("gz"),
            scratch.write("folders.ZIP", zip(&members("my photos/", &samples))),
            scratch.write("folders.tar.gz", gzip(&tar(&members("", &samples)))),
            scratch.write("keras.npz", zip(&arrays("train", &samples))),
            scratch.write("rows.csv", csv(&samples)),
            scratch.write("rows.csv.gz", gzip(csv(&samples).as_bytes())),
            scratch.write(
                "amat.zip",
                zip(&[("set.amat", format!("#size: 30\n{}", amat(&samples)).into_bytes())]),
            ),
            scratch.write("cifar/data_batch_1.bin", cifar(&in_colour)),
        ];
        paths.extend(["png", "BMP", "webp", "tif", "TIFF"].map(|extension| {
            scratch.class_folders(&format!("as {}", extension.to_lowercase()), extension, &samples)
        }));

        let first = open(&paths[0]);
        for path in &paths {
            assert_holds(path, &samples);
            let data = open(path);
            assert!(
                Split::ALL.iter().all(|&split| data.split(split) == first.split(split)),
                "{}",
                path.display()
            );
        }
    }
}

#[test]
fn rows_of_pixels_load_as_spreadsheets_and_scripts_save_them() {
    let (scratch, samples) = (Scratch::new(), samples(30, 8, false));
    let (clean, whole) = (csv(&samples), |byte: u8| byte.to_string());
    let titles = |title: fn(usize) -> String| (0..64).map(title).collect::<Vec<_>>().join(",");
    let label_last = lines(&samples, ",", whole, |row, class| format!("{row},{class}\n"));
    let numbered: String =
        label_last.lines().enumerate().map(|(row, line)| format!("{row},{line}\n")).collect();
    let fraction = |byte| format!("{:.4}", f32::from(byte) / 255.0);
    let variants = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', " "),
        clean.replace(',', ", "),
        clean.replace('\n', ",,\n\n,,,\n"),
        format!("My digits,,,\n\nLABEL,{}\n{clean}", titles(|at| format!("pixel{at}"))),
        format!("{},64\n{label_last}", titles(|at| at.to_string())),
        format!(",{},class\n{numbered}", titles(|at| at.to_string())),
        label_last.clone(),
        lines(&samples, ",", fraction, |row, class| format!("{class}.0,{row}\n")),
        lines(&samples, ";", fraction, |row, class| format!("{row};{class}\n")).replace('.', ","),
        lines(&samples, "\",\"", whole, |row, class| format!("\"{class}\",\"{row}\"\n")),
    ];
    for (index, text) in variants.iter().enumerate() {
        assert_holds(&scratch.write(&format!("{index}.CSV"), text), &samples);
    }
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_holds(&scratch.write("utf16.csv", utf16), &samples);
}

#[test]
fn rows_that_are_not_square_take_their_shape_from_the_image_size() {
    let samples: Vec<Sample> =
        (0..30).map(|seed| (photo(seed, 10, 7).grayscale(), (seed % 3).to_string())).collect();
    let scratch = Scratch::new();
    let path = scratch.write("wide.csv", csv(&samples));
    assert_refused(&path, &["wide.csv", "70 pixel values", "--image-size"]);
    let (data, _) = open_with(&DataSettings { image_size: "10x7".parse().ok(), ..settings(&path) });
    assert_eq!(content(&data), content(&open(&scratch.class_folders("folders", "png", &samples))));
}

#[test]
fn arrays_load_with_any_type_layout_and_naming() {
    let (scratch, samples) = (Scratch::new(), samples(30, 24, true));
    let (pixels, labels, shape) = (pixels_of(&samples), labels_of(&samples), [30, 24, 24, 3]);
    let planar: Vec<u8> = samples.iter().flat_map(|(image, _)| planes(image)).collect();
    let each = || pixels.iter().copied();
    let fortran = (0..pixels.len())
        .map(|at| pixels[((at % 30 * 24 + at / 30 % 24) * 24 + at / 720 % 24) * 3 + at / 17280]);
    let mut fortran = npy("|u1", &shape, fortran);
    let flag = fortran.windows(5).position(|word| word == b"False").unwrap();
    fortran[flag..flag + 5].copy_from_slice(b"True ");
    let images = [
        npy("<f4", &shape, each().flat_map(|byte| (f32::from(byte) / 255.0).to_le_bytes())),
        npy(">f8", &shape, each().flat_map(|byte| f64::from(byte).to_be_bytes())),
        npy("<f4", &shape, each().flat_map(|byte| (f32::from(byte) / 127.5 - 1.0).to_le_bytes())),
        npy("<i8", &shape, each().flat_map(|byte| i64::from(byte).to_le_bytes())),
        npy("<u2", &shape, each().flat_map(|byte| (u16::from(byte) * 257).to_le_bytes())),
        npy("|u1", &[30, 3, 24, 24], planar.clone()),
        npy("|u1", &[30, 1728], planar),
        npy("|u1", &[30, 1728], each()),
        fortran,
    ];
    let labels = [
        npy("<i8", &[30, 1], labels.iter().flat_map(|&label| i64::from(label).to_le_bytes())),
        npy("<f4", &[30], labels.iter().flat_map(|&label| f32::from(label).to_le_bytes())),
        npy(
            "|u1",
            &[30, 3],
            labels.iter().flat_map(|&label| [0, 1, 2].map(|class| u8::from(class == label))),
        ),
        npy("<U1", &[30], labels.iter().flat_map(|&label| [b'0' + label, 0, 0, 0])),
    ];
    let names = [
        ("train_images", "train_labels"),
        ("X_train", "Y_train"),
        ("x", "y"),
        ("images", "labels"),
        ("arr_0", "arr_1"),
    ];
    for (index, ((images, labels), (x, y))) in
        images.into_iter().zip(labels.iter().cycle()).zip(names.iter().cycle()).enumerate()
    {
        let archive = zip(&[(format!("{x}.npy"), images), (format!("{y}.npy"), labels.clone())]);
        assert_holds(&scratch.write(&format!("{index}.npz"), archive), &samples);
    }
}

#[test]
fn a_table_labels_images_however_it_names_them() {
    let (scratch, samples) = (Scratch::new(), samples(30, 8, false));
    for (index, (image, _)) in samples.iter().enumerate() {
        scratch.save(&format!("set/images/{index}.png"), image);
    }
    let tables = [
        ("file,label\n", "<n>.png,<class>\n"),
        ("", "images/<n>.png;<class>\r\n"),
        ("\u{feff}id,kind\n", "<n>,<class>\n\n"),
        ("Photographer\tClass\tPath\n", "Smith, J.\t<class>\tC:\\set\\images\\<n>.PNG\n"),
        ("Labels of May,,\n,,\n,image,what\n", "<n>,./images/<n>.png,<class>.0\n"),
    ];
    for (header, row) in tables {
        let row = |(index, (_, class)): (usize, &Sample)| {
            row.replace("<n>", &index.to_string()).replace("<class>", class)
        };
        let table = scratch.write(
            "set/labels.csv",
            header.to_owned() + &samples.iter().enumerate().map(row).collect::<String>(),
        );
        assert_holds(&table, &samples);
        assert_holds(&scratch.path("set"), &samples);
    }
}

#[test]
fn an_export_loads_back_with_its_splits_and_class_names() {
    let scratch = Scratch::new();
    let name = |(image, class): Sample| {
        (image, ["zèbre", "Cat", "big dog"][class.parse::<usize>().unwrap()].to_owned())
    };
    let data = open(&scratch.class_folders(
        "pets",
        "png",
        &samples(30, 8, true).into_iter().map(name).collect::<Vec<_>>(),
    ));
    data.write_npz(&scratch.path("pets.npz")).unwrap();
    let again = open(&scratch.path("pets.npz"));
    assert_eq!(again.dataset.classes, ["Cat", "big dog", "zèbre"]);
    assert!(Split::ALL.iter().all(|&split| again.split(split) == data.split(split)));
}

#[test]
fn classes_that_are_all_numbers_sort_by_value() {
    let rename =
        |(image, class): Sample| (image, ["10", "9", "-1"][class.parse::<usize>().unwrap()].to_owned());
    let samples: Vec<Sample> = samples(12, 8, false).into_iter().map(rename).collect();
    assert_eq!(
        open(&Scratch::new().class_folders("set", "png", &samples)).dataset.classes,
        ["-1", "9", "10"]
    );
}

#[test]
fn cifar_batches_take_their_names_and_their_test_split() {
    let samples = samples(36, 32, true);
    let archive = tar(&[
        ("cifar/batches.meta.txt", b"ship\ncat\nfrog\n\n".to_vec()),
        ("cifar/data_batch_1.bin", cifar(&samples[..15])),
        ("cifar/data_batch_2.bin", cifar(&samples[15..30])),
        ("cifar/test_batch.bin", cifar(&samples[30..])),
    ]);
    let data = open(&Scratch::new().write("cifar.tar.gz", gzip(&archive)));
    assert_eq!(data.dataset.classes, ["cat", "frog", "ship"]);
    assert_eq!(sizes(&data), [24, 6, 6]);
    assert_eq!(
        (data.test.pixels(), data.test.labels()),
        (&pixels_of(&samples[30..])[..], &[2, 0, 1, 2, 0, 1][..])
    );
}

#[test]
fn the_official_files_that_are_stored_by_columns_are_turned_upright() {
    let samples = samples(12, 8, false);
    let by_columns: Vec<Sample> =
        samples.iter().map(|(image, class)| (image.rotate90().fliph(), class.clone())).collect();
    assert_holds(&Scratch::new().write("mnist_background_random_train.amat", amat(&by_columns)), &samples);
}

#[test]
fn numbered_titles_put_the_pixels_in_order_and_leave_other_columns_out() {
    let (scratch, images) = (Scratch::new(), samples(18, 4, false));
    let titles: Vec<String> = (0..16).rev().map(|pixel| format!("pixel{pixel}")).collect();
    let rows = images.iter().map(|(image, class)| {
        let values: Vec<String> = image.as_bytes().iter().rev().map(u8::to_string).collect();
        format!("{},{class},seen\n", values.join(","))
    });
    let table = format!("{},label,remark\n{}", titles.join(","), rows.collect::<String>());
    assert_holds(&scratch.write("reversed.csv", table), &images);
}
