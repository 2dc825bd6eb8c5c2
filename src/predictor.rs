//! The way in to using a trained model.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::config::{Layer, Settings};
use crate::data::{DataError, ImageFile};
use crate::network::{Engine, Model};
use crate::search::{GenomeFile, RunFolder};
use crate::{Error, Result};

/// The bytes of images that are held at a time.
const BYTES_AT_ONCE: usize = 16 << 20;

/// The model that `path` names, and its file. That is a run, a weights file, or a genome with its weights beside it.
pub fn open_model(path: impl AsRef<Path>) -> Result<(Model, PathBuf)> {
    const EXPECTED: &str = "the model comes first: a run such as runs/photos-1, or its model.safetensors";
    let path = path.as_ref();
    let is_genome = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let genome = is_genome.then(|| GenomeFile::read(path)).transpose()?;
    let file = match &genome {
        Some(_) => path.with_file_name(RunFolder::MODEL),
        None if path.is_dir() => path.join(RunFolder::MODEL),
        None => path.to_owned(),
    };
    let has_extension = |wanted: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(wanted));
    let problem = match RunFolder::open(file.with_file_name(".")) {
        _ if has_extension("onnx") => {
            Some(format!("is named as an export, which only --out takes; {EXPECTED}"))
        }
        _ if ImageFile::is_named_as_one(path) => Some(format!("is an image; {EXPECTED}")),
        _ if file.exists() => None,
        _ if !path.exists() => Some(format!("does not exist; {EXPECTED}")),
        Ok(_) => Some("has no trained model yet; finish the run with `evocnn resume`".to_owned()),
        Err(_) if is_genome => Some("has no weights beside it; train it with `evocnn train`".to_owned()),
        Err(_) => Some(format!("is a folder with no {}; {EXPECTED}", RunFolder::MODEL)),
    };
    problem.map_or(Ok(()), |problem| Err(Error::file(path, problem)))?;
    let model = Model::load(&file)?;
    if genome.is_some_and(|it| it.genome != model.info.genome) {
        return Err(Error::file(
            path,
            format!("is not the genome of {}; train it with `evocnn train`", file.display()),
        ));
    }
    Ok((model, file))
}

/// What a model makes of one image.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// In the order of the model's classes.
    pub probabilities: Vec<f32>,
}

impl Prediction {
    fn from_logits(logits: &[f32]) -> Self {
        let largest = logits.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = logits.iter().map(|logit| (logit - largest).exp()).sum();
        Self { probabilities: logits.iter().map(|logit| (logit - largest).exp() / total).collect() }
    }

    /// The indices of the classes, the likeliest first.
    pub fn ranking(&self) -> Vec<usize> {
        let mut classes: Vec<_> = (0..self.probabilities.len()).collect();
        classes.sort_by(|left, right| self.probabilities[*right].total_cmp(&self.probabilities[*left]));
        classes
    }
}

/// A trained model, ready to label images. It works on the threads of the current rayon pool.
#[derive(Clone, Debug)]
pub struct Predictor {
    model: Model,
    engine: Engine,
}

impl Predictor {
    /// Opens a run's model or a weights file, to compute on the CPU in f32, as exports do.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, Layer::default())
    }

    /// As [`Self::open`], under `changes` to the `[compute]` settings.
    pub fn open_with(path: impl AsRef<Path>, changes: Layer) -> Result<Self> {
        let exact = Layer::from_assignments(&["compute.precision=f32"])?;
        let compute = Settings::from_layers([exact, changes])?.compute;
        Ok(Self { model: open_model(path)?.0, engine: compute.engine()? })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn engine(&self) -> Engine {
        self.engine
    }

    pub fn classes(&self) -> &[String] {
        &self.model.info.classes
    }

    /// The name of the likeliest class.
    pub fn label(&self, prediction: &Prediction) -> &str {
        &self.classes()[prediction.ranking()[0]]
    }

    /// For images that have the model's shape already, each as `[row][column][channel]` bytes.
    pub fn predict_pixels(&self, images: &[&[u8]]) -> Result<Vec<Prediction>> {
        let shape = self.model.info.input;
        if let Some(image) = images.iter().find(|image| image.len() != shape.values()) {
            let (found, wanted) = (image.len(), shape.values());
            return Err(Error::Setting(format!(
                "an image has {found} bytes, and the model takes {shape}: {wanted}"
            )));
        }
        let logits =
            if images.is_empty() { Vec::new() } else { self.model.network.logits(self.engine, images)? };
        if !logits.iter().all(|logit| logit.is_finite()) {
            return Err(Error::Training("the model's outputs are not finite numbers".to_owned()));
        }
        Ok(logits.chunks(self.classes().len()).map(Prediction::from_logits).collect())
    }

    /// For each of `files`, scaled as in training: its prediction, or why it cannot be read.
    pub fn predict_files(&self, files: &[ImageFile]) -> Result<Vec<Result<Prediction, DataError>>> {
        let (shape, mut results) = (self.model.info.input, Vec::new());
        for files in files.chunks(BYTES_AT_ONCE.div_ceil(shape.values())) {
            let images: Vec<_> = files.par_iter().map(|file| file.read(shape)).collect();
            let mut predictions =
                self.predict_pixels(&Vec::from_iter(images.iter().flatten().map(Vec::as_slice)))?.into_iter();
            results.extend(
                images
                    .into_iter()
                    .map(|image| image.map(|_| predictions.next().expect("one for each image"))),
            );
        }
        Ok(results)
    }
}
