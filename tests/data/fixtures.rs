//! Small images, writers for every format, and a way to load what was written.

use evocnn::data::{DataError, DataEvent, DataSettings, Examples, Split, WholeDataset};
use flate2::{Compression, write::GzEncoder};
use image::{DynamicImage, RgbImage, imageops::FilterType};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use tempfile::TempDir;
use zip::{ZipWriter, write::SimpleFileOptions};

pub fn random(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

/// Smooth blobs of colour, different for each seed.
pub fn photo(seed: u64, width: u32, height: u32) -> DynamicImage {
    let mut random = random(seed);
    let coarse = RgbImage::from_fn(6, 6, |_, _| image::Rgb(random.random()));
    DynamicImage::from(coarse).resize_exact(width, height, FilterType::Triangle)
}

/// An image and its class.
pub type Sample = (DynamicImage, String);

/// Square images of the classes 0, 1 and 2 in turn.
pub fn samples(count: u64, side: u32, colour: bool) -> Vec<Sample> {
    let image = |seed| if colour { photo(seed, side, side) } else { photo(seed, side, side).grayscale() };
    (0..count).map(|seed| (image(seed), (seed % 3).to_string())).collect()
}

pub fn pixels_of(samples: &[Sample]) -> Vec<u8> {
    samples.iter().flat_map(|(image, _)| image.as_bytes().iter().copied()).collect()
}

pub fn labels_of(samples: &[Sample]) -> Vec<u8> {
    samples.iter().map(|(_, class)| class.parse().unwrap()).collect()
}

/// One colour image, channel by channel.
pub fn planes(image: &DynamicImage) -> Vec<u8> {
    (0..3).flat_map(|channel| image.as_bytes().iter().skip(channel).step_by(3).copied()).collect()
}

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("data").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn save(&self, name: &str, image: &DynamicImage) -> PathBuf {
        self.write(name, encoded(name, image))
    }

    /// Saves `folder/<class>/<position>.<extension>` and returns the folder.
    pub fn class_folders(&self, folder: &str, extension: &str, samples: &[Sample]) -> PathBuf {
        for (index, (image, class)) in samples.iter().enumerate() {
            self.save(&format!("{folder}/{class}/{index}.{extension}"), image);
        }
        self.path(folder)
    }
}

/// In the format of the name's extension.
pub fn encoded(name: &str, image: &DynamicImage) -> Vec<u8> {
    let format = image::ImageFormat::from_path(name).unwrap();
    if format == image::ImageFormat::Jpeg {
        return jpeg(&image.to_rgb8(), None);
    }
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn jpeg(image: &RgbImage, exif: Option<&[u8]>) -> Vec<u8> {
    use libjpeg_turbo_rs::{PixelFormat, Subsampling, compress_with_metadata};
    let (width, height) = (image.width() as usize, image.height() as usize);
    compress_with_metadata(image, width, height, PixelFormat::Rgb, 80, Subsampling::S420, None, exif).unwrap()
}

pub fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

pub fn zip<N: AsRef<str>>(members: &[(N, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(name.as_ref(), SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn tar<N: AsRef<str>>(members: &[(N, Vec<u8>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name.as_ref(), &content[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

/// As `numpy.save` writes it.
pub fn npy(dtype: &str, shape: &[usize], values: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let shape: String = shape.iter().map(|length| format!("{length}, ")).collect();
    let header =
        format!("{:<117}\n", format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}"));
    b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.into_bytes()).chain(values).collect()
}

/// The arrays `x_<split>` and `y_<split>` of an `.npz`.
pub fn arrays(split: &str, samples: &[Sample]) -> [(String, Vec<u8>); 2] {
    let first = &samples[0].0;
    let shape = [
        samples.len(),
        first.height() as usize,
        first.width() as usize,
        first.color().channel_count().into(),
    ];
    [
        (format!("x_{split}.npy"), npy("|u1", &shape, pixels_of(samples))),
        (format!("y_{split}.npy"), npy("|u1", &shape[..1], labels_of(samples))),
    ]
}

pub fn idx(shape: &[u32], values: &[u8]) -> Vec<u8> {
    let dimensions = shape.iter().flat_map(|length| length.to_be_bytes());
    [0, 0, 8, shape.len() as u8].into_iter().chain(dimensions).chain(values.iter().copied()).collect()
}

pub fn cifar(samples: &[Sample]) -> Vec<u8> {
    samples.iter().flat_map(|(image, class)| [vec![class.parse().unwrap()], planes(image)].concat()).collect()
}

/// A line for each sample, from its pixel values spelt by `value` and joined by `separator`, and its class.
pub fn lines(
    samples: &[Sample],
    separator: &str,
    value: fn(u8) -> String,
    line: fn(String, &str) -> String,
) -> String {
    let row = |image: &DynamicImage| {
        image.as_bytes().iter().map(|&byte| value(byte)).collect::<Vec<_>>().join(separator)
    };
    samples.iter().map(|(image, class)| line(row(image), class)).collect()
}

pub fn csv(samples: &[Sample]) -> String {
    lines(samples, ",", |byte| byte.to_string(), |row, class| format!("{class},{row}\n"))
}

pub fn amat(samples: &[Sample]) -> String {
    let value = |byte| format!("{:.7e}", f64::from(byte) / 255.0);
    lines(samples, "   ", value, |row, class| format!("   {row}   {class}.0000000e+00\n"))
}

pub fn settings(path: &Path) -> DataSettings {
    DataSettings::new(path.to_str().unwrap())
}

/// The result of `load`, and its notes as one text.
pub fn with_notes<T>(load: impl FnOnce(&(dyn Fn(DataEvent) + Sync)) -> T) -> (T, String) {
    let notes = Mutex::new(String::new());
    let result = load(&|event| {
        if let DataEvent::Note(note) = event {
            notes.lock().unwrap().push_str(&(note + "\n"));
        }
    });
    (result, notes.into_inner().unwrap())
}

pub fn open_with(settings: &DataSettings) -> (WholeDataset, String) {
    let (data, notes) = with_notes(|report| WholeDataset::open(settings, report));
    (data.unwrap_or_else(|error| panic!("{error}")), notes)
}

pub fn open(path: &Path) -> WholeDataset {
    open_with(&settings(path)).0
}

pub fn try_open(settings: &DataSettings) -> Result<WholeDataset, DataError> {
    WholeDataset::open(settings, &|_| ())
}

pub fn images(examples: &Examples) -> impl Iterator<Item = &[u8]> {
    (0..examples.len()).map(|index| examples.image(index))
}

pub fn sizes(data: &WholeDataset) -> [usize; 3] {
    Split::ALL.map(|split| data.split(split).len())
}

/// Every image of every split with its class, sorted.
pub fn content(data: &WholeDataset) -> Vec<(Vec<u8>, String)> {
    let of_split = |split| {
        let classes =
            data.split(split).labels().iter().map(|&label| data.dataset.classes[label as usize].clone());
        images(data.split(split)).map(<[u8]>::to_vec).zip(classes)
    };
    let mut content: Vec<_> = Split::ALL.into_iter().flat_map(of_split).collect();
    content.sort();
    content
}

#[track_caller]
pub fn assert_holds(path: &Path, samples: &[Sample]) {
    let mut expected: Vec<_> =
        samples.iter().map(|(image, class)| (image.as_bytes().to_vec(), class.clone())).collect();
    expected.sort();
    assert!(content(&open(path)) == expected, "{} holds other pixels or labels", path.display());
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in: {text}");
}

#[track_caller]
pub fn assert_refused(path: &Path, parts: &[&str]) {
    assert_mentions(&try_open(&settings(path)).unwrap_err().to_string(), parts);
}
