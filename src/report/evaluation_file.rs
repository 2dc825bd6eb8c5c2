//! `evaluation.json`: what the latest `eval` of a run's model found, for its report.

use std::collections::BTreeMap;
use std::fs;
use std::io::Cursor;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ColorType, ImageFormat};
use serde::{Deserialize, Serialize};

use crate::data::{Examples, Split};
use crate::search::RunFolder;
use crate::stored::{self, Version};
use crate::training::Scores;
use crate::{Error, Result};

const MISTAKES: usize = 24;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvaluationFile {
    version: Version,
    /// A hash of the model's file, since extending a search replaces that.
    model: String,
    split: String,
    /// None for the run's own data.
    other_data: Option<String>,
    trained_on_split: bool,
    examples: usize,
    error: f64,
    interval: [f64; 2],
    balanced_error: f64,
    /// The true class, the predicted one and the count, wherever that is not zero.
    pub(super) confusion: Vec<(u32, u32, usize)>,
    /// The worst first.
    mistakes: Vec<Mistake>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Mistake {
    label: u32,
    predicted: u32,
    /// What the model gave the true class.
    probability: f64,
    /// In base64, as the network saw it.
    png: String,
}

fn path(folder: &RunFolder) -> PathBuf {
    folder.path().join("evaluation.json")
}

fn model_hash(folder: &RunFolder) -> Result<String> {
    let bytes = fs::read(folder.model()).map_err(|cause| Error::unreadable(&folder.model(), cause))?;
    Ok(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&bytes)))
}

impl EvaluationFile {
    /// Stores the `scores` that the run's model has on `examples`, a split of its own or of `other_data`.
    pub fn record(
        folder: &RunFolder,
        scores: &Scores,
        examples: &Examples,
        (split, other_data): (Split, Option<String>),
        trained_on_split: bool,
    ) -> Result<()> {
        let mut confusion = BTreeMap::new();
        scores
            .verdicts()
            .for_each(|(label, predicted, _)| *confusion.entry((label, predicted)).or_default() += 1);
        let mut wrong: Vec<_> =
            scores.verdicts().enumerate().filter(|(_, (label, predicted, _))| label != predicted).collect();
        wrong.sort_by(|(_, (.., left_loss)), (_, (.., right_loss))| right_loss.total_cmp(left_loss));
        let mistake = |(index, (label, predicted, loss)): (usize, (u32, u32, f32))| Mistake {
            label,
            predicted,
            probability: f64::from(-loss).exp(),
            png: png(examples, index),
        };
        let evaluation = Self {
            version: Version::CURRENT,
            model: model_hash(folder)?,
            split: split.to_string(),
            other_data,
            trained_on_split,
            examples: scores.examples(),
            error: scores.error(),
            interval: scores.error_interval(),
            balanced_error: scores.balanced_error(),
            confusion: confusion
                .into_iter()
                .map(|((label, predicted), count)| (label, predicted, count))
                .collect(),
            mistakes: wrong.into_iter().take(MISTAKES).map(mistake).collect(),
        };
        stored::write_text(&path(folder), &(stored::to_json(&evaluation) + "\n"))
    }

    /// None unless the run's present model has been evaluated.
    pub(super) fn read(folder: &RunFolder) -> Result<Option<Self>> {
        let stored: Option<Self> =
            path(folder).exists().then(|| stored::read_json(&path(folder))).transpose()?;
        Ok(stored.filter(|evaluation| model_hash(folder).is_ok_and(|hash| hash == evaluation.model)))
    }
}

fn png(examples: &Examples, index: usize) -> String {
    let (shape, mut bytes) = (examples.shape(), Cursor::new(Vec::new()));
    let (colour, [width, height]) =
        (if shape.channels == 1 { ColorType::L8 } else { ColorType::Rgb8 }, [shape.width, shape.height]);
    image::write_buffer_with_format(
        &mut bytes,
        examples.image(index),
        width as u32,
        height as u32,
        colour,
        ImageFormat::Png,
    )
    .expect("an image of its shape");
    BASE64_STANDARD.encode(bytes.into_inner())
}
